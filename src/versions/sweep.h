/* Evicting from the store, by what the ledger wants. */
#ifndef CELLGATE_VERSIONS_SWEEP_H
#define CELLGATE_VERSIONS_SWEEP_H

#include "ledger/ledger.h"
#include "ledger/row_list.h"
#include "store/evict.h"

/* Starts as {0}. */
struct sweep {
    struct eviction eviction;
    const struct capture *unrecorded; /* not in the ledger yet; may be NULL */
    bool is_pinned;                   /* its cell is */
    struct row_list spared;           /* cells whose wants do not expire */
};

/* Between filling in `spared` and any use of it. */
void sweep_sort_spared(struct sweep *sweep);
bool sweep_spares(const struct sweep *sweep, int64_t cell);
void sweep_free(struct sweep *sweep);

/* For an eviction whose limits are set. Evicts nothing when the ledger cannot be read. */
enum store_result sweep_store(struct store *store, struct ledger *ledger, struct sweep *sweep);
/* The same down to what the store may hold now, with a little to spare. */
enum store_result sweep_to_allowance(struct store *store, struct ledger *ledger,
                                     struct sweep *sweep);
/* By how much the store is past its allowance; negative while there is room. */
int64_t sweep_excess(struct store *store);

#endif
