/* cellgate variables: what a session holds, where each came from, and whether it is safe. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "cli/cli.h"
#include "cli/table.h"
#include "lineage/drawing.h"
#include "lineage/edits.h"
#include "replay/history.h"
#include "replay/restoration.h"

struct row {
    const struct variable *variable;
    const struct node *cell;
    const json_t *entry; /* in its manifest; may be NULL */
    const char *problem; /* NULL when it is saved */
    char *stale;         /* NULL, or why it is */
};

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct row *)one)->variable->name,
                  ((const struct row *)other)->variable->name);
}

static struct row describe(struct restoration *restoration, struct edits *edits,
                           const struct variable *variable)
{
    struct supply supply =
        supplies_find(&restoration->supplies, variable->generation_id, variable->name, ROW_END);
    struct row row = {.variable = variable,
                      .cell = graph_add_cell(restoration->graph, variable->binding.cell),
                      .entry = supply.group ? manifest_entry(supply.group->manifest, variable->name)
                                            : NULL,
                      .problem = supply.group ? supply.group->problem : "no snapshot has it"};
    if (row.cell != NULL && !variable->binding.imported)
        row.stale =
            edits_explain_staleness(edits, staleness_assess(restoration->staleness, row.cell));
    row_list_free(&supply.doubtful);
    return row;
}

static void print_json(const struct row *row)
{
    json_t *object = json_pack(
        "{so ss sO? sO? ss? sb sb so sb so}", "name", json_from_text(row->variable->name),
        "language", language_names[row->variable->language], "type",
        json_object_get(row->entry, "type"), "size", json_object_get(row->entry, "size"), "cell_id",
        row->cell ? row->cell->record->cell_id : NULL, "defined", row->variable->is_alive, "saved",
        row->problem == NULL, "reason", json_from_text(row->problem), "stale", row->stale != NULL,
        "why", json_from_text(row->stale));
    struct buf line = {0};
    json_add_value(&line, object);
    print_line(&line);
    buf_free(&line);
    json_decref(object);
}

static void add_to_table(struct table *table, struct ledger *ledger, const struct row *row)
{
    const char *type = json_text(row->entry, "type");
    table_add(table, STYLE_BOLD, "%s", row->variable->name);
    table_add(table, STYLE_PLAIN, "%s", type ? type : "");
    table_add_size(table, json_count(row->entry, "size", -1));
    table_add(table, row->problem ? STYLE_WARNING : STYLE_GOOD, "%s%s",
              row->problem ? "no: " : "yes", row->problem ? row->problem : "");
    table_add(table, STYLE_WARNING, "%s", row->stale ? row->stale : "");
    table_add(table, STYLE_WARNING, "%s", row->variable->is_alive ? "" : "lost");
    table_add(table, STYLE_FAINT, "%s",
              row->cell ? name_original(ledger, row->cell->record).text : "");
}

static void print_rows(struct ledger *ledger, const struct row *rows, size_t count)
{
    struct table *table =
        table_new("Name", "Type", ">Size", "Saved", "Stale", "State", "Made by", NULL);
    bool has_lost = false;
    bool has_stale = false;
    for (size_t i = 0; i < count; i++) {
        add_to_table(table, ledger, &rows[i]);
        has_lost |= !rows[i].variable->is_alive;
        has_stale |= rows[i].variable->is_alive && rows[i].stale != NULL;
    }
    table_print(table);
    if (count == 0)
        puts("The record shows no variable in this session.");
    if (has_lost)
        print_note(STYLE_PLAIN, "In the notebook, %%cellgate recover brings back what is lost.");
    if (has_stale)
        print_note(
            STYLE_PLAIN,
            "In the notebook, %%cellgate refresh --variables runs the cells of what is stale.");
}

static enum exit_status list_variables(struct cli *cli, const char *name)
{
    int64_t session = cli_find_session(cli, name                     ? name
                                            : cli_notebook_session() ? "this"
                                                                     : "latest");
    if (session == 0)
        return EXIT_NO;
    gateway_settle(cli->ledger, session);
    struct history history;
    struct restoration restoration;
    history_read(&history, cli->ledger,
                 &(struct recovery_request){.session = session,
                                            .is_live = true,
                                            .names = &(struct strv){0},
                                            .stays_in_session = true});
    restoration_init(&restoration, cli->ledger, &cli->settings, session, true);
    restoration.graph->stops_at_files = false;
    struct edits *edits = edits_new(restoration.graph);
    struct row *rows = NULL;
    size_t count = 0;
    for (const struct variable *each = history.variables; each < history.variables + history.count;
         each++)
        if (name_is_variable(each->name) && each->binding.kind != BINDING_DELETED)
            ARRAY_ADD(rows, count, describe(&restoration, edits, each));
    if (count > 0)
        qsort(rows, count, sizeof *rows, by_name);
    for (size_t i = 0; cli->json && i < count; i++)
        print_json(&rows[i]);
    if (!cli->json)
        print_rows(cli->ledger, rows, count);
    for (size_t i = 0; i < count; i++)
        free(rows[i].stale);
    free(rows);
    edits_destroy(edits);
    restoration_free(&restoration);
    history_free(&history);
    return EXIT_FINE;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    const char *session = NULL;
    const struct cli_option options[] = {{"session", .value = &session}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        status = cli_open_ledger(&cli) ? list_variables(&cli, session) : EXIT_NO;
    return cli_end(&cli, status);
}

const struct command command_variables = {
    .name = "variables",
    .arguments = "[--session SESSION]",
    .summary = "List the variables, the cell that made each, and whether it is saved or stale",
    .options =
        "  --session SESSION  this session's, in place of the notebook's own or the latest\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
