/*
 * The scratch workspace of a reproduction. It holds the recorded inputs and whatever the replayed
 * cells make, stand-ins for what they only saw, and nothing else of the real one but its links.
 */
#ifndef CELLGATE_REPLAY_SCRATCH_H
#define CELLGATE_REPLAY_SCRATCH_H

#include "base/map.h"
#include "lineage/graph.h"
#include "store/safe_path.h"

struct scratch {
    const struct graph *graph;
    char *top;
    struct map present;     /* by path, the version that the file there stands for */
    struct map made;        /* the folders that the cells make themselves */
    struct strv disordered; /* the folders whose names are not in the order that a cell saw */
};

/* Returns NULL, or a sentence. Close it either way. */
char *scratch_open(struct scratch *scratch, const struct graph *graph, struct node *const *cells);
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

/* Single steps. Each passes over a path that does not stay below the top. */

/* Makes the folders on the way, but stops at one that a cell is to make. Close the place. */
bool scratch_reach(const struct scratch *scratch, const char *path, struct safe_path *place);
/* Unless that version is there already. */
void scratch_put(struct scratch *scratch, const struct stored_version *file, struct strv *missing);
/* An empty folder or file, unless something is there. */
void scratch_stand_in(struct scratch *scratch, const char *path, uint32_t mode);
void scratch_make_link(const struct scratch *scratch, const char *path, const char *target);
/* The link that the real workspace has there now, if it has one. */
void scratch_copy_link(const struct scratch *scratch, const char *path);
void scratch_set_time(const struct scratch *scratch, const char *path, int64_t mtime_ns);
void scratch_remove(struct scratch *scratch, const char *path);

#endif
