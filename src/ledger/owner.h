/* The process that owns a session, and the proof that it is dead. */
#ifndef CELLGATE_LEDGER_OWNER_H
#define CELLGATE_LEDGER_OWNER_H

#include "ledger/ledger.h"

/* Inside a transaction: makes this process the session's owner while the connection is open. */
void owner_claim(struct ledger *ledger, int64_t session, const char *session_id);
/* Inside a transaction: ends whatever still runs in the session as abandoned. */
void owner_abandon_attempts(struct ledger *ledger, int64_t session);
/* Abandons the sessions of dead owners. If that cannot be written, a later opener does it. */
void owner_abandon_dead(struct ledger *ledger);

/*
 * Notes that the owner holds records that it could not write, or no longer does. The note is an
 * empty file, which a full disk or a held lock does not prevent; it becomes a gap if the owner
 * dies.
 */
void owner_note_unwritten(const struct workspace *workspace, const char *session_id, bool present);
/* Appends the ids of the running sessions whose owners are not known to be dead. */
void owner_list_alive(struct ledger *ledger, struct strv *session_ids);

#endif
