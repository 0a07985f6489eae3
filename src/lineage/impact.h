/* What was made from a file: the graph, followed forward. */
#ifndef CELLGATE_LINEAGE_IMPACT_H
#define CELLGATE_LINEAGE_IMPACT_H

#include "lineage/graph.h"

/* Adds the latest version that a kernel made of each path, and appends the nodes' numbers. */
void impact_add_outputs(struct graph *graph, struct row_list *outputs);

/* Appends the graph's lookups that asked about the path or what is below it, "" for any. */
void impact_find_lookups(const struct graph *graph, const char *path, struct row_list *starts);
/* Appends the graph's servers whose names start with `name`. */
void impact_find_sources(const struct graph *graph, const char *name, struct row_list *starts);

/*
 * For each node of the graph, by its number, the nearest file, lookup or server through which data
 * from one of `starts`, which are nodes' numbers, reached it; NULL when none did. Free the array
 * alone.
 */
NEVER_NULL const struct node **impact_trace(const struct graph *graph,
                                            const struct row_list *starts);

#endif
