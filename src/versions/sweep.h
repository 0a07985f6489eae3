/* Keeping the store within `store_limit`. */
#ifndef CELLGATE_VERSIONS_SWEEP_H
#define CELLGATE_VERSIONS_SWEEP_H

#include "ledger/ledger.h"
#include "store/store.h"

/* In the order of eviction, and within each the least recently recorded first. */
enum sweep_class {
    SWEEP_UNUSED, /* the ledger does not name it; always removed */
    SWEEP_IN_WORKSPACE,
    SWEEP_FIGURE,
    SWEEP_SOLE_COPY,
    SWEEP_PINNED, /* never evicted */
    SWEEP_CLASS_COUNT
};

struct sweep {
    uint64_t limit;  /* past this, */
    uint64_t target; /* evict down to this */
    bool dry_run;
    const struct capture *pending; /* not in the ledger yet; may be NULL */
    bool pending_is_pinned;

    int64_t bytes_before;
    int64_t bytes_after;
    int64_t era; /* the store's, afterwards */
    size_t evicted[SWEEP_CLASS_COUNT];
};

/* Evicts nothing when the ledger cannot be read. */
void sweep_store(struct store *store, struct ledger *ledger, struct sweep *sweep);

#endif
