/* What the commands that answer from the lineage graph share. */
#ifndef CELLGATE_CLI_SUBJECT_H
#define CELLGATE_CLI_SUBJECT_H

#include "cli/cli.h"
#include "lineage/graph.h"

/*
 * Adds to the graph the given version of a ledger's path, or for NULL the latest that a kernel
 * made. NULL, having said why, when there is none or no kernel made it.
 */
struct node *subject_find(struct cli *cli, struct graph *graph, const char *path,
                          const char *version);

/* Adds `path`, `version`, `sha256`, `size` and the maker's `cell_id` to an open JSON object. */
void subject_add_json(struct buf *out, const struct node *file);
/* The id of the cell that made a file, or NULL. */
const char *subject_maker_id(const struct node *file);

/* NULL when the ledger's code may be run, else a sentence. `trust` is the option --trust. */
char *subject_distrust(const struct cli *cli, bool trust);

#endif
