/*
 * A connection to a ledger's database, for one thread at a time.
 *
 * Failure is sticky: after the first one every statement does nothing and every query is empty, so
 * a caller asks ledger_problem once, at the end.
 */
#ifndef CELLGATE_LEDGER_LEDGER_H
#define CELLGATE_LEDGER_LEDGER_H

#include "ledger/workspace.h"

struct ledger;

enum ledger_fault {
    FAULT_NONE,
    FAULT_ABSENT,
    FAULT_LOCKED,
    FAULT_NO_ROOM,
    FAULT_DAMAGED,
    FAULT_NEWER,
    FAULT_REMOVED, /* deleted or replaced while open */
    FAULT_OTHER
};

enum ledger_opening { LEDGER_EXISTING, LEDGER_CREATE };

/* How long a connection waits for a lock whose holder writes nothing, in seconds. */
#define LEDGER_PATIENCE 5.0

/*
 * Opens the ledger, brings its format up to date and marks what dead kernels left as abandoned.
 * Ask ledger_problem whether it worked. The workspace must outlive the connection.
 */
NEVER_NULL struct ledger *ledger_open(const struct workspace *workspace,
                                      enum ledger_opening opening);
/* Accepts NULL. */
void ledger_close(struct ledger *ledger);

enum ledger_fault ledger_fault(const struct ledger *ledger);
/* NULL, or sentences that name the cause of the first failure and the way out. */
const char *ledger_problem(const struct ledger *ledger);
/* Lets statements run again after a failure. */
void ledger_clear_fault(struct ledger *ledger);

const struct workspace *ledger_workspace(const struct ledger *ledger);
/* Whether this user's kernels made this very database; a copy or a clone of one is not trusted. */
bool ledger_is_trusted(struct ledger *ledger);
/* Fails the connection if it can only read, as on a read-only disk. Takes no lock. */
bool ledger_takes_changes(struct ledger *ledger);
bool ledger_uses_wal(const struct ledger *ledger);

#endif
