/* What the cache asks of the ledger. record/record.h has the three columns that it keeps. */
#ifndef CELLGATE_LEDGER_READ_CACHE_H
#define CELLGATE_LEDGER_READ_CACHE_H

#include "ledger/read/cells.h"

/* Appends at most `limit` cells that really ran under this key, latest first. */
void ledger_list_runs(struct ledger *ledger, const char *cache_key, size_t limit,
                      struct row_list *cells);
/* Appends the cells before `before` that ran in a generation or were cached there, oldest first. */
void ledger_list_cells_before(struct ledger *ledger, const char *generation_id, int64_t before,
                              struct row_list *cells);
/* The latest of those, or of the commands that bound a name there. */
int64_t ledger_latest_actor(struct ledger *ledger, const char *generation_id, int64_t before);
char *ledger_code_of(struct ledger *ledger, int64_t cell);
/* The cell whose results this one was given, or 0. */
int64_t ledger_cached_from(struct ledger *ledger, int64_t cell);

#endif
