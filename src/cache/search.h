/*
 * The cache: finds an earlier run of a cell that would come out the same now, and brings back what
 * it made. It runs in a child of the gateway, for which kernel/caching.c is the other end.
 */
#ifndef CELLGATE_CACHE_SEARCH_H
#define CELLGATE_CACHE_SEARCH_H

#include <stdio.h>

#include "ledger/ledger.h"

/*
 * Writes a line with the verdict: `cached_from` for a hit, and otherwise the `key` and `facts`
 * for the cell's record. A hit is announced before any variable changes for good, and is followed
 * by its outputs: for each a line with `kind` and `size`, and then the bytes. False when a hit that
 * was announced could not be completed.
 */
bool cache_serve(struct ledger *ledger, const struct settings *settings, int64_t cell,
                 const char *generation_id, FILE *out);

#endif
