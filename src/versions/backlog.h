/*
 * The backlog: versions that the ledger lists as pending, whose bytes are yet to be copied or
 * hashed. Any process can work it off, several at once, and from wherever another has left it.
 */
#ifndef CELLGATE_VERSIONS_BACKLOG_H
#define CELLGATE_VERSIONS_BACKLOG_H

#include "ledger/ledger.h"
#include "store/files.h"

/*
 * Copies one version, if the file at the path still has it. STORE_OK also when it was there
 * already. Otherwise `*keeping` says how the version is to be recorded.
 */
enum store_result backlog_copy(struct store *store, const char *path, const struct version *version,
                               const char *follows, enum keeping *keeping);

/* Copies all that is pending, which makes it safe from writers that nothing traces. */
void backlog_copy_all(struct store *store, struct ledger *ledger);
/* Also hashes it, and enters the outcome in the ledger. What it is stopped from doing, or fails at
 * for now, stays pending. */
void backlog_finish(struct store *store, struct ledger *ledger);

#endif
