/* The format of the database, and the way from each version to the next. */
#ifndef CELLGATE_LEDGER_SCHEMA_H
#define CELLGATE_LEDGER_SCHEMA_H

#include "ledger/ledger.h"

/* Fails the connection, untouched, for a newer format or a foreign database. */
bool schema_is_older(struct ledger *ledger);
/* Brings an empty database, or one of an older format, to today's in one transaction. */
void schema_migrate(struct ledger *ledger);
/* Fails the connection if a newer program has migrated the database since it was opened. */
void schema_confirm(struct ledger *ledger);

#endif
