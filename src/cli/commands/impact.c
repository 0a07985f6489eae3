/* cellgate impact: everything made from a file. */
#include "lineage/impact.h"

#include <stdlib.h>

#include "cli/subject.h"
#include "cli/table.h"
#include "lineage/drawing.h"
#include "lineage/staleness.h"

struct listing {
    struct graph *graph;
    struct staleness *staleness;
    struct table *table; /* NULL for JSON */
    size_t count;
};

static const char *state_of(struct listing *listing, const struct node *node)
{
    if (node->kind == NODE_FILE && staleness_compare(listing->staleness, node) == CONTENT_MISSING)
        return "deleted";
    struct row_list causes = {0};
    staleness_causes(listing->staleness, node, &causes);
    const char *state = causes.count ? "stale" : "fresh";
    row_list_free(&causes);
    return state;
}

static void print_json(const char *path, const struct node *node, const struct node *through,
                       const char *state)
{
    struct buf line = {0};
    json_t *source = json_from_path(through->file.path);
    buf_putc(&line, '{');
    if (node->kind == NODE_FILE) {
        subject_add_json(&line, node);
    } else {
        json_add_text_member(&line, "path", path);
        json_add_text_member(&line, "cell_id", node->record->cell_id);
    }
    json_add_value_member(&line, "from", source);
    json_add_text_member(&line, "state", state);
    buf_putc(&line, '}');
    print_line(&line);
    json_decref(source);
}

/* `node` is a file, or the cell that showed the figure at `path`. */
static void list(struct listing *listing, const char *path, const struct node *node,
                 const struct node *through)
{
    const char *state = state_of(listing, node);
    listing->count++;
    if (listing->table == NULL) {
        print_json(path, node, through, state);
        return;
    }
    struct buf maker = {0};
    drawing_add_label(&maker, listing->graph, node->kind == NODE_FILE ? node_maker(node) : node);
    table_add(listing->table, STYLE_BOLD, "%s", path);
    table_add(listing->table, state[0] == 'f' ? STYLE_GOOD : STYLE_WARNING, "%s", state);
    table_add(listing->table, STYLE_PLAIN, "%s", through->file.path);
    table_add(listing->table, STYLE_PLAIN, "%s", buf_text(&maker));
    buf_free(&maker);
}

static void add_figure_cells(struct graph *graph, struct row_list *roots)
{
    struct row_list cells = {0};
    ledger_list_figure_cells(graph->ledger, NULL, &cells);
    for (size_t i = 0; i < cells.count; i++) {
        const struct node *cell = graph_add_cell(graph, cells.rows[i]);
        if (cell != NULL)
            row_list_add(roots, (int64_t)cell->number);
    }
    row_list_free(&cells);
}

static void list_made_from(struct listing *listing, const struct row_list *versions, bool figures)
{
    struct graph *graph = listing->graph;
    struct row_list roots = {0};
    impact_add_outputs(graph, &roots);
    if (figures)
        add_figure_cells(graph, &roots);
    const struct node **through = impact_trace(graph, versions);
    for (size_t i = 0; i < roots.count; i++) {
        const struct node *node = graph->nodes[roots.rows[i]];
        const struct node *source = through[node->number];
        if (source != NULL && node->kind == NODE_FILE)
            list(listing, node->file.path, node, source);
        for (size_t j = 0; source && node->record && j < node->record->capture.figures.count; j++)
            list(listing, node->record->capture.figures.items[j], node, source);
    }
    free((void *)through);
    row_list_free(&roots);
}

static enum exit_status show_impact(struct cli *cli, const char *path, bool figures)
{
    struct row_list versions = {0};
    ledger_list_versions(cli->ledger, path, &versions);
    ledger_list_versions_below(cli->ledger, path, &versions);
    if (versions.count == 0)
        return cli_fail("No recorded cell has read or written %s.", path);
    struct listing listing = {.graph = graph_new(cli->ledger)};
    listing.staleness = staleness_new(listing.graph);
    listing.table = cli->json ? NULL : table_new("Made", "State", "From", "By", NULL);
    list_made_from(&listing, &versions, figures);
    if (listing.table != NULL)
        table_print(listing.table);
    if (listing.count == 0 && !cli->json) {
        print_styled(STYLE_PLAIN, "The record shows no file made from %s.",
                     *path ? path : "the workspace");
        putchar('\n');
    }
    staleness_destroy(listing.staleness);
    graph_destroy(listing.graph);
    row_list_free(&versions);
    return EXIT_FINE;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    bool figures = false;
    const struct cli_option options[] = {{"figures", .flag = &figures}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 1, 1);
    if (status == EXIT_FINE) {
        char *path = cli_ledger_path(&cli, cli.operands.items[0]);
        status = cli_open_ledger(&cli) ? show_impact(&cli, path, figures) : EXIT_NO;
        free(path);
    }
    return cli_end(&cli, status);
}

const struct command command_impact = {
    .name = "impact",
    .arguments = "PATH [--figures]",
    .summary = "List everything that was made from a file or a folder",
    .options = "  --figures  list the figures that cells showed, too\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
