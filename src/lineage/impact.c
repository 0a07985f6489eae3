#include "lineage/impact.h"

#include <stdlib.h>

#include "base/fs.h"
#include "base/text.h"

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

void impact_find_lookups(const struct graph *graph, const char *path, struct row_list *starts)
{
    /* An output lies in many a listing, and is no input for that. */
    bool is_output = ledger_latest_made_version(graph->ledger, path) != 0;
    char *parent = fs_parent(path);
    for (size_t i = 0; i < graph->count; i++) {
        const struct lookup *lookup = &graph->nodes[i]->lookup;
        if (graph->nodes[i]->kind == NODE_LOOKUP &&
            (*path == '\0' || fs_path_within(path, lookup->path) != NULL ||
             (lookup->kind == LOOKUP_TEST && lookup->mode == 0 &&
              fs_path_within(lookup->path, path) != NULL) ||
             (lookup->kind == LOOKUP_LISTING && !is_output && text_is(lookup->path, parent))))
            row_list_add(starts, (int64_t)i);
    }
    free(parent);
}

void impact_find_sources(const struct graph *graph, const char *name, struct row_list *starts)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i]->kind == NODE_SOURCE &&
            text_starts_with(node_path(graph->nodes[i]), name))
            row_list_add(starts, (int64_t)i);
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

const struct node **impact_trace(const struct graph *graph, const struct row_list *starts)
{
    const struct node **through =
        (const struct node **)xcalloc(graph->count + 1, sizeof(struct node *));
    struct row_list *users = list_users(graph);
    struct row_list reached = {0};
    for (size_t i = 0; i < starts->count; i++)
        row_list_add(&reached, starts->rows[i]);
    for (size_t i = 0; i < reached.count; i++) {
        const struct node *node = graph->nodes[reached.rows[i]];
        const struct row_list *next = &users[node->number];
        for (size_t j = 0; j < next->count; j++)
            if (through[next->rows[j]] == NULL) {
                through[next->rows[j]] = node_path(node) ? node : through[node->number];
                row_list_add(&reached, next->rows[j]);
            }
    }
    for (size_t i = 0; i < graph->count; i++)
        row_list_free(&users[i]);
    free(users);
    row_list_free(&reached);
    return through;
}
