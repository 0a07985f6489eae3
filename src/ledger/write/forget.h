/* Erasing a cell's source and output. The cell stays, marked, with its attempt and its files. */
#ifndef CELLGATE_LEDGER_WRITE_FORGET_H
#define CELLGATE_LEDGER_WRITE_FORGET_H

#include "ledger/read/cells.h"

/* Takes them out of the tables in one commit, and removes the cells' figures. */
bool ledger_forget(struct ledger *ledger, const struct row_list *cells);
/* Rewrites the database and empties its WAL, so that no copy of deleted rows stays in either. */
bool ledger_scrub(struct ledger *ledger);

/* Appends the ended cells from before that time that have outputs. */
void ledger_list_cells_with_outputs(struct ledger *ledger, double before, struct row_list *cells);
void ledger_list_pinned_cells(struct ledger *ledger, struct row_list *cells);
/* Leaves a sentence in place of each cell's outputs, and removes the figures that only they had. */
bool ledger_drop_outputs(struct ledger *ledger, const struct row_list *cells);

#endif
