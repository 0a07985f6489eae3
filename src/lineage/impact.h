/* What was made from a file: the graph, followed forward. */
#ifndef CELLGATE_LINEAGE_IMPACT_H
#define CELLGATE_LINEAGE_IMPACT_H

#include "lineage/graph.h"

/* Adds the latest version that a kernel made of each path, and appends the nodes' numbers. */
void impact_add_outputs(struct graph *graph, struct row_list *outputs);

/*
 * For each node of the graph, by its number, the nearest file through which data from one of
 * `versions` reached it, or NULL when none did. Free the array alone.
 */
NEVER_NULL const struct node **impact_trace(const struct graph *graph,
                                            const struct row_list *versions);

#endif
