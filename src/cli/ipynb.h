/* Recorded cells as a notebook file. */
#ifndef CELLGATE_CLI_IPYNB_H
#define CELLGATE_CLI_IPYNB_H

#include <stdio.h>

#include "ledger/read/cells.h"

/*
 * Writes nbformat 4.5 with the cells' outputs, for the kernel of the first cell's session. A cell
 * of the other language gets a %%r or %%py line if it has none.
 */
void ipynb_write(FILE *file, struct ledger *ledger, const struct row_list *cells);

#endif
