/* The cells of a graph as one program. */
#ifndef CELLGATE_LINEAGE_SCRIPT_H
#define CELLGATE_LINEAGE_SCRIPT_H

#include "lineage/graph.h"

/*
 * R when every cell is; otherwise Python, which hands R cells to one Rscript and cells with magics
 * to IPython. `subject` is what it makes, for its heading.
 */
void script_add(struct buf *out, const struct graph *graph, const char *subject);

#endif
