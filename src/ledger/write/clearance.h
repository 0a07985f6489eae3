/* A refresh clears an old output out of a cell's way. It is still that cell which replaced it. */
#ifndef CELLGATE_LEDGER_WRITE_CLEARANCE_H
#define CELLGATE_LEDGER_WRITE_CLEARANCE_H

#include "base/map.h"
#include "ledger/ledger.h"

/* The version that the latest change of the path, a restore's too, started from; 0 for none. */
int64_t ledger_last_replaced(struct ledger *ledger, const char *path);
/* `cleared` has, by path, the number of the version that the capture's new file stands in for. */
void ledger_record_clearance(struct ledger *ledger, int64_t capture, const struct map *cleared);

#endif
