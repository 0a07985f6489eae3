/* All that wants something of the store: the one list behind eviction, `gc` and `check`. */
#ifndef CELLGATE_VERSIONS_WANTS_H
#define CELLGATE_VERSIONS_WANTS_H

#include "ledger/ledger.h"
#include "store/evict.h"

/* `visit` runs no query on the ledger. A failure of the ledger tells that the list is not whole. */
typedef void want_source_fn(struct ledger *ledger, want_fn *visit, void *context);

/* A want_list_fn, whose list's context is a ledger. */
bool wants_list(void *ledger, want_fn *visit, void *context);
/* The wants of a capture that is yet to be recorded. */
void wants_of_capture(const struct workspace *workspace, const struct capture *capture, bool pinned,
                      want_fn *visit, void *context);

#endif
