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

/* Cells with output that a notebook's page may lack. Only the latest few are kept. */
enum { UNSEEN_KEPT = 3 };
struct unseen_output {
    struct unseen_cell {
        char cell_id[SHORT_ID_SIZE];
        int64_t prompt;
        bool is_of_this_session;
    } cells[UNSEEN_KEPT];
    size_t count;
};
/*
 * Finds a person's cells that had output after `since`, latest first: of this session, and of the
 * notebook's previous one if it began before `page_began`.
 */
void ledger_find_unseen_output(struct ledger *ledger, int64_t session, double since,
                               double page_began, struct unseen_output *unseen);

/* Appends at most `limit` files of the workspace whose path holds `text`, latest version first. */
void ledger_list_recent_files(struct ledger *ledger, const char *text, size_t limit,
                              struct strv *paths);

#endif
