/* The interpreters and packages that a graph's cells ran with. */
#ifndef CELLGATE_LINEAGE_ENVIRONMENTS_H
#define CELLGATE_LINEAGE_ENVIRONMENTS_H

#include "lineage/graph.h"

/* With `interpreter`, `version` and `packages`, or empty when none was recorded. */
NEVER_NULL json_t *environment_of_generation(struct ledger *ledger, const char *generation_id);
/* An array of those, each with its `generation_id` and `language`, in the order of first use. */
NEVER_NULL json_t *environments_of_graph(const struct graph *graph);

/* Adds R's libraries inside the workspace, such as renv's, whose files are no recorded inputs. */
void environment_list_libraries(const json_t *environment, const struct workspace *workspace,
                                struct strv *folders);

/* As "python 3.12.1 (/usr/bin/python3, 214 packages)". */
void environment_describe(struct buf *out, const json_t *environment);
/* Appends to an array an object with `name`, `recorded` and `now` for each version that differs. */
void environment_compare(const json_t *recorded, const json_t *now, enum language language,
                         json_t *differences);
/*
 * As "pandas was 2.1.0 and is now 2.2.3", or "" when all of the generation's packages are still
 * installed as they were. It looks at the folders that they were found in, and runs nothing.
 */
NEVER_NULL char *environment_describe_changes(struct ledger *ledger, const char *generation_id,
                                              enum language language);

#endif
