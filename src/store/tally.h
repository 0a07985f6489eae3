/* How many contents have each chunk. The index keeps no such counts, so they are made afresh. */
#ifndef CELLGATE_STORE_TALLY_H
#define CELLGATE_STORE_TALLY_H

#include "store/index.h"

struct tallied {
    int64_t id;
    int64_t pack;
    int32_t length;
    int32_t uses;
};

/* Starts as {0}; free `chunks`. */
struct tally {
    struct tallied *chunks; /* by id */
    size_t count;
};

/* Lists every chunk, with no uses. */
void tally_load(struct tally *tally, struct store *store);
/* Adds 1 or -1 uses to a content's chunks, and returns the change in the bytes that are in use. */
int64_t tally_count(struct tally *tally, const char *runs, size_t size, int change);

#endif
