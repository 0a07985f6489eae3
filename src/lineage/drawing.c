#include "lineage/drawing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/fs.h"
#include "base/text.h"
#include "lineage/summary.h"
#include "process/job.h"

enum { INPUTS_SHOWN = 12 }; /* for one cell, past which they are summed up by folder */
enum { DEPTH_LIMIT = 20, NAMES_SHOWN = 4, LABEL_CHARACTERS = 44 };

static void add_line_of(struct buf *out, const char *text)
{
    text_add_one_line(out, text, strlen(text));
}

static void add_lookup(struct buf *out, const struct lookup *lookup)
{
    add_line_of(out, *lookup->path ? lookup->path : ".");
    if (lookup->kind == LOOKUP_LISTING) {
        buf_putc(out, '/');
    } else if (lookup->kind == LOOKUP_LINK) {
        buf_puts(out, " → ");
        add_line_of(out, lookup->target);
    } else {
        buf_printf(out, " (found %s%s)", lookup->mode ? "a " : "", lookup_type_name(lookup->mode));
    }
}

void drawing_add_label(struct buf *out, const struct graph *graph, const struct node *node)
{
    if (node->kind == NODE_FILE) {
        add_line_of(out, node->file.path);
        buf_printf(out, " (%s)", name_version(graph->ledger, node->row).text);
    } else if (node->kind == NODE_BACKGROUND) {
        buf_puts(out, "code that ran between cells");
    } else if (node->kind == NODE_LOOKUP) {
        add_lookup(out, &node->lookup);
    } else if (node->kind == NODE_SOURCE) {
        add_line_of(out, node->source->name);
        buf_puts(out, " (");
        add_line_of(out, node->source->kind);
        buf_putc(out, ')');
    } else {
        buf_puts(out, name_cell(graph->ledger, node->record->cell_id).text);
        buf_puts(out, node->record->language == LANGUAGE_R ? " (R)" : "");
    }
}

/* The state that no variable names is told only when it is all that the link carries. */
static void add_names(struct buf *out, const struct link *link)
{
    size_t variables = 0;
    for (size_t i = 0; i < link->names.count; i++)
        variables += link->names.items[i][0] != '<';
    size_t count = 0;
    for (size_t i = 0; i < link->names.count; i++) {
        const char *name = link->names.items[i];
        if ((variables == 0 || name[0] != '<') && count++ < NAMES_SHOWN) {
            buf_puts(out, count > 1 ? ", " : "");
            add_line_of(out, name);
        }
    }
    if (count > NAMES_SHOWN)
        buf_printf(out, " and %zu more", count - NAMES_SHOWN);
}

void drawing_add_relation(struct buf *out, const struct link *link)
{
    static const char *const words[] = {
        [LINK_IMPORT] = "from ",     [LINK_CALLBACK] = "perhaps from ",
        [LINK_NAMES] = "from ",      [LINK_STATE] = "after ",
        [LINK_READ] = "read ",       [LINK_LOADED] = "used ",
        [LINK_WROTE] = "written by "};
    static const char *const lookups[LOOKUP_KIND_COUNT] = {"listed ", "looked for ", "looked for ",
                                                           "followed "};
    add_names(out, link);
    if (link->source->kind == NODE_LOOKUP)
        buf_puts(out, lookups[link->source->lookup.kind]);
    else if (link->source->kind == NODE_SOURCE)
        buf_puts(out, "asked ");
    else
        buf_puts(out, link->names.count ? " from " : words[link->kind]);
}

struct tree {
    struct buf *out;
    const struct graph *graph;
    bool lists_all;
    bool is_cut;
    bool *is_shown;
    struct buf margin;
    struct row_list deferred; /* nodes that lay too deep */
};

void drawing_add_remarks(struct buf *out, const struct node *node)
{
    if (node->kind == NODE_CELL && node->record->state != STATE_COMPLETED)
        buf_printf(out, "  [%s]", state_names[node->record->state]);
    for (size_t i = 0; i < node->doubts.count; i++) {
        buf_puts(out, i ? "; " : "  [uncertain: ");
        add_line_of(out, node->doubts.items[i]);
    }
    buf_puts(out, node->doubts.count ? "]" : "");
}

/* Nearly every cell has such a link to the same few, so those are listed once, below the tree. */
static bool is_to_setting(const struct link *link)
{
    return link->kind == LINK_IMPORT || (link->kind == LINK_STATE && link->names.count == 0);
}

static bool has_branches(const struct node *node)
{
    for (size_t i = 0; i < node->link_count; i++)
        if (!is_to_setting(&node->links[i]))
            return true;
    return false;
}

/* A link, which may stand for those to all the inputs of its kind in a folder. */
struct branch {
    const struct link *link;
    char *label; /* NULL unless it does */
};

/* Inputs are told as one only if they are of one kind and have one maker. */
static int64_t tag_of(const struct node *input)
{
    if (input->kind == NODE_LOOKUP)
        return -1 - (input->lookup.kind == LOOKUP_STAT ? LOOKUP_TEST : input->lookup.kind);
    return node_maker(input) ? (int64_t)node_maker(input)->number + 1 : 0;
}

static void add_inputs(const struct node *node, enum node_kind kind, size_t limit,
                       struct branch **branches, size_t *count)
{
    struct summary summary = {0};
    struct row_list links = {0};
    for (size_t i = 0; i < node->link_count; i++) {
        const struct node *input = node->links[i].source;
        if (input->kind == kind && !is_to_setting(&node->links[i])) {
            summary_add(&summary, node_path(input), tag_of(input));
            row_list_add(&links, (int64_t)i);
        }
    }
    summary_group(&summary, limit, kind == NODE_FILE ? "files" : "names");
    for (size_t i = 0; links.count > 0 && i < summary.count; i++) {
        const struct path_group *group = &summary.groups[i];
        ARRAY_ADD(*branches, *count,
                  (struct branch){&node->links[links.rows[group->first]],
                                  group->count > 1 ? xstrdup(group->label) : NULL});
    }
    row_list_free(&links);
    summary_free(&summary);
}

static struct branch *list_branches(const struct node *node, size_t limit, size_t *count)
{
    struct branch *branches = NULL;
    *count = 0;
    for (size_t i = 0; i < node->link_count; i++) {
        const struct link *link = &node->links[i];
        if (node_path(link->source) == NULL && !is_to_setting(link))
            ARRAY_ADD(branches, *count, (struct branch){link, NULL});
    }
    static const enum node_kind inputs[] = {NODE_FILE, NODE_LOOKUP, NODE_SOURCE};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        add_inputs(node, inputs[i], limit, &branches, count);
    return branches;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than DEPTH_LIMIT. */
static void add_branches(struct tree *tree, const struct node *node, int depth)
{
    size_t count = 0;
    struct branch *branches =
        list_branches(node, tree->lists_all ? SIZE_MAX : INPUTS_SHOWN, &count);
    for (size_t i = 0; i < count; i++) {
        const struct node *source = branches[i].link->source;
        bool is_last = i + 1 == count;
        buf_printf(tree->out, "%s%s", buf_text(&tree->margin), is_last ? "└─ " : "├─ ");
        drawing_add_relation(tree->out, branches[i].link);
        if (branches[i].label != NULL)
            add_line_of(tree->out, branches[i].label);
        else
            drawing_add_label(tree->out, tree->graph, source);
        tree->is_cut |= branches[i].label != NULL;
        free(branches[i].label);
        if (tree->is_shown[source->number]) {
            buf_puts(tree->out, has_branches(source) ? "  (see above)\n" : "\n");
            continue;
        }
        tree->is_shown[source->number] = true;
        if (depth == DEPTH_LIMIT && source->link_count > 0) {
            buf_puts(tree->out, "  (continued below)\n");
            row_list_add(&tree->deferred, (int64_t)source->number);
            continue;
        }
        drawing_add_remarks(tree->out, source);
        buf_putc(tree->out, '\n');
        size_t width = tree->margin.size;
        buf_puts(&tree->margin, is_last ? "   " : "│  ");
        add_branches(tree, source, depth + 1);
        buf_resize(&tree->margin, width);
    }
    free(branches);
}

/* Draws the node, and then whatever lay too deep below it. */
static void add_top(struct tree *tree, const struct node *node)
{
    tree->is_shown[node->number] = true;
    tree->deferred.count = 0;
    row_list_add(&tree->deferred, (int64_t)node->number);
    for (size_t i = 0; i < tree->deferred.count; i++) {
        const struct node *top = tree->graph->nodes[tree->deferred.rows[i]];
        buf_puts(tree->out, i ? "\n" : "");
        drawing_add_label(tree->out, tree->graph, top);
        drawing_add_remarks(tree->out, top);
        buf_putc(tree->out, '\n');
        add_branches(tree, top, 1);
    }
}

static void add_settings(struct tree *tree)
{
    const struct graph *graph = tree->graph;
    bool *is_setting = xcalloc(graph->count, sizeof(bool));
    for (size_t i = 0; i < graph->count; i++)
        for (size_t j = 0; j < graph->nodes[i]->link_count; j++) {
            const struct link *link = &graph->nodes[i]->links[j];
            is_setting[link->source->number] |= is_to_setting(link);
        }
    const char *heading = "\nAfter these imports and settings:\n";
    struct node **cells = graph_sorted(graph, NODE_CELL);
    for (struct node **cell = cells; *cell; cell++)
        if (is_setting[(*cell)->number] && !tree->is_shown[(*cell)->number]) {
            buf_puts(tree->out, heading);
            heading = "";
            add_top(tree, *cell);
        }
    free((void *)cells);
    free(is_setting);
}

bool drawing_add_tree(struct buf *out, const struct graph *graph, const struct node *root,
                      bool lists_all)
{
    struct tree tree = {.out = out,
                        .graph = graph,
                        .lists_all = lists_all,
                        .is_shown = xcalloc(graph->count, sizeof(bool))};
    add_top(&tree, root);
    add_settings(&tree);
    free(tree.is_shown);
    buf_free(&tree.margin);
    row_list_free(&tree.deferred);
    return tree.is_cut;
}

/* Graphviz reads backslashes and character entities in a quoted string. Empties `line`. */
static void add_dot_text(struct buf *out, struct buf *line)
{
    size_t size = text_offset(buf_text(line), line->size, LABEL_CHARACTERS);
    for (size_t i = 0; i < size; i++) {
        char byte = buf_text(line)[i];
        if (byte == '"' || byte == '\\')
            buf_putc(out, '\\');
        buf_putc(out, byte);
        if (byte == '&')
            buf_puts(out, "amp;");
    }
    buf_puts(out, size < line->size ? "…" : "");
    buf_free(line);
}

static void add_dot_node(struct buf *out, const struct graph *graph, const struct node *node)
{
    static const char *const classes[NODE_KIND_COUNT] = {"cell", "file", "background", "lookup",
                                                         "source"};
    static const char *const shapes[NODE_KIND_COUNT] = {"box", "note", "box", "folder", "cylinder"};
    struct buf line = {0};
    const char *fill = "#eeeeee";
    buf_printf(out, "n%zu [id=\"n%zu\" class=\"%s\" label=\"", node->number, node->number,
               classes[node->kind]);
    if (node->kind == NODE_CELL) {
        buf_puts(&line, name_title(node->record).text);
        add_dot_text(out, &line);
        buf_puts(out, "\\n");
        buf_puts(&line, name_place(graph->ledger, node->record->cell_id).text);
        buf_puts(&line, node->record->language == LANGUAGE_R ? " (R)" : "");
        fill = node->record->state == STATE_COMPLETED ? "#e3edfb" : "#fbe3e3";
    } else if (node->kind == NODE_FILE) {
        add_line_of(&line, node->file.path);
        add_dot_text(out, &line);
        buf_printf(out, "\\n%s", name_version(graph->ledger, node->row).text);
        fill = node_maker(node) ? "#fdf3d8" : "#dff3e0";
    } else {
        drawing_add_label(&line, graph, node);
        fill = node->kind == NODE_BACKGROUND ? fill : "#dff3e0";
    }
    add_dot_text(out, &line);
    buf_printf(out, "\" fillcolor=\"%s\" shape=%s style=\"filled%s%s\"];\n", fill,
               shapes[node->kind], node_path(node) ? "" : ",rounded",
               node->doubts.count ? ",dashed" : "");
}

static void add_dot_link(struct buf *out, const struct node *node, const struct link *link)
{
    struct buf line = {0};
    size_t source = link->source->number;
    const char *style = link->kind == LINK_IMPORT                                 ? "dotted"
                        : link->kind == LINK_STATE || link->kind == LINK_CALLBACK ? "dashed"
                                                                                  : "solid";
    buf_printf(out, "n%zu -> n%zu [id=\"n%zu-n%zu\" style=%s label=\" ", source, node->number,
               source, node->number, style);
    add_names(&line, link);
    add_dot_text(out, &line);
    buf_puts(out, "\"];\n");
}

void drawing_add_dot(struct buf *out, const struct graph *graph)
{
    buf_puts(out, "digraph lineage {\n"
                  "graph [bgcolor=transparent nodesep=0.25 ranksep=0.25 nslimit=20 mclimit=0.5];\n"
                  "node [fontname=Helvetica fontsize=10 color=\"#8a8f98\" fontcolor=\"#1b1f24\"];\n"
                  "edge [fontname=Helvetica fontsize=9 color=\"#8a8f98\" fontcolor=\"#7d838c\""
                  " arrowsize=0.6];\n");
    for (size_t i = 0; i < graph->count; i++)
        add_dot_node(out, graph, graph->nodes[i]);
    for (size_t i = 0; i < graph->count; i++)
        for (size_t j = 0; j < graph->nodes[i]->link_count; j++)
            add_dot_link(out, graph->nodes[i], &graph->nodes[i]->links[j]);
    buf_puts(out, "}\n");
}

bool drawing_add_svg(struct buf *out, const struct graph *graph, double seconds)
{
    char *program = fs_find_program("dot");
    if (program == NULL)
        return false;
    struct launch launch;
    struct buf dot = {0};
    struct job_result result;
    launch_init(&launch);
    strv_push(&launch.argv, program);
    strv_add(&launch.argv, "-Tsvg");
    drawing_add_dot(&dot, graph);
    job_run(&launch, &dot, seconds, &result);
    const char *svg = job_succeeded(&result) ? strstr(buf_text(&result.out), "<svg") : NULL;
    if (svg != NULL)
        buf_puts(out, svg);
    job_result_free(&result);
    buf_free(&dot);
    return svg != NULL;
}
