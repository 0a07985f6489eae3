/* Work that is added to a cell after it has ended. The tables are described in job_tables.c. */
#ifndef CELLGATE_LEDGER_READ_JOBS_H
#define CELLGATE_LEDGER_READ_JOBS_H

#include "ledger/read/cells.h"
#include "record/job_report.h"

/* Stands for the notebook in the session of a `cellgate run`. */
#define RUN_NOTEBOOK "cellgate run"

/* Whether the report of this name has been entered. */
bool ledger_has_report(struct ledger *ledger, const char *name);
/* Whether a kernel is still running the cell, and will take its reports itself. */
bool ledger_cell_is_in_kernel(struct ledger *ledger, int64_t cell);
/* A transaction of its own. False when it failed, or the report's cell is not in this ledger. */
bool ledger_record_report(struct ledger *ledger, const struct job_report *report);
/* Inside a transaction, for a cell that has a capture. NULL ends the doubt about its open jobs. */
void ledger_doubt_cell(struct ledger *ledger, int64_t cell, const char *reason);
/* Appends the cells whose results reached this one through a scheduler. */
void ledger_list_lenders(struct ledger *ledger, int64_t cell, struct row_list *cells);

#endif
