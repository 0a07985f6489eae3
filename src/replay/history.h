/* The runners of a notebook, living and gone, as one namespace in which the latest binding wins. */
#ifndef CELLGATE_REPLAY_HISTORY_H
#define CELLGATE_REPLAY_HISTORY_H

#include "base/map.h"
#include "replay/recovery.h"

struct variable {
    char *name;
    enum language language;
    char generation_id[UUID_SIZE];
    struct binding binding; /* empty for a name that only a snapshot knows */
    int64_t original;       /* the binding's cell, or the one that it repeats */
    bool is_settled;        /* that original has been met, so nothing older can be newer */
    bool is_alive;
    struct node *cell; /* that made it; may be NULL */
};

struct history {
    struct variable *variables;
    size_t count;
    struct map positions[LANGUAGE_COUNT]; /* in `variables`, by name */
    struct row_list sweeping;             /* lost cells on which all later ones depend */
    bool has_snapshots;
};

/* It leaves out the replays of the request itself. */
void history_read(struct history *history, struct ledger *ledger,
                  const struct recovery_request *request);
/* Adds the cells that it names to the graph, and sets each variable's `cell`. */
void history_add_cells(struct history *history, struct graph *graph);
void history_free(struct history *history);

struct variable *history_find(const struct history *history, enum language language,
                              const char *name);
/* In either language. */
bool history_knows(const struct history *history, const char *name);

/* False for the names that stand for the state of a library or of the process. */
bool name_is_variable(const char *name);
/* Of those, the ones for what has been drawn. */
bool name_is_figure(const char *name);
/* And those for what code fills in by itself as it needs it: caches, and loaded modules. */
bool name_is_refilled(const char *name);

#endif
