/*
 * A running cell's list of the old bytes saved for it. The ledger learns of them only when the cell
 * ends, so this is what lets `restore` find them after the gateway itself was killed.
 */
#ifndef CELLGATE_VERSIONS_JOURNAL_H
#define CELLGATE_VERSIONS_JOURNAL_H

#include "base/ids.h"
#include "ledger/read/files.h"
#include "store/store.h"

#define JOURNAL_FOLDER STORE_FOLDER "/journals"

/* Appends to the cell's journal, which it opens into `*fd` if that is -1. */
void journal_add(const struct workspace *workspace, const char *cell_id, int *fd, const char *path,
                 const struct version *before, bool removed);
void journal_remove(const struct workspace *workspace, const char *cell_id);
/* Visits what was saved for the cells that have a journal, as used just now. */
void journal_each_use(const struct workspace *workspace, stored_use_fn *visit, void *context);
/* Enters the journals of abandoned cells in the ledger, and removes those that are done with. */
void journal_replay(struct ledger *ledger);

#endif
