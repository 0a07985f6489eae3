/* Which lines of two texts differ, as GNU diff finds them. */
#ifndef CELLGATE_COMPARE_LINES_H
#define CELLGATE_COMPARE_LINES_H

#include "base/buf.h"

/* Lines that gave way to others. Either count may be 0, and the first line is 0. */
struct edit {
    size_t old_start;
    size_t old_count;
    size_t new_start;
    size_t new_count;
};

/* Each returns NULL, or a phrase that says why there is no answer. */

/* Appends the hunks of a unified diff. */
char *lines_patch(const struct buf *old, const struct buf *new, struct buf *patch);
/* Adds to an array, in order. */
char *lines_edits(const struct buf *old, const struct buf *new, struct edit **edits, size_t *count);

#endif
