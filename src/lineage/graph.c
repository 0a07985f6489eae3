#include "lineage/graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* "<Out 7>" is the value that a cell showed. Binding it would cost every such cell a row. */
#define RESULT_PREFIX "<Out "

enum { KEY_SIZE = 32, REASON_CHARACTERS = 60 };

struct graph *graph_new(struct ledger *ledger)
{
    struct graph *graph = xcalloc(1, sizeof *graph);
    graph->ledger = ledger;
    return graph;
}

static void node_destroy(struct node *node)
{
    for (size_t i = 0; i < node->link_count; i++)
        strv_free(&node->links[i].names);
    free(node->links);
    stored_version_free(&node->file);
    record_unref(node->record);
    json_decref(node->names);
    strv_free(&node->doubts);
    free(node);
}

void graph_destroy(struct graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        node_destroy(graph->nodes[i]);
    free((void *)graph->nodes);
    map_free(&graph->numbers);
    free(graph);
}

static const char *key_of(enum node_kind kind, int64_t row, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%d:%lld", (int)kind, (long long)row);
    return key;
}

struct node *graph_find(const struct graph *graph, enum node_kind kind, int64_t row)
{
    char key[KEY_SIZE];
    int64_t number = map_number_or(&graph->numbers, key_of(kind, row, key), -1);
    return number < 0 ? NULL : graph->nodes[number];
}

static bool load(struct ledger *ledger, struct node *node)
{
    if (node->kind == NODE_FILE)
        return ledger_load_version(ledger, node->row, &node->file);
    if (node->kind == NODE_BACKGROUND) {
        node->capture = node->row;
        return true;
    }
    node->record = ledger_load_cell(ledger, node->row);
    if (node->record == NULL)
        return false;
    node->names = ledger_parse_names(node->record);
    node->place = ledger_cell_place(ledger, node->row);
    node->capture = ledger_capture_of_cell(ledger, node->row);
    return true;
}

/* Its own links come later, when `expand` reaches it. */
static struct node *node_for(struct graph *graph, enum node_kind kind, int64_t row)
{
    struct node *node = graph_find(graph, kind, row);
    if (node != NULL || row == 0)
        return node;
    node = xcalloc(1, sizeof *node);
    *node = (struct node){.kind = kind, .number = graph->count, .row = row, .incidental = true};
    if (!load(graph->ledger, node)) {
        node_destroy(node);
        return NULL;
    }
    ARRAY_ADD(graph->nodes, graph->count, node);
    char key[KEY_SIZE];
    *map_number(&graph->numbers, key_of(kind, row, key)) = (int64_t)node->number;
    return node;
}

static struct link *append_link(struct node *node, struct node *source, enum link_kind kind)
{
    return ARRAY_ADD(node->links, node->link_count, (struct link){.source = source, .kind = kind});
}

static void link_cell(struct graph *graph, struct node *node, int64_t cell, enum link_kind kind,
                      const char *name)
{
    struct node *source = node_for(graph, NODE_CELL, cell);
    if (source == NULL)
        return;
    struct link *link = NULL;
    for (size_t i = 0; i < node->link_count && link == NULL; i++)
        if (node->links[i].source == source)
            link = &node->links[i];
    if (link == NULL)
        link = append_link(node, source, kind);
    if (kind > link->kind)
        link->kind = kind;
    if (name != NULL && !text_starts_with(name, "<#") && !strv_contains(&link->names, name))
        strv_add(&link->names, name);
}

static void link_name(struct graph *graph, struct node *node, const char *name, int64_t before,
                      enum link_kind kind)
{
    if (text_starts_with(name, RESULT_PREFIX)) {
        int64_t count = strtoll(name + strlen(RESULT_PREFIX), NULL, 10);
        link_cell(graph, node, ledger_cell_by_count(graph->ledger, node->row, count), kind, name);
        return;
    }
    struct binding binding =
        ledger_binding(graph->ledger, node->record->generation_id, name, before);
    bool is_guess = kind == LINK_CALLBACK;
    if (is_guess && (binding.imported || binding.kind == BINDING_DELETED))
        return;
    bool is_empty = binding.imported || binding.kind == BINDING_DELETED;
    link_cell(graph, node, binding.cell, is_empty ? LINK_IMPORT : kind, is_guess ? NULL : name);
}

static void link_every_name(struct graph *graph, struct node *node, int64_t before,
                            enum link_kind kind)
{
    struct strv names = {0};
    ledger_list_names(graph->ledger, node->record->generation_id, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!text_is(names.items[i], ANY_NAME))
            link_name(graph, node, names.items[i], before, kind);
    strv_free(&names);
}

static void link_variables(struct graph *graph, struct node *node)
{
    const struct record *record = node->record;
    size_t i;
    json_t *name;
    if (node->names == NULL || node_lists(node, "used", ANY_NAME))
        link_every_name(graph, node, node->row, LINK_NAMES);
    static const char *const members[] = {"used", "mutated"};
    for (size_t member = 0; member < COUNT_OF(members); member++)
        json_array_foreach (json_object_get(node->names, members[member]), i, name)
            if (!text_is(json_string_value(name), ANY_NAME))
                link_name(graph, node, json_string_value(name), node->row, LINK_NAMES);

    /* That cell hangs on the one before it in turn. */
    struct binding state =
        ledger_binding(graph->ledger, record->generation_id, ANY_NAME, node->row);
    link_cell(graph, node, state.cell, LINK_STATE, NULL);

    bool takes_variables = node->names == NULL || json_object_get(node->names, "used") != NULL;
    int64_t last = ledger_cell_before_callback(graph->ledger, record->generation_id, record->index);
    node->follows_callback = last != 0 && takes_variables;
    if (node->follows_callback)
        link_every_name(graph, node, last + 1, LINK_CALLBACK);
}

static void list_doubts(struct node *node)
{
    const struct capture *capture = &node->record->capture;
    const char *reason = json_text(node->names, "uncertain");
    struct strv *doubts = &node->doubts;
    if (node->place.forgotten != 0)
        strv_add(doubts, "its code was forgotten");
    else if (node->names == NULL)
        strv_add(doubts, "its runner reported no variables");
    else if (reason != NULL)
        strv_push(doubts,
                  xasprintf("%.*s may have changed any variable",
                            (int)text_offset(reason, strlen(reason), REASON_CHARACTERS), reason));
    else if (node_lists(node, "used", ANY_NAME))
        strv_add(doubts, "it may have read any variable");
    if (node->follows_callback)
        strv_add(doubts, "a widget's callback ran before it");
    if (capture->evidence != EVIDENCE_COMPLETE)
        strv_add(doubts, capture->evidence == EVIDENCE_NONE ? "its reads were not observed"
                                                            : "some reads may have gone unseen");
    if (capture->sent_on_socket)
        strv_add(doubts, "it used a socket, and what came back is not recorded");
}

static void link_inputs(struct graph *graph, struct node *node)
{
    struct row_list versions = {0};
    ledger_list_inputs(graph->ledger, node->capture, &versions);
    for (size_t i = 0; i < versions.count; i++) {
        struct node *file = node_for(graph, NODE_FILE, versions.rows[i]);
        if (file != NULL)
            append_link(node, file, LINK_READ);
    }
    row_list_free(&versions);
}

static void link_maker(struct graph *graph, struct node *file)
{
    struct stored_version made = {0};
    if (ledger_load_version(graph->ledger, ledger_made_version(graph->ledger, file->row), &made)) {
        struct node *maker = made.cell ? node_for(graph, NODE_CELL, made.cell)
                                       : node_for(graph, NODE_BACKGROUND, made.writer);
        if (maker != NULL)
            append_link(file, maker, LINK_WROTE);
    }
    stored_version_free(&made);
}

static bool may_have_run(const struct record *record)
{
    return record->executed || !record_knows_if_executed(record);
}

static void expand(struct graph *graph, struct node *node)
{
    if (node->kind == NODE_FILE) {
        if (!graph->stops_at_files)
            link_maker(graph, node);
        return;
    }
    if (node->kind == NODE_BACKGROUND) {
        link_cell(graph, node, ledger_cell_before_capture(graph->ledger, node->row), LINK_CALLBACK,
                  NULL);
    } else if (may_have_run(node->record) && !node->record->is_command) {
        link_variables(graph, node);
        list_doubts(node);
    }
    link_inputs(graph, node);
}

static void mark_essential(const struct graph *graph, struct node *root)
{
    struct row_list waiting = {0};
    root->incidental = false;
    row_list_add(&waiting, (int64_t)root->number);
    while (waiting.count > 0) {
        const struct node *node = graph->nodes[waiting.rows[--waiting.count]];
        for (size_t i = 0; i < node->link_count; i++) {
            struct node *source = node->links[i].source;
            if (source->incidental && node->links[i].kind != LINK_IMPORT) {
                source->incidental = false;
                row_list_add(&waiting, (int64_t)source->number);
            }
        }
    }
    row_list_free(&waiting);
}

static struct node *add_root(struct graph *graph, enum node_kind kind, int64_t row)
{
    size_t first_new = graph->count;
    struct node *root = node_for(graph, kind, row);
    for (size_t i = first_new; i < graph->count; i++)
        expand(graph, graph->nodes[i]);
    if (root != NULL && root->incidental)
        mark_essential(graph, root);
    return root;
}

struct node *graph_add_cell(struct graph *graph, int64_t cell)
{
    return add_root(graph, NODE_CELL, cell);
}

struct node *graph_add_file(struct graph *graph, int64_t version)
{
    return add_root(graph, NODE_FILE, version);
}

static int by_row(const void *one, const void *other)
{
    int64_t first = (*(struct node *const *)one)->row;
    int64_t second = (*(struct node *const *)other)->row;
    return (first > second) - (first < second);
}

struct node **graph_sorted(const struct graph *graph, enum node_kind kind)
{
    struct node **nodes = (struct node **)xcalloc(graph->count + 1, sizeof(struct node *));
    size_t count = 0;
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i]->kind == kind)
            nodes[count++] = graph->nodes[i];
    qsort((void *)nodes, count, sizeof(struct node *), by_row);
    return nodes;
}

struct node *node_maker(const struct node *file)
{
    return file->link_count > 0 ? file->links[0].source : NULL;
}

bool node_lists(const struct node *cell, const char *member, const char *name)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(cell->names, member), i, item)
        if (text_is(json_string_value(item), name))
            return true;
    return false;
}
