/* Lookups (record/lookups.h) as inputs: which of them matter, and how the disk differs from one. */
#ifndef CELLGATE_LINEAGE_LOOKUPS_H
#define CELLGATE_LINEAGE_LOOKUPS_H

#include "lineage/graph.h"

struct scope;

enum change { CHANGE_CHANGED, CHANGE_MISSING, CHANGE_UNKNOWN, CHANGE_NEW, CHANGE_COUNT };

/*
 * Visits the lookups of a cell, or of what ran between cells, but for those that its other inputs
 * and its own writing imply. Its links to other cells must have been made.
 */
void lookups_each_input(const struct graph *graph, struct node *looker, lookup_visit_fn *visit,
                        void *context);

/* Visits each path, if any, in which the disk now differs from a lookup node. */
typedef void difference_fn(void *context, const char *path, enum change change, uint32_t mode);
void lookup_compare(const struct graph *graph, struct scope *scope, const struct node *lookup,
                    difference_fn *visit, void *context);

/* Whether the code that listed a folder has a pattern, as "*.csv", that fitted a name in it. */
bool listing_is_filtered(const struct node *listing);
/* For such a listing, whether the code may pick this name as well. */
bool listing_may_pick(const struct node *listing, const char *path, uint32_t mode);

#endif
