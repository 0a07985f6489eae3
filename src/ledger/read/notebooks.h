/* The record from the side of one open notebook: its sessions, its cells' runs, and recent files.
 */
#ifndef CELLGATE_LEDGER_READ_NOTEBOOKS_H
#define CELLGATE_LEDGER_READ_NOTEBOOKS_H

#include "base/strv.h"
#include "ledger/read/cells.h"

/*
 * Appends the sessions of the same notebook as `session`, itself included, newest first.
 * `with_orphans` adds those whose notebook is no longer there, since it may have been renamed.
 */
void ledger_list_notebook_sessions(struct ledger *ledger, int64_t session, bool with_orphans,
                                   struct row_list *sessions);
/* For each frontend cell id, appends its latest run in the first of `sessions` that has one. */
void ledger_list_latest_runs(struct ledger *ledger, const struct row_list *sessions,
                             const struct strv *frontend_ids, struct row_list *cells);
/*
 * Appends the paths whose earlier content the cell overwrote or deleted, and that nothing on record
 * has changed since. A deleted folder stands for all that was in it. An append is no loss.
 */
void ledger_list_losses(struct ledger *ledger, int64_t cell, struct strv *overwritten,
                        struct strv *deleted);
/* Appends at most `limit` files of the workspace whose path holds `text`, latest version first. */
void ledger_list_recent_files(struct ledger *ledger, const char *text, size_t limit,
                              struct strv *paths);

#endif
