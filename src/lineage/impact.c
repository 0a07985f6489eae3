#include "lineage/impact.h"

#include <stdlib.h>

void impact_add_outputs(struct graph *graph, struct row_list *outputs)
{
    struct strv paths = {0};
    ledger_list_output_paths(graph->ledger, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const struct node *file =
            graph_add_file(graph, ledger_latest_made_version(graph->ledger, paths.items[i]));
        if (file != NULL && node_maker(file) != NULL)
            row_list_add(outputs, (int64_t)file->number);
    }
    strv_free(&paths);
}

static struct row_list *list_users(const struct graph *graph)
{
    struct row_list *users = xcalloc(graph->count + 1, sizeof *users);
    for (size_t i = 0; i < graph->count; i++)
        for (size_t j = 0; j < graph->nodes[i]->link_count; j++) {
            const struct link *link = &graph->nodes[i]->links[j];
            if (link->kind != LINK_IMPORT)
                row_list_add(&users[link->source->number], (int64_t)i);
        }
    return users;
}

const struct node **impact_trace(const struct graph *graph, const struct row_list *versions)
{
    const struct node **through =
        (const struct node **)xcalloc(graph->count + 1, sizeof(struct node *));
    struct row_list *users = list_users(graph);
    struct row_list reached = {0};
    for (size_t i = 0; i < versions->count; i++) {
        const struct node *file = graph_find(graph, NODE_FILE, versions->rows[i]);
        if (file != NULL)
            row_list_add(&reached, (int64_t)file->number);
    }
    for (size_t i = 0; i < reached.count; i++) {
        const struct node *node = graph->nodes[reached.rows[i]];
        const struct row_list *next = &users[node->number];
        for (size_t j = 0; j < next->count; j++)
            if (through[next->rows[j]] == NULL) {
                through[next->rows[j]] = node->kind == NODE_FILE ? node : through[node->number];
                row_list_add(&reached, next->rows[j]);
            }
    }
    for (size_t i = 0; i < graph->count; i++)
        row_list_free(&users[i]);
    free(users);
    row_list_free(&reached);
    return through;
}
