/*
 * The scratch workspace of a reproduction. It holds the recorded inputs and whatever the replayed
 * cells make, and nothing else of the real one but its symbolic links.
 */
#ifndef CELLGATE_REPLAY_SCRATCH_H
#define CELLGATE_REPLAY_SCRATCH_H

#include "base/map.h"
#include "lineage/graph.h"

struct scratch {
    const struct graph *graph;
    char *top;
    struct map present; /* by path, the version that the file there stands for */
    struct map made;    /* the folders that the cells make themselves */
};

/* Returns NULL, or a sentence. Close it either way. */
char *scratch_open(struct scratch *scratch, const struct graph *graph, const char *parent);
void scratch_close(struct scratch *scratch, bool keep);

/*
 * Puts in place the folders that the cells expect and the first version of each source. Adds a
 * sentence to `missing` for each input that was not kept.
 */
void scratch_furnish(struct scratch *scratch, struct node *const *cells, struct strv *missing);
/* Puts in place what the runner read as it started, such as .Rprofile, as far as it was kept. */
void scratch_prepare_start(struct scratch *scratch, const char *generation_id,
                           struct strv *lacking);
/* Makes the files as the cell found them, leaving alone those that the replay has made. */
void scratch_prepare(struct scratch *scratch, const struct node *cell, struct strv *missing);
/* Makes the folder, given relative to the workspace. */
void scratch_make_folder(const struct scratch *scratch, const char *folder);

#endif
