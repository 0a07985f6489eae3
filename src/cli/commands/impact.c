/* cellgate impact: everything made from a file. */
#include "lineage/impact.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "lineage/drawing.h"
#include "lineage/staleness.h"
#include "lineage/summary.h"

enum output_state { OUTPUT_FRESH, OUTPUT_STALE, OUTPUT_DELETED, OUTPUT_STATE_COUNT };
static const char *const output_states[OUTPUT_STATE_COUNT] = {"fresh", "stale", "deleted"};

struct made {
    const char *path;
    const struct node *node; /* a file, or the cell that showed the figure at `path` */
    const struct node *through;
    enum output_state state;
};

struct listing {
    struct cli cli;
    bool figures;
    bool all;
    struct graph *graph;
    struct staleness *staleness;
    struct made *made;
    size_t count;
};

static void list(struct listing *listing, const char *path, const struct node *node,
                 const struct node *through)
{
    enum output_state state = OUTPUT_DELETED;
    if (node->kind != NODE_FILE || staleness_compare(listing->staleness, node) != CONTENT_MISSING)
        state =
            staleness_assess(listing->staleness, node)->cause_count ? OUTPUT_STALE : OUTPUT_FRESH;
    ARRAY_ADD(listing->made, listing->count, (struct made){path, node, through, state});
}

static void print_json(const struct made *made)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    if (made->node->kind == NODE_FILE) {
        subject_add_json(&line, made->node);
    } else {
        json_add_text_member(&line, "path", made->path);
        json_add_text_member(&line, "cell_id", made->node->record->cell_id);
    }
    subject_add_path(&line, "from", node_path(made->through));
    json_add_text_member(&line, "state", output_states[made->state]);
    buf_putc(&line, '}');
    print_line(&line);
}

static void print_table(const struct listing *listing)
{
    struct summary summary = {0};
    struct table *table = table_new("Made", "State", "From", "By", NULL);
    for (size_t i = 0; i < listing->count; i++)
        summary_add(&summary, listing->made[i].path, listing->made[i].state);
    summary_group(&summary, listing->all ? SIZE_MAX : SUBJECT_ROWS, "files");
    for (size_t i = 0; i < summary.count; i++) {
        const struct made *made = &listing->made[summary.groups[i].first];
        const char *from = node_path(made->through);
        struct buf maker = {0};
        drawing_add_label(&maker, listing->graph,
                          made->node->kind == NODE_FILE ? node_maker(made->node) : made->node);
        table_add(table, STYLE_BOLD, "%s", summary.groups[i].label);
        table_add(table, made->state == OUTPUT_FRESH ? STYLE_GOOD : STYLE_WARNING, "%s",
                  output_states[made->state]);
        table_add(table, STYLE_PLAIN, "%s", *from ? from : ".");
        table_add(table, STYLE_PLAIN, "%s", buf_text(&maker));
        buf_free(&maker);
    }
    table_print(table);
    if (summary.count < listing->count)
        print_note(STYLE_FAINT, "%zu files; a folder's row tells of its first. --all lists each.",
                   listing->count);
    summary_free(&summary);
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

/* The argument's own last name, which for a link is not where the ledger's spelling leads. */
static char *unfollowed_path(const struct cli *cli, const char *argument)
{
    const char *slash = strrchr(argument, '/');
    char *above = slash ? xmemdup(argument, (size_t)(slash - argument) + 1) : xstrdup(".");
    char *folder = cli_ledger_path(cli, above);
    char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", slash ? slash + 1 : argument);
    free(folder);
    free(above);
    return path;
}

/* Returns whether the ledger knows the path at all. */
static bool find_starts(const struct listing *listing, const char *path, struct row_list *starts)
{
    const struct graph *graph = listing->graph;
    const char *argument = listing->cli.operands.items[0];
    struct row_list rows = {0};
    ledger_list_versions(graph->ledger, path, &rows);
    ledger_list_versions_below(graph->ledger, path, &rows);
    for (size_t i = 0; i < rows.count; i++) {
        const struct node *file = graph_find(graph, NODE_FILE, rows.rows[i]);
        if (file != NULL)
            row_list_add(starts, (int64_t)file->number);
    }
    char *unfollowed = unfollowed_path(&listing->cli, argument);
    impact_find_lookups(graph, path, starts);
    if (strcmp(unfollowed, path) != 0)
        impact_find_lookups(graph, unfollowed, starts);
    if (strchr(argument, ':') != NULL)
        impact_find_sources(graph, argument, starts);
    bool is_known = rows.count > 0 || starts->count > 0;
    free(unfollowed);
    row_list_free(&rows);
    return is_known;
}

static bool list_made_from(struct listing *listing, const char *path)
{
    struct graph *graph = listing->graph;
    struct row_list roots = {0};
    struct row_list starts = {0};
    impact_add_outputs(graph, &roots);
    if (listing->figures)
        add_figure_cells(graph, &roots);
    bool is_known = find_starts(listing, path, &starts);
    const struct node **through = impact_trace(graph, &starts);
    for (size_t i = 0; i < roots.count; i++) {
        const struct node *node = graph->nodes[roots.rows[i]];
        const struct node *source = through[node->number];
        if (source != NULL && node->kind == NODE_FILE)
            list(listing, node->file.path, node, source);
        for (size_t j = 0; source && node->record && j < node->record->capture.figures.count; j++)
            list(listing, node->record->capture.figures.items[j], node, source);
    }
    free((void *)through);
    row_list_free(&starts);
    row_list_free(&roots);
    return is_known;
}

static enum exit_status show_impact(struct listing *listing, const char *path)
{
    enum exit_status status = EXIT_FINE;
    listing->graph = graph_new(listing->cli.ledger);
    listing->staleness = staleness_new(listing->graph);
    staleness_heed(listing->staleness, &listing->cli.settings);
    if (!list_made_from(listing, path))
        status = cli_fail("No recorded cell has read or written %s; " LIST_FILES_HINT ".", path);
    else if (listing->count == 0 && !listing->cli.json)
        print_note(STYLE_PLAIN, "The record shows no file made from %s.",
                   *path ? path : "the workspace");
    else if (!listing->cli.json)
        print_table(listing);
    for (size_t i = 0; listing->cli.json && i < listing->count; i++)
        print_json(&listing->made[i]);
    free(listing->made);
    staleness_destroy(listing->staleness);
    graph_destroy(listing->graph);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct listing listing = {0};
    struct cli *cli = &listing.cli;
    const struct cli_option options[] = {
        {"figures", .flag = &listing.figures}, {"all", .flag = &listing.all}, {0}};
    enum exit_status status = cli_begin(cli, argc, argv, options, 1, 1);
    if (status == EXIT_FINE) {
        char *path = cli_ledger_path(cli, cli->operands.items[0]);
        status = cli_open_ledger(cli) ? show_impact(&listing, path) : EXIT_NO;
        free(path);
    }
    return cli_end(cli, status);
}

const struct command command_impact = {
    .name = "impact",
    .arguments = "PATH [--figures] [--all]",
    .summary = "List everything that was made from a file or a folder",
    .options = "  --figures  list the figures that cells showed, too\n"
               "  --all      list every file, not folders\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
