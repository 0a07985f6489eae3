#include "lineage/staleness.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* What is known of one node. */
struct finding {
    size_t search; /* the latest one that reached it */
    bool is_compared;
    enum likeness likeness;
    const struct node *current; /* the latest version that a kernel made at a file's path */
};

struct staleness {
    struct graph *graph;
    struct finding *findings;
    size_t count;
    size_t search;
};

struct staleness *staleness_new(struct graph *graph)
{
    struct staleness *staleness = xcalloc(1, sizeof *staleness);
    staleness->graph = graph;
    return staleness;
}

void staleness_destroy(struct staleness *staleness)
{
    free(staleness->findings);
    free(staleness);
}

/* Valid until the graph grows. */
static struct finding *finding_of(struct staleness *staleness, const struct node *node)
{
    while (staleness->count < staleness->graph->count)
        ARRAY_ADD(staleness->findings, staleness->count, (struct finding){0});
    return &staleness->findings[node->number];
}

enum likeness staleness_compare(struct staleness *staleness, const struct node *file)
{
    struct finding *finding = finding_of(staleness, file);
    if (!finding->is_compared)
        finding->likeness = content_compare(ledger_workspace(staleness->graph->ledger),
                                            file->file.path, &file->file.version);
    finding->is_compared = true;
    return finding->likeness;
}

const char *likeness_phrase(enum likeness likeness)
{
    static const char *const phrases[] = {[CONTENT_SAME] = "is unchanged",
                                          [CONTENT_CHANGED] = "changed",
                                          [CONTENT_MISSING] = "is missing",
                                          [CONTENT_UNKNOWN] = "may have changed"};
    return phrases[likeness];
}

static const struct node *current_of(struct staleness *staleness, const struct node *file)
{
    if (finding_of(staleness, file)->current == NULL) {
        struct graph *graph = staleness->graph;
        const struct node *current =
            graph_add_file(graph, ledger_latest_made_version(graph->ledger, file->file.path));
        finding_of(staleness, file)->current = current ? current : file;
    }
    return finding_of(staleness, file)->current;
}

static bool was_reached(struct staleness *staleness, const struct node *node)
{
    return node != NULL && finding_of(staleness, node)->search == staleness->search;
}

static void reach(struct staleness *staleness, const struct node *node, struct row_list *reached)
{
    if (node != NULL && !was_reached(staleness, node)) {
        finding_of(staleness, node)->search = staleness->search;
        row_list_add(reached, (int64_t)node->number);
    }
}

static const struct node *next_behind(struct staleness *staleness, const struct node *file)
{
    if (node_maker(file) == NULL)
        return NULL;
    const struct node *current = current_of(staleness, file);
    const char *sha256 = file->file.version.sha256;
    bool is_made_again = sha256[0] != '\0' && strcmp(sha256, current->file.version.sha256) == 0;
    return node_maker(is_made_again ? current : file);
}

static bool was_removed_by_own_cell(struct staleness *staleness, const struct node *file)
{
    struct graph *graph = staleness->graph;
    char cell_id[SHORT_ID_SIZE];
    ledger_capture_cell_id(graph->ledger, ledger_latest_change(graph->ledger, file->file.path),
                           cell_id);
    return was_reached(staleness,
                       graph_find(graph, NODE_CELL, ledger_cell_by_id(graph->ledger, cell_id)));
}

static bool is_cause(struct staleness *staleness, const struct node *file)
{
    if (file->file.version.keeping == KEEPING_REPORTED)
        return false;
    enum likeness likeness = staleness_compare(staleness, file);
    if (likeness == CONTENT_SAME)
        return false;
    if (likeness == CONTENT_MISSING)
        return node_maker(file) == NULL && !was_removed_by_own_cell(staleness, file);
    const struct node *current = current_of(staleness, file);
    return current->row <= file->row || !was_reached(staleness, node_maker(current)) ||
           staleness_compare(staleness, current) != CONTENT_SAME;
}

static bool lists_path(const struct graph *graph, const struct row_list *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(graph->nodes[files->rows[i]]->file.path, path) == 0)
            return true;
    return false;
}

void staleness_causes(struct staleness *staleness, const struct node *root, struct row_list *causes)
{
    struct graph *graph = staleness->graph;
    struct row_list reached = {0};
    staleness->search++;
    reach(staleness, root->kind == NODE_FILE ? node_maker(root) : root, &reached);
    for (size_t i = 0; i < reached.count; i++) {
        const struct node *node = graph->nodes[reached.rows[i]];
        if (node->kind == NODE_FILE) {
            reach(staleness, next_behind(staleness, node), &reached);
            continue;
        }
        for (size_t j = 0; j < node->link_count; j++)
            if (node->links[j].kind != LINK_IMPORT)
                reach(staleness, node->links[j].source, &reached);
    }
    for (size_t i = 0; i < reached.count; i++) {
        const struct node *node = graph->nodes[reached.rows[i]];
        if (node->kind == NODE_FILE && is_cause(staleness, node) &&
            !lists_path(graph, causes, node->file.path))
            row_list_add(causes, (int64_t)node->number);
    }
    row_list_free(&reached);
}
