/*
 * What joins cells to each other and to files. Cells, versions and captures are named by the ids of
 * their rows; 0 is none.
 */
#ifndef CELLGATE_LEDGER_READ_LINEAGE_H
#define CELLGATE_LEDGER_READ_LINEAGE_H

#include "base/json.h"
#include "base/map.h"
#include "ledger/read/files.h"

/* In `used`, any name at all. In `mutated`, state on which every later cell depends. */
#define ANY_NAME "*"

/* The last thing that some cell did to a name. */
enum binding_kind { BINDING_DEFINED, BINDING_MUTATED, BINDING_DELETED };

struct binding {
    int64_t cell; /* that made the value */
    enum binding_kind kind;
    bool imported; /* the value owes nothing to the cell's inputs */
    int64_t since; /* the same cell, or the command that brought the value back; 0 for no binding */
};

/*
 * A record's `names`, in which every list is sure to hold short strings only. NULL when the runner
 * sent none, or something else.
 */
json_t *ledger_parse_names(const struct record *record);

/* The latest among the cells before `before`, at a cost that does not grow with the ledger. */
struct binding ledger_binding(struct ledger *ledger, const char *generation_id, const char *name,
                              int64_t before);
/* Appends every name that a cell of the generation has bound. */
void ledger_list_names(struct ledger *ledger, const char *generation_id, struct strv *names);
/* The cell that was the session's latest when a widget's callback last ran before this index. */
int64_t ledger_cell_before_callback(struct ledger *ledger, const char *generation_id,
                                    int64_t index);
/* Appends the cells before `before` that began while that one ran, and bound a name. */
void ledger_list_intruders(struct ledger *ledger, int64_t cell, int64_t before,
                           struct row_list *cells);

/* The cell that a recovery cell repeats, or else the cell itself. */
int64_t ledger_original_cell(struct ledger *ledger, int64_t cell);

/* The latest cell before `before` in its session that was shown as Out[count]. */
int64_t ledger_cell_by_count(struct ledger *ledger, int64_t before, int64_t count);

/* The capture of a cell, or 0 when it touched no file. */
int64_t ledger_capture_of_cell(struct ledger *ledger, int64_t cell);
/* The cell after which a capture between cells began. */
int64_t ledger_cell_before_capture(struct ledger *ledger, int64_t capture);
/* The capture's own cell, or else that one. */
int64_t ledger_cell_of_capture(struct ledger *ledger, int64_t capture);
/* The version of a path that went into a capture. */
int64_t ledger_input_at(struct ledger *ledger, int64_t capture, const char *path);
bool ledger_cell_used_socket(struct ledger *ledger, int64_t cell);
/* Whether a receipt was given for the version's bytes at its path. */
bool ledger_has_receipt(struct ledger *ledger, int64_t version);
/* Appends the versions that went into a capture: read, extended or moved. */
void ledger_list_inputs(struct ledger *ledger, int64_t capture, struct row_list *versions);
/* Appends the versions that were read between a runner's start and its first cell. */
void ledger_list_startup_inputs(struct ledger *ledger, const char *generation_id,
                                struct row_list *versions);
/* Appends, pairwise, the versions before and after every change, outside the workspace too. */
void ledger_list_all_changes(struct ledger *ledger, int64_t capture, struct row_list *before,
                             struct row_list *after);
/*
 * The version in which a kernel made these bytes: itself, or for one that was restored or found,
 * the latest earlier one of its path with the same content. 0 for a source.
 */
int64_t ledger_made_version(struct ledger *ledger, int64_t version);
/* The same for the path's latest version that has one. */
int64_t ledger_latest_made_version(struct ledger *ledger, const char *path);
/* Appends every path at which a kernel wrote a file, in the order of their last writing. */
void ledger_list_output_paths(struct ledger *ledger, struct strv *paths);
/* Appends the cells that showed this figure, or any figure for NULL, oldest first. */
void ledger_list_figure_cells(struct ledger *ledger, const char *path, struct row_list *cells);

/* Fills a map for ledger_latest_run, in one pass over the cells. */
void ledger_map_latest_runs(struct ledger *ledger, struct map *runs);
/* The latest cell that ran under this one's id in the frontend, in the same notebook. */
int64_t ledger_latest_run(struct ledger *ledger, const struct map *runs, int64_t cell);

/* The action group of the cells that `refresh` runs in a session of its own starts so. */
#define REFRESH_GROUP_PREFIX "cellgate-refresh-"

/* The latest earlier session of the same notebook whose kernel is gone, and was no refresh's. */
int64_t ledger_previous_session(struct ledger *ledger, int64_t session);

#endif
