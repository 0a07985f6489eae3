/* Whether the database is sound and the record keeps its invariants. */
#ifndef CELLGATE_LEDGER_READ_CHECK_H
#define CELLGATE_LEDGER_READ_CHECK_H

#include "ledger/ledger.h"

/* Adds a sentence for each thing that is wrong, and returns how many cells it looked at. */
int64_t ledger_check(struct ledger *ledger, struct strv *problems);

#endif
