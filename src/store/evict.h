/*
 * Keeping the store within its limit. The store does not know what its contents are for, so the
 * layer above lists those that it wants, each with a worth, and the least worth goes first.
 *
 * A content that nobody wants is kept while it is new, since its ledger row may be on the way.
 */
#ifndef CELLGATE_STORE_EVICT_H
#define CELLGATE_STORE_EVICT_H

#include "base/map.h"
#include "store/stream.h"

/* In the order of eviction. A content that is wanted several times has the highest, except that one
 * which is on the disk is no old version. */
enum worth {
    WORTH_UNUSED,          /* nothing wants it; removed even while there is room */
    WORTH_ON_DISK,         /* a copy of what is still in the workspace */
    WORTH_SNAPSHOT_PASSED, /* a snapshot that no undo or recovery reaches */
    WORTH_MIDDLE_VERSION,  /* of a file that was rewritten many times */
    WORTH_FIGURE,
    WORTH_SNAPSHOT_REACHED, /* a snapshot that is still reached */
    WORTH_SOLE_COPY,        /* large before small */
    WORTH_PINNED,           /* never evicted */
    WORTH_COUNT
};

struct want {
    const char *name;  /* a content's SHA-256, or a figure's path in the ledger's folder */
    const char *label; /* what people call it: a path, or "variable df" */
    enum worth worth;
    double time;        /* when it was last of use; within a worth, the oldest goes first */
    bool expires;       /* `before` drops it, unless another want of the same content is newer */
    int64_t size;       /* needed only for what cellgate 0.1.0 stored */
    int64_t cell;       /* 0, or the row of the cell that it is of. Only sweep.h reads it. */
    bool may_be_absent; /* it is yet to be stored */
};
typedef void want_fn(void *context, const struct want *want);
/* Calls `visit` for each want. False when the list is not whole, and nothing may be removed. */
typedef bool want_list_fn(void *list_context, want_fn *visit, void *context);

/* Starts with the members before `bytes_before` set, and is freed with eviction_free. */
struct eviction {
    want_list_fn *list;
    void *list_context;
    uint64_t limit;       /* past this, */
    uint64_t target;      /* evict down to this */
    double unused_before; /* what nobody wants is a leftover if it was written before this time */
    double before;        /* 0, or the time before which wants expire */
    bool thorough;        /* rewrite every pack that has a dead chunk, however few */
    bool dry_run;

    int64_t bytes_before;
    int64_t bytes_after;
    size_t evicted[WORTH_COUNT];
    /* What stays. Bytes that contents share count for the one of highest worth. */
    size_t kept[WORTH_COUNT];
    int64_t kept_bytes[WORTH_COUNT];
    struct map kept_by_label; /* bytes */
    struct map lost_by_label; /* contents evicted, of WORTH_MIDDLE_VERSION or more */
};

enum store_result store_evict(struct store *store, struct eviction *eviction);
void eviction_free(struct eviction *eviction);

/* Removes contents at once, and from the disk every chunk that no other content has. */
enum store_result store_erase(struct store *store, const struct strv *names);

/* What the store may hold now: `store_limit`, or less when the disk is filling. */
uint64_t store_allowance(struct store *store);
/* What it holds, as last counted. Cheap. */
int64_t store_usage(struct store *store);

/* Reads everything that is wanted, and adds a sentence for each that is damaged or missing. */
void store_verify(struct store *store, want_list_fn *list, void *list_context,
                  struct strv *problems);

#endif
