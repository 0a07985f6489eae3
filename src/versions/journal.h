/*
 * A running cell's list of the old bytes saved for it. The ledger learns of them only when the cell
 * ends, so this is what lets `restore` find them after the gateway itself was killed.
 */
#ifndef CELLGATE_VERSIONS_JOURNAL_H
#define CELLGATE_VERSIONS_JOURNAL_H

#include "base/ids.h"
#include "ledger/read/files.h"

/* What is about to happen to a version at a path. */
enum journal_fate {
    JOURNAL_WRITTEN,
    JOURNAL_REMOVED,
    JOURNAL_ARRIVING,   /* by a rename, so its bytes can be had there */
    JOURNAL_THREATENED, /* its neighbours are being removed; it counts only if it goes too */
};

/* Starts as {.fd = -1}. */
struct journal {
    int fd;
    struct buf unwritten;
};

void journal_add(struct journal *journal, const char *path, const struct version *version,
                 enum journal_fate fate);
void journal_flush(struct journal *journal, const struct workspace *workspace, const char *cell_id);
/* Returns whether it left a file. */
bool journal_close(struct journal *journal);

void journal_remove(const struct workspace *workspace, const char *cell_id);
bool journal_any(const struct workspace *workspace);
/* Visits what was saved for the cells that have a journal, as used just now. */
void journal_each_use(const struct workspace *workspace, stored_use_fn *visit, void *context);
/* Enters the journals of abandoned cells in the ledger, and removes those that are done with. */
void journal_replay(struct ledger *ledger);

#endif
