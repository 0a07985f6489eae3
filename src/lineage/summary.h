/* Many paths in few lines: those of one folder are told as one. */
#ifndef CELLGATE_LINEAGE_SUMMARY_H
#define CELLGATE_LINEAGE_SUMMARY_H

#include <stdint.h>

#include "base/map.h"

struct path_group {
    char *label;  /* a path, or as "in/ (2000 files)" */
    size_t first; /* the position of the first of its paths */
    size_t count;
};

/* Starts as {0}. */
struct summary {
    struct summary_item *items;
    size_t item_count;
    struct path_group *groups; /* in the order of their first paths */
    size_t count;
};

/* Borrows the path. Only paths with the same tag are told as one. */
void summary_add(struct summary *summary, const char *path, int64_t tag);
/*
 * Makes the groups, as finely as fits in `limit` of them: single paths, then folders, then the
 * folders above those. There are more only when there are more tags. `noun` is as "files".
 */
void summary_group(struct summary *summary, size_t limit, const char *noun);
void summary_free(struct summary *summary);

#endif
