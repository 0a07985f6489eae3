/* Runs the cells behind a file again, on the recorded inputs, and compares what they make. */
#ifndef CELLGATE_REPLAY_REPRODUCTION_H
#define CELLGATE_REPLAY_REPRODUCTION_H

#include "lineage/graph.h"

struct reproduction_options {
    const struct settings *settings;
    const char *python; /* NULL for the one that each cell ran with */
    bool unconfined;
    bool keep; /* leave the scratch workspace in place */
    void (*progress)(const char *line);
};

struct reproduction {
    bool identical;
    bool equivalent; /* identical, or else but for what is `ignored` */
    struct strv ignored;
    char *refusal; /* NULL, or why nothing ran */
    size_t cells_run;
    char sha256[SHA256_TEXT_SIZE]; /* of the new file; empty when none was made */
    struct strv missing;           /* inputs that were not kept */
    struct strv servers;           /* that the cells need */
    struct strv kept;              /* the downloads for which a kept copy may stand in */
    bool is_kept_copy;             /* the file is itself one of those, and was not fetched again */
    struct strv differences;       /* sentences on what differed, or may explain it */
    json_t *packages;              /* an array of the versions that differ */
    char *scratch;                 /* NULL unless it was kept */
};

/*
 * The graph holds what is behind `target`, a file that a kernel made, and nothing else. Call it
 * from the top of the workspace, which is the one folder that the scratch copy is sure to have.
 */
void reproduction_run(struct reproduction *result, struct graph *graph, const struct node *target,
                      const struct reproduction_options *options);
void reproduction_free(struct reproduction *result);

#endif
