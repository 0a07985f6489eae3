/* A side is one of the two states of a file that are compared, with its bytes if they may be had.
 */
#ifndef CELLGATE_COMPARE_SIDE_H
#define CELLGATE_COMPARE_SIDE_H

#include "versions/content.h"

/* Both sides are held in memory. */
enum { SIDE_LIMIT = 256 << 20 };

struct side {
    struct version version; /* its mode is 0 when nothing is there */
    struct buf bytes;
    const char *absence; /* NULL, or a static phrase that says why there are no bytes */
};

/* From the store, or else from the workspace if the file there is still that version. */
void side_of_version(struct side *side, const struct workspace *workspace, const char *path,
                     const struct version *version);
/* What is at `path` below `top` now. Follows no link, and neither reads nor hashes a credential. */
void side_of_file(struct side *side, const char *top, const char *path);
void side_free(struct side *side);

#endif
