/* Which inputs of a result are no longer what is on disk. */
#ifndef CELLGATE_LINEAGE_STALENESS_H
#define CELLGATE_LINEAGE_STALENESS_H

#include "lineage/lookups.h"
#include "versions/content.h"

/* Remembers what it has found, so that each file is hashed once at most. */
struct staleness;

NEVER_NULL struct staleness *staleness_new(struct graph *graph);
/* Has the listings of folders pass over what the `ignore` setting names. Call it first. */
void staleness_heed(struct staleness *staleness, const struct settings *settings);
void staleness_destroy(struct staleness *staleness);

/* How the disk compares with a file node. */
enum likeness staleness_compare(struct staleness *staleness, const struct node *file);
/* As "changed" or "is missing". */
const char *likeness_phrase(enum likeness likeness);

/* One path at which the disk is no longer as a cell found it. */
struct cause {
    const struct node *input; /* a file or a lookup */
    const char *path;         /* for a listing, of one name in the folder */
    enum change change;
    bool is_folder;
    bool is_database; /* of which the cell may have read only a part */
};

struct assessment {
    const struct cause **causes; /* the result is stale if there are any */
    size_t cause_count;
    struct row_list cells; /* the numbers of the cells whose data reaches the result */
};

/*
 * What makes a file or a cell stale, at any distance behind it. It may add to the graph. The answer
 * belongs to `staleness`, and is the very same for all files that one cell made. These do not
 * count:
 * - what a cell read that the result needs only for its imports;
 * - an input that the result's own cells went on to replace or remove;
 * - an intermediate file that is gone;
 * - the old inputs of an intermediate file that has since been made again with the same content;
 * - a name that came or went by the result's own cells, or by cells that took data from the one
 *   that looked for it, or by any cell when the code that listed it plainly picks others.
 */
NEVER_NULL const struct assessment *staleness_assess(struct staleness *staleness,
                                                     const struct node *root);

/* Adds a phrase such as "raw.txt changed" for each of at most `limit` groups of the causes. */
void assessment_describe(const struct assessment *assessment, size_t limit, struct strv *phrases);

#endif
