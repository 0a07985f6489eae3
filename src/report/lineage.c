/* The lineage section: the results, the graph behind them as data for the script, and its drawing.
 */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "lineage/drawing.h"
#include "report/html.h"
#include "report/page.h"

enum { RESULT_LIMIT = 1000, TREES_LIMIT = 100 << 10 };

/* Layout time grows steeply with a tangled graph, so each further try draws less of it. */
static const struct {
    size_t nodes;
    double seconds;
} tries[] = {{1200, 4}, {250, 4}, {60, 20}};

static int compare_rows(const void *one, const void *other)
{
    int64_t first = *(const int64_t *)one;
    int64_t second = *(const int64_t *)other;
    return (first > second) - (first < second);
}

static bool is_reported(const struct page *page, int64_t cell)
{
    const struct row_list *cells = page->rows;
    return cells->count > 0 && bsearch(&cell, cells->rows, cells->count, sizeof cell, compare_rows);
}

static void add_result(struct row_list *results, const struct node *node)
{
    if (node != NULL)
        row_list_add(results, (int64_t)node->number);
}

/* Adds the files that the report's cells wrote last, newest first. Returns how many did not fit. */
static size_t find_files(const struct page *page, struct graph *graph, struct row_list *results)
{
    struct strv paths = {0};
    struct stored_version file = {0};
    size_t left_out = 0;
    ledger_list_output_paths(page->ledger, &paths);
    for (size_t i = paths.count; i-- > 0;) {
        int64_t version = ledger_latest_made_version(page->ledger, paths.items[i]);
        if (!ledger_load_version(page->ledger, version, &file) ||
            (file.cell != 0 && !is_reported(page, file.cell)))
            continue;
        if (results->count < RESULT_LIMIT)
            add_result(results, graph_add_file(graph, version));
        else
            left_out++;
    }
    stored_version_free(&file);
    strv_free(&paths);
    return left_out;
}

/* The same for the cells that showed a figure. */
static size_t find_figures(const struct page *page, struct graph *graph, struct row_list *results)
{
    size_t left_out = 0;
    for (size_t i = page->rows->count; i-- > 0;) {
        if (page->records[i]->capture.figures.count == 0)
            continue;
        if (results->count < RESULT_LIMIT)
            add_result(results, graph_add_cell(graph, page->rows->rows[i]));
        else
            left_out++;
    }
    return left_out;
}

static void add_figure_name(struct buf *out, const struct graph *graph, const struct node *cell)
{
    buf_puts(out, "<i>figure of ");
    html_add_text(out, name_place(graph->ledger, cell->record->cell_id).text);
    buf_puts(out, "</i>");
}

static void add_buttons(struct buf *out, const struct graph *graph, const struct row_list *results)
{
    buf_puts(out, "<ul id=\"files\">");
    for (size_t i = 0; i < results->count; i++) {
        const struct node *node = graph->nodes[results->rows[i]];
        buf_printf(out, "<li><button value=\"%zu\" aria-pressed=\"false\">", node->number);
        if (node->kind == NODE_FILE)
            html_add_path(out, node->file.path);
        else
            add_figure_name(out, graph, node);
        buf_puts(out, "</button>");
    }
    buf_puts(out, "</ul>");
}

/* Draws the first nodes, which are the newest results and what lies nearest behind them. */
static void draw_part(struct buf *out, const struct graph *graph, size_t count, double seconds)
{
    struct node *nodes = xcalloc(count, sizeof *nodes);
    struct graph part = *graph;
    part.count = count;
    part.nodes = xcalloc(count, sizeof(struct node *));
    for (size_t i = 0; i < count; i++) {
        const struct node *whole = graph->nodes[i];
        part.nodes[i] = memcpy(&nodes[i], whole, sizeof *whole);
        nodes[i].links = xcalloc(whole->link_count + 1, sizeof(struct link));
        nodes[i].link_count = 0;
        for (size_t j = 0; j < whole->link_count; j++)
            if (whole->links[j].source->number < count)
                nodes[i].links[nodes[i].link_count++] = whole->links[j];
    }
    drawing_add_svg(out, &part, seconds);
    for (size_t i = 0; i < count; i++)
        free(nodes[i].links);
    free(part.nodes);
    free(nodes);
}

/* Returns how many nodes were drawn. */
static size_t add_drawing(struct buf *out, const struct graph *graph)
{
    struct buf svg = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tries) && svg.size == 0; i++) {
        if (i + 1 < COUNT_OF(tries) && graph->count <= tries[i + 1].nodes)
            continue;
        count = graph->count < tries[i].nodes ? graph->count : tries[i].nodes;
        draw_part(&svg, graph, count, tries[i].seconds);
    }
    if (svg.size == 0)
        return 0;
    buf_printf(out,
               "<div id=\"drawing\">%s</div><div id=\"zoom\" hidden>"
               "<button id=\"zoom-out\" aria-label=\"Zoom out\">−</button>"
               "<button id=\"zoom-in\" aria-label=\"Zoom in\">+</button>"
               "<button id=\"zoom-fit\">Fit</button></div>",
               buf_text(&svg));
    buf_free(&svg);
    return count;
}

static void add_trees(struct buf *out, const struct graph *graph, const struct row_list *results)
{
    struct buf trees = {0};
    for (size_t i = 0; i < results->count && trees.size < TREES_LIMIT; i++) {
        drawing_add_tree(&trees, graph, graph->nodes[results->rows[i]], false);
        buf_putc(&trees, '\n');
    }
    html_add_element(out, "pre", "trees", buf_text(&trees));
    buf_free(&trees);
}

static json_t *describe_link(const struct link *link)
{
    struct buf relation = {0};
    drawing_add_relation(&relation, link);
    json_t *source =
        json_pack("{sIsosb}", "node", (json_int_t)link->source->number, "relation",
                  json_from_text(buf_text(&relation)), "import", link->kind == LINK_IMPORT);
    buf_free(&relation);
    return source;
}

static json_t *describe_node(const struct graph *graph, const struct node *node)
{
    struct buf label = {0};
    struct buf note = {0};
    json_t *sources = json_array();
    drawing_add_label(&label, graph, node);
    drawing_add_remarks(&note, node);
    for (size_t i = 0; i < node->link_count; i++)
        json_array_append_new(sources, describe_link(&node->links[i]));
    json_t *described =
        json_pack("{sosososo}", "label", json_from_text(buf_text(&label)), "note",
                  json_from_text(buf_text(&note)), "sources", sources, "cell",
                  json_from_text(node->kind == NODE_CELL ? node->record->cell_id : NULL));
    buf_free(&label);
    buf_free(&note);
    return described;
}

static void add_data(struct buf *out, const struct graph *graph)
{
    json_t *nodes = json_array();
    struct buf text = {0};
    for (size_t i = 0; i < graph->count; i++)
        json_array_append_new(nodes, describe_node(graph, graph->nodes[i]));
    json_add_value(&text, nodes);
    buf_puts(out, "<script type=\"application/json\" id=\"graph\">");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '<') /* or a title could close the element */
            buf_puts(out, "\\u003c");
        else
            buf_putc(out, text.data[i]);
    }
    buf_puts(out, "</script>");
    buf_free(&text);
    json_decref(nodes);
}

static void add_explorer(struct buf *out, const struct graph *graph, const struct row_list *results)
{
    buf_puts(out, "<div class=\"explorer\">");
    add_buttons(out, graph, results);
    buf_puts(out, "<div class=\"views\">");
    size_t drawn = add_drawing(out, graph);
    buf_puts(out, "<div id=\"tree\">");
    if (drawn > 0)
        html_add_note(out, "Click a file to light up what made it.");
    else
        add_trees(out, graph, results);
    buf_puts(out, "</div></div></div>");
    if (drawn == 0)
        html_add_note(out, "There is no drawing: Graphviz was not installed, or did not finish.");
    else if (drawn < graph->count)
        html_add_note(out,
                      "The drawing holds %zu of %zu cells and files, those behind the newest "
                      "results. Each file's tree is whole.",
                      drawn, graph->count);
    add_data(out, graph);
}

void page_add_lineage(struct page *page)
{
    struct graph *graph = graph_new(page->ledger);
    struct row_list results = {0};
    size_t left_out = find_files(page, graph, &results);
    left_out += find_figures(page, graph, &results);
    buf_puts(page->out, "<section id=\"lineage\"><h2>Lineage</h2>\n");
    if (results.count > 0)
        add_explorer(page->out, graph, &results);
    else
        html_add_note(page->out, "No file or figure is recorded as a result of these cells.");
    if (left_out > 0)
        html_add_note(page->out, "%zu older results are not listed; ask cellgate why.", left_out);
    buf_puts(page->out, "</section>\n");
    row_list_free(&results);
    graph_destroy(graph);
}
