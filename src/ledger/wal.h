/* Getting the WAL onto the disk and keeping it short. All of it is slow, and for other threads. */
#ifndef CELLGATE_LEDGER_WAL_H
#define CELLGATE_LEDGER_WAL_H

#include "ledger/ledger.h"

/* Makes every commit so far survive a loss of power. */
void wal_sync(const struct workspace *workspace);
/* Folds the WAL into the database and starts it again, if no reader is in the way. */
void wal_checkpoint(struct ledger *ledger);
/* The same on a connection of its own. */
void wal_checkpoint_apart(const struct workspace *workspace);
/* Folds the WAL in and cuts it to nothing, waiting for readers. Fails the connection if it cannot.
 */
void wal_empty(struct ledger *ledger);

#endif
