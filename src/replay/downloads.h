/*
 * A download is a file that a cell with a source wrote, and that host.save_artifact kept. In a
 * reproduction the kept copy stands in for the server.
 */
#ifndef CELLGATE_REPLAY_DOWNLOADS_H
#define CELLGATE_REPLAY_DOWNLOADS_H

#include "replay/scratch.h"

/* Appends the versions of the downloads that the cell wrote. */
void downloads_list(const struct graph *graph, const struct node *cell, struct row_list *versions);
/* Puts those in place but for the version `spared`, over whatever the cell has made of them. */
void downloads_put(struct scratch *scratch, const struct row_list *versions, int64_t spared,
                   struct strv *missing);
/*
 * What is left of the cell's code after its last statement that calls save_artifact; NULL when it
 * failed at a later line than that. `line` counts from 1, and is 0 when unknown.
 */
const char *downloads_rest_of_code(const char *code, int line);

#endif
