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
    NODE_LOOKUP, /* a folder that was listed, a path that was tested, a link that was followed */
    NODE_SOURCE, /* a server */
    NODE_KIND_COUNT
};

/* Where two cells are joined in several ways, the link has the last of these that applies. */
enum link_kind {
    LINK_IMPORT,   /* the cell needs its source to run, but takes no data from it */
    LINK_CALLBACK, /* a widget's callback, a thread or a child may have carried data across */
    LINK_NAMES,    /* variables */
    LINK_STATE,    /* the source changed the whole process, or it is not known what it changed */
    LINK_READ,     /* the source is a file, a lookup or a server */
    LINK_LOADED,   /* the source is a module's file, in the version that had been loaded */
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

    struct stored_version file; /* for a file, whose first link is to its maker, if it has one */
    bool is_download;           /* which the graph stopped at */

    struct lookup lookup; /* for a lookup */
    const struct node *looker;
    const struct source *source; /* for a server */

    struct capture *between; /* the lookups and sources of what ran between cells */
    char *words;             /* for one that has lookups, the code that may have made them */
    bool sees_sizes;         /* of the files that it tested */
    bool sees_times;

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
    bool stops_at_files;     /* set it first, to leave out what made the files that were read */
    bool stops_at_downloads; /* the same for kept downloads, but for a root */
    struct map numbers;      /* of the nodes, by kind and row */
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
/* Of a file or a lookup, or a server's name; NULL for other nodes. */
const char *node_path(const struct node *node);
/* Of a cell, or of what ran between cells. */
const struct capture *node_capture(const struct node *node);
/* Whether a cell that had a source made this version, and it was kept with host.save_artifact. */
bool graph_is_download(const struct graph *graph, const struct stored_version *file);
/* Whether a name in a cell's `names` stands for a version of a module's file. */
bool name_is_of_module(const char *name);
/* Whether a list in the cell's `names` holds the name. */
bool node_lists(const struct node *cell, const char *member, const char *name);

#endif
