/* A graph for people: as a tree of lines, or laid out by Graphviz. Users' text stays text. */
#ifndef CELLGATE_LINEAGE_DRAWING_H
#define CELLGATE_LINEAGE_DRAWING_H

#include "ledger/read/naming.h"
#include "lineage/graph.h"

/* On one line: `data/raw.csv (v3)`, or a cell's name. */
void drawing_add_label(struct buf *out, const struct graph *graph, const struct node *node);
/* What a tree puts before a source's label, as "read ", and after it, as "  [failed]". */
void drawing_add_relation(struct buf *out, const struct link *link);
void drawing_add_remarks(struct buf *out, const struct node *node);

/*
 * Lines that show all that is behind `root`, each node in full once. Unless it `lists_all`, many
 * inputs of one cell are summed up by folder; returns whether any were.
 */
bool drawing_add_tree(struct buf *out, const struct graph *graph, const struct node *root,
                      bool lists_all);

/*
 * The whole graph. A node's SVG element has the id `n<number>` and the class `cell`, `file`,
 * `background`, `lookup` or `source`; a link's has the id `n<source's number>-n<number>`.
 */
void drawing_add_dot(struct buf *out, const struct graph *graph);
/* An <svg> element. False, adding nothing, without Graphviz or when it needs more `seconds`. */
bool drawing_add_svg(struct buf *out, const struct graph *graph, double seconds);

#endif
