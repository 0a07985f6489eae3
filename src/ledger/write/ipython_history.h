/*
 * The copy of a cell's source in IPython's own history.sqlite.
 *
 * The Python runner puts the kernel's session id into the remark of its IPython session, and saves
 * a cell under its execution count. It saves late, so it first reads the session's list of
 * forgotten counts, one a line, while it holds that database's write lock.
 */
#ifndef CELLGATE_LEDGER_WRITE_IPYTHON_HISTORY_H
#define CELLGATE_LEDGER_WRITE_IPYTHON_HISTORY_H

#include "ledger/workspace.h"
#include "record/record.h"

/* The path of that list, whose last part is the session's id. */
char *ipython_forgotten_list(const struct workspace *workspace, const char *session_id);

/* Keeps a runner that still lives from saving the cell. False leaves the cause in errno. */
bool ipython_history_bar(const struct workspace *workspace, const struct record *record);
/* Takes the cell out of that file, if there is one. Returns NULL, or the cause of a failure. */
char *ipython_history_erase(const char *file, const struct record *record);

#endif
