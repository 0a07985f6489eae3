/*
 * What was made from what: cells and file versions, each with links to its sources. Adding a node
 * adds all that is behind it and reads no more of the ledger than that. Kernels that run side by
 * side can make a cycle.
 */
#ifndef CELLGATE_LINEAGE_GRAPH_H
#define CELLGATE_LINEAGE_GRAPH_H

#include "base/map.h"
#include "ledger/read/lineage.h"

enum node_kind {
    NODE_CELL,
    NODE_FILE,
    NODE_BACKGROUND, /* what wrote a file between two cells */
    NODE_KIND_COUNT
};

/* Where two cells are joined in several ways, the link has the last of these that applies. */
enum link_kind {
    LINK_IMPORT,   /* the cell needs its source to run, but takes no data from it */
    LINK_CALLBACK, /* a widget's callback, a thread or a child may have carried data across */
    LINK_NAMES,    /* variables */
    LINK_STATE,    /* the source changed the whole process, or it is not known what it changed */
    LINK_READ,     /* the source is a file */
    LINK_WROTE     /* the source made this file */
};

struct link {
    struct node *source;
    enum link_kind kind;
    struct strv names;
};

struct node {
    enum node_kind kind;
    size_t number; /* its place in the graph's `nodes` */
    int64_t row;   /* of the cell, the version or the capture */
    struct link *links;
    size_t link_count;
    /* The roots need it only for a library that it, or what it leads to, imported. */
    bool incidental;

    struct stored_version file; /* for a file, which has one link unless it is a source */

    struct record *record; /* this and the rest for a cell */
    json_t *names;         /* NULL when they are not known */
    struct cell_place place;
    int64_t capture;
    bool follows_callback;
    struct strv doubts; /* phrases that say why its links may be too many or too few */
};

struct graph {
    struct ledger *ledger;
    struct node **nodes; /* in the order in which they were found */
    size_t count;
    bool stops_at_files; /* set it first, to leave out what made the files that were read */
    struct map numbers;  /* of the nodes, by kind and row */
};

NEVER_NULL struct graph *graph_new(struct ledger *ledger);
void graph_destroy(struct graph *graph);

/* Each adds a root. The node belongs to the graph; NULL when the ledger has no such row. */
struct node *graph_add_cell(struct graph *graph, int64_t cell);
struct node *graph_add_file(struct graph *graph, int64_t version);
/* NULL unless it has been added. */
struct node *graph_find(const struct graph *graph, enum node_kind kind, int64_t row);

/* The nodes of one kind, oldest first, and then NULL. Free the array alone. */
NEVER_NULL struct node **graph_sorted(const struct graph *graph, enum node_kind kind);
/* What made a file; NULL for a source. */
struct node *node_maker(const struct node *file);
/* Whether a list in the cell's `names` holds the name. */
bool node_lists(const struct node *cell, const char *member, const char *name);

#endif
