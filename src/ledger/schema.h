/* The format of the database, and the way from each version to the next. */
#ifndef CELLGATE_LEDGER_SCHEMA_H
#define CELLGATE_LEDGER_SCHEMA_H

#include "ledger/ledger.h"

/* Makes every table in an empty database. */
void schema_create(struct ledger *ledger);
/* Migrates an older format; fails the connection, untouched, for a newer or a foreign one. */
void schema_upgrade(struct ledger *ledger);
/* Fails the connection if a newer program has migrated the database since it was opened. */
void schema_confirm(struct ledger *ledger);

#endif
