#include "lineage/unknowns.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "lineage/drawing.h"
#include "lineage/edits.h"
#include "lineage/environments.h"

enum { REASON_CHARACTERS = 80 };

struct item {
    struct unknown unknown;
    char *name;
    size_t listed; /* by the latest call that did */
};

struct of_cell {
    bool is_found;
    struct item **items;
    size_t count;
};

struct unknowns {
    const struct graph *graph;
    bool is_strict;
    struct map items; /* by their `why` */
    struct of_cell *cells;
    size_t cell_count;
    struct edits *edits;    /* NULL unless it is strict */
    struct map generations; /* of a char *: how its packages have changed, or "" */
    size_t calls;
};

struct unknowns *unknowns_new(const struct graph *graph, bool is_strict)
{
    struct unknowns *unknowns = xcalloc(1, sizeof *unknowns);
    *unknowns = (struct unknowns){.graph = graph, .is_strict = is_strict};
    if (is_strict)
        unknowns->edits = edits_new(graph);
    return unknowns;
}

void unknowns_destroy(struct unknowns *unknowns)
{
    for (size_t i = 0; i < unknowns->items.count; i++)
        free(((struct item *)map_at(&unknowns->items, i))->name);
    for (size_t i = 0; i < unknowns->cell_count; i++)
        free((void *)unknowns->cells[i].items);
    for (size_t i = 0; i < unknowns->generations.count; i++)
        free(*(char **)map_at(&unknowns->generations, i));
    free(unknowns->cells);
    map_free(&unknowns->items);
    if (unknowns->edits != NULL)
        edits_destroy(unknowns->edits);
    map_free(&unknowns->generations);
    free(unknowns);
}

/* Takes `why`. */
static void add(struct unknowns *unknowns, const struct node *cell, const char *kind,
                const char *name, char *why)
{
    struct item *item = map_get(&unknowns->items, why, sizeof *item);
    if (item->name == NULL) {
        item->name = xstrdup(name);
        item->unknown = (struct unknown){kind, item->name, map_key(item)};
    }
    struct of_cell *found = &unknowns->cells[cell->number];
    ARRAY_ADD(found->items, found->count, item);
    free(why);
}

static void add_of_cell(struct unknowns *unknowns, const struct node *cell, const char *kind,
                        const char *phrase, const char *detail)
{
    struct buf why = {0};
    buf_puts(&why, name_place(unknowns->graph->ledger, cell->record->cell_id).text);
    buf_printf(&why, " %s%.*s", phrase, (int)text_offset(detail, strlen(detail), REASON_CHARACTERS),
               detail);
    add(unknowns, cell, kind, cell->record->cell_id, buf_take(&why));
}

static void find_changed_packages(struct unknowns *unknowns, const struct node *cell)
{
    const struct record *record = cell->record;
    char **change = (char **)map_get(&unknowns->generations, record->generation_id, sizeof(char *));
    if (*change == NULL)
        *change = environment_describe_changes(unknowns->graph->ledger, record->generation_id,
                                               record->language);
    if (**change != '\0')
        add(unknowns, cell, "packages", language_names[record->language], xstrdup(*change));
}

static void find(struct unknowns *unknowns, const struct node *cell)
{
    bool has_source = false;
    for (size_t i = 0; i < cell->link_count; i++)
        if (cell->links[i].source->kind == NODE_SOURCE) {
            const char *name = node_path(cell->links[i].source);
            add(unknowns, cell, "source", name, xasprintf("%s may give other data now", name));
            has_source = true;
        }
    if (cell->kind != NODE_CELL || !cell->record->executed)
        return;
    const char *unseen = json_text(cell->names, "unseen");
    if (unseen != NULL)
        add_of_cell(unknowns, cell, "evidence", "may have taken data from ", unseen);
    if (!has_source && cell->record->capture.evidence != EVIDENCE_COMPLETE)
        add_of_cell(unknowns, cell, "evidence", "may have read more than is recorded", "");
    if (unknowns->is_strict) {
        if (edits_is_edited(unknowns->edits, cell))
            add_of_cell(unknowns, cell, "code", EDITED_PHRASE, "");
        find_changed_packages(unknowns, cell);
    }
}

const struct unknown **unknowns_list(struct unknowns *unknowns, const struct assessment *assessment)
{
    const struct unknown **list = NULL;
    size_t count = 0;
    unknowns->calls++;
    while (unknowns->cell_count < unknowns->graph->count)
        ARRAY_ADD(unknowns->cells, unknowns->cell_count, (struct of_cell){0});
    for (size_t i = 0; i < assessment->cells.count; i++) {
        struct of_cell *found = &unknowns->cells[assessment->cells.rows[i]];
        if (!found->is_found)
            find(unknowns, unknowns->graph->nodes[assessment->cells.rows[i]]);
        found->is_found = true;
        for (size_t j = 0; j < found->count; j++) {
            if (found->items[j]->listed != unknowns->calls)
                ARRAY_ADD(list, count, &found->items[j]->unknown);
            found->items[j]->listed = unknowns->calls;
        }
    }
    ARRAY_ADD(list, count, NULL);
    return list;
}
