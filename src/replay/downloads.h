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
 * The cell from after its last statement that calls save_artifact; NULL when it failed at a later
 * line than that. `line` counts from 1, and is 0 when unknown.
 */
struct record *downloads_remainder(const struct record *record, int line);

/* Lists the graph's downloads, and the servers of its cells that kept none. */
void downloads_survey(const struct graph *graph, struct strv *kept, struct strv *servers);
/* Says what those two lists mean for a reproduction, in a line for each that is not empty. */
void downloads_announce(const struct strv *kept, const struct strv *servers, bool is_unconfined,
                        void (*say)(const char *line));

#endif
