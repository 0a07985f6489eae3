#include "lineage/graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "ledger/read/jobs.h"
#include "ledger/read/lookups.h"
#include "lineage/lookups.h"

/* "<Out 7>" is the value that a cell showed. Binding it would cost every such cell a row. */
#define RESULT_PREFIX "<Out "
/* "<module 3 pkg/util.py>" is the version that its cell read of a file whose path ends so. */
#define MODULE_PREFIX "<module "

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
    free((void *)node->lookup.path);
    if (node->between != NULL)
        capture_free(node->between);
    free(node->between);
    free(node->words);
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
        node->between = xcalloc(1, sizeof *node->between);
        ledger_load_lookups(ledger, node->row, &node->between->lookups);
        ledger_load_sources(ledger, node->row, node->between);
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

/* For a lookup or a server, which no row of the ledger names. */
static struct node *add_leaf(struct graph *graph, enum node_kind kind)
{
    struct node *node = xcalloc(1, sizeof *node);
    *node = (struct node){
        .kind = kind, .number = graph->count, .row = (int64_t)graph->count, .incidental = true};
    return *ARRAY_ADD(graph->nodes, graph->count, node);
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

bool name_is_of_module(const char *name)
{
    return text_starts_with(name, MODULE_PREFIX);
}

static bool names_file(const char *name, const char *path)
{
    const char *end = name_is_of_module(name) ? strchr(name + strlen(MODULE_PREFIX), ' ') : NULL;
    if (end == NULL || strlen(++end) < 2)
        return false;
    size_t size = strlen(end) - 1;
    size_t length = strlen(path);
    return length >= size && memcmp(path + length - size, end, size) == 0 &&
           (length == size || path[length - size - 1] == '/');
}

/* Returns whether the loader read that file from an earlier hand, and not from its own. */
static bool link_module(struct graph *graph, struct node *node, const struct node *loader,
                        const char *name)
{
    const struct strv *read = &loader->record->capture.read;
    bool is_input = true;
    for (size_t i = 0; i < read->count; i++) {
        if (!names_file(name, read->items[i]))
            continue;
        int64_t version = ledger_input_at(graph->ledger, loader->capture, read->items[i]);
        struct node *file = node_for(graph, NODE_FILE, version);
        is_input &= file != NULL;
        if (file != NULL)
            append_link(node, file, LINK_LOADED);
    }
    return is_input;
}

static void link_name(struct graph *graph, struct node *node, const char *name, int64_t before,
                      enum link_kind kind)
{
    const char *generation_id = node->record->generation_id;
    if (text_starts_with(name, RESULT_PREFIX)) {
        int64_t count = strtoll(name + strlen(RESULT_PREFIX), NULL, 10);
        link_cell(graph, node, ledger_cell_by_count(graph->ledger, node->row, count), kind, name);
        return;
    }
    struct binding binding = ledger_binding(graph->ledger, generation_id, name, before);
    bool is_guess = kind == LINK_CALLBACK;
    if (name_is_of_module(name)) {
        const struct node *loader = is_guess ? NULL : node_for(graph, NODE_CELL, binding.cell);
        if (loader != NULL)
            link_cell(graph, node, binding.cell,
                      link_module(graph, node, loader, name) ? LINK_IMPORT : kind, NULL);
        return;
    }
    /* An import adds to what was there, and the data in that goes on. */
    while (binding.imported && binding.kind == BINDING_MUTATED) {
        if (!is_guess)
            link_cell(graph, node, binding.cell, LINK_IMPORT, name);
        binding = ledger_binding(graph->ledger, generation_id, name, binding.cell);
    }
    bool is_empty = binding.imported || binding.kind == BINDING_DELETED;
    if (!is_guess || !is_empty)
        link_cell(graph, node, binding.cell, is_empty ? LINK_IMPORT : kind, is_guess ? NULL : name);
}

static void link_every_name(struct graph *graph, struct node *node, int64_t before,
                            enum link_kind kind)
{
    struct strv names = {0};
    ledger_list_names(graph->ledger, node->record->generation_id, &names);
    for (size_t i = 0; i < names.count; i++)
        /* A runner that reports names says which versions of modules were in use. */
        if (!text_is(names.items[i], ANY_NAME) &&
            (node->names == NULL || !name_is_of_module(names.items[i])))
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
    /* It cannot hang on those that began after it and changed what it was using. */
    struct row_list intruders = {0};
    if (state.cell != 0)
        ledger_list_intruders(graph->ledger, state.cell, node->row, &intruders);
    for (size_t at = 0; at < intruders.count; at++)
        link_cell(graph, node, intruders.rows[at], LINK_STATE, NULL);
    row_list_free(&intruders);

    bool takes_variables = node->names == NULL || json_object_get(node->names, "used") != NULL;
    int64_t last = ledger_cell_before_callback(graph->ledger, record->generation_id, record->index);
    node->follows_callback = last != 0 && takes_variables;
    if (node->follows_callback)
        link_every_name(graph, node, last + 1, LINK_CALLBACK);
}

static void link_lenders(struct graph *graph, struct node *node)
{
    struct row_list lenders = {0};
    ledger_list_lenders(graph->ledger, node->row, &lenders);
    for (size_t i = 0; i < lenders.count; i++)
        link_cell(graph, node, lenders.rows[i], LINK_NAMES, "<Dask tasks>");
    row_list_free(&lenders);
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
    const char *beside = json_text(node->names, "beside");
    if (beside != NULL)
        strv_push(doubts,
                  xasprintf("it ran beside %.*s",
                            (int)text_offset(beside, strlen(beside), REASON_CHARACTERS), beside));
    const char *unseen = json_text(node->names, "unseen");
    if (unseen != NULL)
        strv_push(doubts,
                  xasprintf("it may have taken data from %.*s",
                            (int)text_offset(unseen, strlen(unseen), REASON_CHARACTERS), unseen));
    if (text_is(capture->evidence_reason, MARKS_OPEN_REASON))
        strv_add(doubts, MARKS_OPEN_REASON);
    else if (capture->evidence != EVIDENCE_COMPLETE && capture->source_count == 0)
        strv_add(doubts, capture->evidence == EVIDENCE_NONE ? "its reads were not observed"
                                                            : "some reads may have gone unseen");
    if (capture->sent_on_socket || capture->source_count > 0)
        strv_add(doubts, "it used a socket, and what came back is not recorded");
}

/*
 * Loading a module takes no data from it, unless the cell goes on to use it. Were it otherwise,
 * one cell of imports and settings would tie every later result to the first version.
 */
static bool only_loads(const struct node *cell, const struct strv *modules, const char *path)
{
    bool loads = false;
    for (size_t i = 0; i < modules->count; i++) {
        const char *name = modules->items[i];
        if (!names_file(name, path))
            continue;
        bool may_draw = cell->record->capture.figures.count > 0;
        if (node_lists(cell, "used", name) || (may_draw && !node_lists(cell, "imported", name)))
            return false;
        loads = true;
    }
    return loads;
}

static void list_modules(const struct node *cell, struct strv *modules)
{
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(cell->names, "defined"), i, name)
        if (name_is_of_module(json_string_value(name)))
            strv_add(modules, json_string_value(name));
}

struct looking {
    struct graph *graph;
    struct node *looker;
};

static void link_lookup(void *context, const struct lookup *lookup)
{
    const struct looking *looking = context;
    struct node *leaf = add_leaf(looking->graph, NODE_LOOKUP);
    leaf->lookup = *lookup;
    leaf->lookup.path = xstrdup(lookup->path);
    leaf->looker = looking->looker;
    append_link(looking->looker, leaf, LINK_READ);
}

static void link_source(struct graph *graph, struct node *node, const struct source *source)
{
    char *key = xasprintf("%s %s", source->kind, source->name);
    int64_t *number = map_number(&graph->numbers, key);
    free(key);
    if (*number == 0) {
        *number = (int64_t)add_leaf(graph, NODE_SOURCE)->number;
        graph->nodes[*number]->source = source;
    }
    append_link(node, graph->nodes[*number], LINK_READ);
}

static void link_inputs(struct graph *graph, struct node *node)
{
    struct row_list versions = {0};
    struct strv modules = {0};
    list_modules(node, &modules);
    ledger_list_inputs(graph->ledger, node->capture, &versions);
    for (size_t i = 0; i < versions.count; i++) {
        struct node *file = node_for(graph, NODE_FILE, versions.rows[i]);
        if (file != NULL)
            append_link(node, file,
                        only_loads(node, &modules, file->file.path) ? LINK_IMPORT : LINK_READ);
    }
    row_list_free(&versions);
    strv_free(&modules);
    lookups_each_input(graph, node, link_lookup, &(struct looking){graph, node});
    const struct capture *capture = node_capture(node);
    for (size_t i = 0; i < capture->source_count; i++)
        if (capture->sources[i].received)
            link_source(graph, node, &capture->sources[i]);
}

/* A module that does something as it loads may be what wrote the file. */
static void link_writing_modules(struct graph *graph, struct node *file, const struct node *maker)
{
    struct strv modules = {0};
    list_modules(maker, &modules);
    for (size_t i = 0; i < modules.count; i++)
        if (!node_lists(maker, "imported", modules.items[i]) &&
            !node_lists(maker, "used", modules.items[i]))
            link_module(graph, file, maker, modules.items[i]);
    strv_free(&modules);
}

bool graph_is_download(const struct graph *graph, const struct stored_version *file)
{
    struct capture sources = {0};
    ledger_load_sources(graph->ledger, file->writer, &sources);
    bool may_download =
        sources.source_count > 0 || ledger_cell_used_socket(graph->ledger, file->cell);
    capture_free(&sources);
    return may_download && ledger_has_receipt(graph->ledger, file->id);
}

static void link_maker(struct graph *graph, struct node *file)
{
    struct stored_version made = {0};
    bool is_made =
        ledger_load_version(graph->ledger, ledger_made_version(graph->ledger, file->row), &made);
    file->is_download =
        is_made && graph->stops_at_downloads && file->number > 0 && graph_is_download(graph, &made);
    if (is_made && !file->is_download) {
        struct node *maker = made.cell ? node_for(graph, NODE_CELL, made.cell)
                                       : node_for(graph, NODE_BACKGROUND, made.writer);
        if (maker != NULL) {
            append_link(file, maker, LINK_WROTE);
            link_writing_modules(graph, file, maker);
        }
    }
    stored_version_free(&made);
}

static bool may_have_run(const struct record *record)
{
    return record->executed || !record_knows_if_executed(record);
}

static void expand(struct graph *graph, struct node *node)
{
    if (node->kind == NODE_FILE && !graph->stops_at_files)
        link_maker(graph, node);
    if (node->kind != NODE_CELL && node->kind != NODE_BACKGROUND)
        return;
    if (node->kind == NODE_BACKGROUND) {
        link_cell(graph, node, ledger_cell_before_capture(graph->ledger, node->row), LINK_CALLBACK,
                  NULL);
    } else if (may_have_run(node->record) && !node->record->is_command) {
        link_variables(graph, node);
        link_lenders(graph, node);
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

const char *node_path(const struct node *node)
{
    if (node->kind == NODE_SOURCE)
        return node->source->name;
    return node->kind == NODE_LOOKUP ? node->lookup.path : node->file.path;
}

const struct capture *node_capture(const struct node *node)
{
    return node->record ? &node->record->capture : node->between;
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
