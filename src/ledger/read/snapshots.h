/*
 * Snapshots. A snapshot is a runner's variables after some cell, and goes by that cell's row. It is
 * made of groups: names that share objects, and so were saved together. A group that stays as it is
 * serves every snapshot from `since` up to, but not including, `until`. Its manifest says where its
 * bytes are, or why there are none; snapshot/manifest.h reads it.
 */
#ifndef CELLGATE_LEDGER_READ_SNAPSHOTS_H
#define CELLGATE_LEDGER_READ_SNAPSHOTS_H

#include "base/json.h"
#include "base/map.h"
#include "ledger/read/cells.h"

/* The `until` of a group in its generation's latest snapshot, and a row after every cell's. */
#define ROW_END INT64_MAX

/* The latest snapshot before that cell, and the first from it on; 0 for none. */
int64_t ledger_snapshot_before(struct ledger *ledger, const char *generation_id, int64_t cell);
int64_t ledger_snapshot_from(struct ledger *ledger, const char *generation_id, int64_t cell);

/* The group that holds the name in a snapshot, or 0. */
int64_t ledger_group_of(struct ledger *ledger, const char *generation_id, int64_t snapshot,
                        const char *name);
void ledger_list_groups(struct ledger *ledger, const char *generation_id, int64_t snapshot,
                        struct row_list *groups);
void ledger_list_saved_names(struct ledger *ledger, const char *generation_id, int64_t snapshot,
                             struct strv *names);
/* Unchecked. NULL when there is none, or it is not JSON. */
json_t *ledger_load_manifest(struct ledger *ledger, int64_t group);

/*
 * Appends the cells from `first` on and before `end` that may have changed the name unseen: they
 * list it under `perhaps`, or may have changed anything.
 */
void ledger_list_doubtful_cells(struct ledger *ledger, const char *generation_id, const char *name,
                                int64_t first, int64_t end, struct row_list *cells);
/* Adds the names that cells from `first` to `last` used or bound. False if it may be any. */
bool ledger_list_touched_names(struct ledger *ledger, const char *generation_id, int64_t first,
                               int64_t last, struct map *names);

/* One group, as the store is to see it. The call must run no query. */
struct saved_use {
    const char *manifest;
    double time;
    int64_t since;
    bool is_reached; /* by an undo, or by a recovery of the notebook's latest variables */
};
typedef void saved_use_fn(void *context, const struct saved_use *use);
void ledger_each_saved_use(struct ledger *ledger, saved_use_fn *visit, void *context);

/* What a command that brought variables or files back did. */
enum rewind_kind { REWIND_NONE, REWIND_UNDO, REWIND_REDO, REWIND_RECOVERY, REWIND_CACHE };
enum { REWIND_VARIABLES = 1, REWIND_FILES = 2 };
struct rewind {
    enum rewind_kind kind;
    int64_t target; /* things went back to just before this cell */
    unsigned parts;
    int64_t capture; /* of what it did to files, or 0 */
};
struct rewind ledger_rewind_of(struct ledger *ledger, int64_t cell);

/* The session's latest cell before `before` that is a rewind, bound a name, may have changed one
 * unseen, or changed a file. Frontends' own cells and replays do not count. */
int64_t ledger_previous_actor(struct ledger *ledger, int64_t session, int64_t before);
/* Adds the names that the session's cells of one language, from `first` on, have bound. */
void ledger_list_names_bound_from(struct ledger *ledger, int64_t session, enum language language,
                                  int64_t first, int64_t end, struct map *names);
/* Appends the captures in which its cells and rewinds changed files, oldest first. */
void ledger_list_captures_from(struct ledger *ledger, int64_t session, int64_t first, int64_t end,
                               struct row_list *captures);
/* Appends those cells that did, or may have done, more than change variables and listed files. */
void ledger_list_cells_with_effects(struct ledger *ledger, int64_t session, int64_t first,
                                    int64_t end, struct row_list *cells);
int64_t ledger_latest_restore(struct ledger *ledger);
/* The runner of that language which the session had as the cell began, or has now for ROW_END. */
void ledger_generation_at(struct ledger *ledger, int64_t session, enum language language,
                          int64_t cell, char generation_id[UUID_SIZE]);
/* The variables of the notebook's previous kernel, if that was at work within the last day. */
size_t ledger_count_left_variables(struct ledger *ledger, int64_t session);
/* Whether a generation ran in the sandbox or ran an agent's cell. */
bool ledger_is_agents_generation(struct ledger *ledger, const char *generation_id);
int64_t ledger_session_of_generation(struct ledger *ledger, const char *generation_id);

#endif
