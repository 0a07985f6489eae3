/*
 * Makes a scratch workspace answer a cell's lookups as the real one did: the same names in each
 * folder that it listed, in the same order, the same links, and the same sizes and times. A file
 * that the cell only saw, and did not read, is an empty stand-in.
 */
#ifndef CELLGATE_REPLAY_SURROUNDINGS_H
#define CELLGATE_REPLAY_SURROUNDINGS_H

#include "replay/scratch.h"

/* Before the cell's files are put in place, since it may have removed some before it looked. */
void surroundings_put_names(struct scratch *scratch, const struct node *cell);
/* After that. Adds the folders whose names could not be put in order to the scratch's list. */
void surroundings_put_times_and_order(struct scratch *scratch, const struct node *cell);

/* Whether any of the cells listed a folder, and so may have seen its order. */
bool surroundings_have_order(struct node *const *cells);
/* Whether the names in a folder of this scratch can be put in any order that is wanted. */
bool surroundings_can_order(const struct scratch *scratch);

#endif
