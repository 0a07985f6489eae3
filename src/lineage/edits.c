#include "lineage/edits.h"

#include <stdlib.h>

#include "base/text.h"
#include "ledger/read/naming.h"

struct edits {
    const struct graph *graph;
    struct map latest_runs; /* for ledger_latest_run */
    struct map cells;       /* of a struct standing, by cell id */
};

struct standing {
    bool is_known;
    bool is_edited;
    int64_t latest;
};

struct edits *edits_new(const struct graph *graph)
{
    struct edits *edits = xcalloc(1, sizeof *edits);
    edits->graph = graph;
    ledger_map_latest_runs(graph->ledger, &edits->latest_runs);
    return edits;
}

void edits_destroy(struct edits *edits)
{
    map_free(&edits->latest_runs);
    map_free(&edits->cells);
    free(edits);
}

static const struct standing *standing_of(struct edits *edits, const struct node *cell)
{
    struct ledger *ledger = edits->graph->ledger;
    struct standing *standing = map_get(&edits->cells, cell->record->cell_id, sizeof *standing);
    if (standing->is_known)
        return standing;
    int64_t row = ledger_latest_run(ledger, &edits->latest_runs, cell->row);
    /* To replay old code does not make it new. */
    struct record *latest =
        row > ledger_original_cell(ledger, cell->row) ? ledger_load_cell(ledger, row) : NULL;
    *standing = (struct standing){.is_known = true,
                                  .is_edited = latest && !text_is(latest->code, cell->record->code),
                                  .latest = row};
    record_unref(latest);
    return standing;
}

int64_t edits_latest_run(struct edits *edits, const struct node *cell)
{
    return standing_of(edits, cell)->latest;
}

bool edits_is_edited(struct edits *edits, const struct node *cell)
{
    return standing_of(edits, cell)->is_edited;
}

const struct node *edits_find(struct edits *edits, const struct assessment *assessment)
{
    for (size_t i = 0; i < assessment->cells.count; i++) {
        const struct node *cell = edits->graph->nodes[assessment->cells.rows[i]];
        if (cell->kind == NODE_CELL && edits_is_edited(edits, cell))
            return cell;
    }
    return NULL;
}

char *edits_explain_staleness(struct edits *edits, const struct assessment *assessment)
{
    struct strv causes = {0};
    struct buf why = {0};
    assessment_describe(assessment, 2, &causes);
    for (size_t i = 0; i < causes.count; i++)
        buf_printf(&why, "%s%s", i ? ", " : "", causes.items[i]);
    const struct node *edited = edits && causes.count == 0 ? edits_find(edits, assessment) : NULL;
    if (edited != NULL) {
        buf_puts(&why, name_place(edits->graph->ledger, edited->record->cell_id).text);
        buf_puts(&why, " " EDITED_PHRASE);
    }
    strv_free(&causes);
    return why.size > 0 ? buf_take(&why) : NULL;
}
