/* Which inputs of a result are no longer what is on disk. */
#ifndef CELLGATE_LINEAGE_STALENESS_H
#define CELLGATE_LINEAGE_STALENESS_H

#include "lineage/graph.h"
#include "versions/content.h"

/* Remembers what it has found, so that each file is hashed once at most. */
struct staleness;

NEVER_NULL struct staleness *staleness_new(struct graph *graph);
void staleness_destroy(struct staleness *staleness);

/* How the disk compares with a file node. */
enum likeness staleness_compare(struct staleness *staleness, const struct node *file);
/* As "changed" or "is missing". */
const char *likeness_phrase(enum likeness likeness);

/*
 * Appends the numbers of the file nodes, at any distance behind `root`, that make it stale. It may
 * add to the graph. These do not count:
 * - what a cell read that the result needs only for its imports;
 * - an input that the result's own cells went on to replace or remove;
 * - an intermediate file that is gone;
 * - the old inputs of an intermediate file that has since been made again with the same content.
 */
void staleness_causes(struct staleness *staleness, const struct node *root,
                      struct row_list *causes);

#endif
