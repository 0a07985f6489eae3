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

/* The rows of a table, past which files are summed up by folder. */
enum { SUBJECT_ROWS = 40 };

/* Adds a member that holds a ledger's path, or null. */
void subject_add_path(struct buf *out, const char *key, const char *path);
/* Adds `path`, `version`, `sha256`, `size` and the maker's `cell_id` to an open JSON object. */
void subject_add_json(struct buf *out, const struct node *file);
/* The id of the cell that made a file, or NULL. */
const char *subject_maker_id(const struct node *file);

/* NULL when the ledger's code may be run, else a sentence. `trust` is the option --trust. */
char *subject_distrust(const struct cli *cli, bool trust);

#endif
