/*
 * Cells of two runners share one in a reproduction when the later took variables from the earlier.
 * A module that was edited in between must then be imported afresh, as it was at the time.
 */
#ifndef CELLGATE_REPLAY_REIMPORT_H
#define CELLGATE_REPLAY_REIMPORT_H

#include "lineage/graph.h"
#include "replay/replayer.h"

/* Has the runner forget those modules that the cell is about to read. `cells` are oldest first. */
void reimport_prepare(struct replayer *replayer, struct node *const *cells,
                      const struct node *cell);

#endif
