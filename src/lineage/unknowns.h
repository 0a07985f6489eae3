/* What may have made a result stale, though no file on disk can tell. */
#ifndef CELLGATE_LINEAGE_UNKNOWNS_H
#define CELLGATE_LINEAGE_UNKNOWNS_H

#include "lineage/staleness.h"

struct unknown {
    const char *kind; /* "source", "evidence", "code" or "packages" */
    const char *name; /* of the server, or else of the cell or the interpreter */
    const char *why;  /* a phrase */
};

/* Remembers what it has found of each cell. The graph must outlive it. */
struct unknowns;

/* `is_strict` adds code and packages that have changed since. */
NEVER_NULL struct unknowns *unknowns_new(const struct graph *graph, bool is_strict);
void unknowns_destroy(struct unknowns *unknowns);

/* Each different one behind an assessed result, and then NULL. Free the array alone. */
NEVER_NULL const struct unknown **unknowns_list(struct unknowns *unknowns,
                                                const struct assessment *assessment);

#endif
