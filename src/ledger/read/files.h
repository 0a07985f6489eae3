/*
 * The record of files: versions, and the captures that read and changed them. A capture is the
 * file activity of one cell, of a stretch between cells, of one `restore`, or of another command
 * that replaced a file. Versions and captures are named by the ids of their rows; 0 is none. The
 * tables are described in file_tables.c.
 */
#ifndef CELLGATE_LEDGER_READ_FILES_H
#define CELLGATE_LEDGER_READ_FILES_H

#include "ledger/read/cells.h"

enum capture_kind {
    CAPTURE_CELL,
    CAPTURE_BACKGROUND,
    CAPTURE_RESTORE,
    CAPTURE_COMMAND,
    CAPTURE_KIND_COUNT
};
extern const char *const capture_kind_names[CAPTURE_KIND_COUNT];

/* Starts as {0}. */
struct stored_version {
    int64_t id;
    char *path;
    struct version version;
    double seen;
    int64_t writer; /* the capture that made it; 0 when it was found as it is */
    enum capture_kind writer_kind;
    int64_t cell; /* the writer's row of cells, or 0 */
    char cell_id[SHORT_ID_SIZE];
};

/* False when there is none. Frees what `stored` held. */
bool ledger_load_version(struct ledger *ledger, int64_t id, struct stored_version *stored);
void stored_version_free(struct stored_version *stored);
/* Appends a path's versions, oldest first. */
void ledger_list_versions(struct ledger *ledger, const char *path, struct row_list *versions);
/* Appends the versions of everything below a folder, by path and then age; "" is the workspace. */
void ledger_list_versions_below(struct ledger *ledger, const char *folder,
                                struct row_list *versions);
int64_t ledger_latest_version(struct ledger *ledger, const char *path);
/* One of the path's recent versions that has this fingerprint, or 0. */
int64_t ledger_version_by_fingerprint(struct ledger *ledger, const char *path,
                                      const struct fingerprint *fingerprint);
/* The same, and completes the version from its row. */
int64_t ledger_recall_version(struct ledger *ledger, const char *path, struct version *version);
/* The latest of the same path before it whose bytes were kept, or 0. */
int64_t ledger_earlier_stored_version(struct ledger *ledger, int64_t id);

/* Starts as {0}. Only the id, the path and the version of each are set. */
struct pending_rows {
    struct stored_version *rows;
    size_t count;
};
/* Replaces the page by the next pending versions past the id `from`. False when there are none. */
bool ledger_list_pending(struct ledger *ledger, int64_t from, bool upwards, size_t most,
                         struct pending_rows *page);
void pending_rows_free(struct pending_rows *page);
/* A transaction of its own, which enters the hash and keeping of those that are no longer pending.
 */
void ledger_settle_pending(struct ledger *ledger, const struct pending_rows *page);

/* The latest capture, but for restores, that changed the path or anything below it. */
int64_t ledger_latest_change(struct ledger *ledger, const char *path);
/* Appends, pairwise, the versions before and after a capture's changes at or below the path. */
void ledger_list_changes(struct ledger *ledger, int64_t capture, const char *path,
                         struct row_list *before, struct row_list *after);

/* What one capture did at or below a path. */
struct change_summary {
    int64_t capture;
    enum capture_kind kind;
    double time;
    bool is_partial; /* its evidence is */
    bool has_effect; /* it did more than write what was there already */
    int64_t created; /* this and the next two count files whose content changed */
    int64_t changed;
    int64_t removed;
    bool is_of_path; /* it changed the path itself, and nothing below */
    int64_t before;  /* then the version that it replaced, or 0 */
};
/* One for each capture that wrote there, restores too, the latest first. */
struct change_summary *ledger_summarise_changes(struct ledger *ledger, const char *path,
                                                size_t *count);
/* Appends what the captures in that range of ids left unkept at, below or around the path. */
void ledger_list_unkept(struct ledger *ledger, int64_t first, int64_t last, const char *path,
                        struct strv *paths);
bool ledger_has_capture_since(struct ledger *ledger, double time);
/* Empty unless the capture is a cell's. */
void ledger_capture_cell_id(struct ledger *ledger, int64_t capture, char cell_id[SHORT_ID_SIZE]);

/* Many questions in a row are quicker between these. Nothing may be written meanwhile. */
void ledger_begin_reading(struct ledger *ledger);
void ledger_end_reading(struct ledger *ledger);

/* Each is a transaction of its own. The first notes only the versions that changes start from. */
void ledger_record_found(struct ledger *ledger, const struct capture *capture);
void ledger_record_command(struct ledger *ledger, enum capture_kind kind,
                           const struct capture *capture);
/* For a cell whose kernel died while it ran. */
void ledger_record_rescue(struct ledger *ledger, int64_t cell, double time,
                          const struct capture *capture);

/* One use of the store. A figure has a path and no version. The call must run no query. */
struct stored_use {
    const char *path;
    const struct version *version;
    double time; /* when it was first seen, or last replaced or removed */
    bool pinned; /* a pinned cell read, replaced, wrote or showed it */
    bool
        is_middle; /* a cell wrote it, and it is neither its path's first nor one of the last two */
};
typedef void stored_use_fn(void *context, const struct stored_use *use);
void ledger_each_stored_use(struct ledger *ledger, stored_use_fn *visit, void *context);

#endif
