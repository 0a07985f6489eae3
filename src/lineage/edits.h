/*
 * Stale code. A client sends the id of the notebook's cell with each run. When a later run under
 * the same id has other code, the earlier one has been edited, and what was made from it is stale.
 */
#ifndef CELLGATE_LINEAGE_EDITS_H
#define CELLGATE_LINEAGE_EDITS_H

#include "lineage/staleness.h"

#define EDITED_PHRASE "has since been run with other code"

struct edits;

/* The graph must outlive it. */
NEVER_NULL struct edits *edits_new(const struct graph *graph);
void edits_destroy(struct edits *edits);

/* The row of the latest run of the same cell of the notebook, or 0. A replay is no such run. */
int64_t edits_latest_run(struct edits *edits, const struct node *cell);
bool edits_is_edited(struct edits *edits, const struct node *cell);
/* The first edited cell whose data reaches the result, or NULL. */
const struct node *edits_find(struct edits *edits, const struct assessment *assessment);
/* NULL unless the result is stale, by its inputs or, given `edits`, by code. Else a phrase. */
char *edits_explain_staleness(struct edits *edits, const struct assessment *assessment);

#endif
