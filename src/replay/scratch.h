/*
 * The scratch workspace of a reproduction. It holds the recorded inputs and whatever the replayed
 * cells make, and nothing else of the real one but its symbolic links.
 */
#ifndef CELLGATE_REPLAY_SCRATCH_H
#define CELLGATE_REPLAY_SCRATCH_H

#include "lineage/graph.h"

struct stage {
    const struct graph *graph;
    char *top;
    json_t *present; /* by path, the version that the file there stands for */
    json_t *made;    /* the folders that the cells make themselves */
};

/* Returns NULL, or a sentence. Close it either way. */
char *stage_open(struct stage *stage, const struct graph *graph, const char *parent);
void stage_close(struct stage *stage, bool keep);

/*
 * Puts in place the folders that the cells expect and the first version of each source. Adds a
 * sentence to `missing` for each input that was not kept.
 */
void stage_furnish(struct stage *stage, struct node *const *cells, struct strv *missing);
/* Puts in place what the runner read as it started, such as .Rprofile, as far as it was kept. */
void stage_prepare_start(struct stage *stage, const char *generation_id, struct strv *lacking);
/* Makes the files as the cell found them, leaving alone those that the replay has made. */
void stage_prepare(struct stage *stage, const struct node *cell, struct strv *missing);
/* Makes the folder, given relative to the workspace. */
void stage_make_folder(const struct stage *stage, const char *folder);

#endif
