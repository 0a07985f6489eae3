/* cellgate status: the outputs whose inputs have changed since. */
#include <stdio.h>

#include "cli/subject.h"
#include "cli/table.h"
#include "lineage/impact.h"
#include "lineage/staleness.h"

enum { CAUSES_SHOWN = 3 };

struct survey {
    struct graph *graph;
    struct staleness *staleness;
    struct table *table; /* NULL for JSON */
    size_t outputs;
    size_t stale;
};

static void add_reason(struct buf *out, struct survey *survey, const struct row_list *causes)
{
    for (size_t i = 0; i < causes->count && i < CAUSES_SHOWN; i++) {
        const struct node *file = survey->graph->nodes[causes->rows[i]];
        buf_printf(out, "%s%s %s", i ? ", " : "", file->file.path,
                   likeness_phrase(staleness_compare(survey->staleness, file)));
    }
    if (causes->count > CAUSES_SHOWN)
        buf_printf(out, ", and %zu more", causes->count - CAUSES_SHOWN);
}

static void print_json(struct survey *survey, const struct node *output, const char *reason,
                       const struct row_list *causes)
{
    static const char *const changes[] = {[CONTENT_CHANGED] = "changed",
                                          [CONTENT_MISSING] = "missing",
                                          [CONTENT_UNKNOWN] = "unknown"};
    struct buf line = {0};
    buf_putc(&line, '{');
    subject_add_json(&line, output);
    json_add_text_member(&line, "why", reason);
    json_add_key(&line, "inputs");
    for (size_t i = 0; i < causes->count; i++) {
        const struct node *file = survey->graph->nodes[causes->rows[i]];
        buf_puts(&line, i ? ",{" : "[{");
        subject_add_json(&line, file);
        json_add_text_member(&line, "change", changes[staleness_compare(survey->staleness, file)]);
        buf_putc(&line, '}');
    }
    buf_puts(&line, "]}");
    print_line(&line);
}

static void examine(struct survey *survey, const struct node *output)
{
    struct row_list causes = {0};
    struct buf reason = {0};
    if (staleness_compare(survey->staleness, output) == CONTENT_MISSING)
        return;
    survey->outputs++;
    staleness_causes(survey->staleness, output, &causes);
    add_reason(&reason, survey, &causes);
    survey->stale += causes.count > 0;
    if (causes.count > 0 && survey->table == NULL) {
        print_json(survey, output, reason.data, &causes);
    } else if (causes.count > 0) {
        const char *maker = subject_maker_id(output);
        table_add(survey->table, STYLE_WARNING, "%s", output->file.path);
        table_add(survey->table, STYLE_ID, "%s", maker ? maker : "");
        table_add(survey->table, STYLE_PLAIN, "%s", reason.data);
    }
    buf_free(&reason);
    row_list_free(&causes);
}

static size_t list_stale(const struct cli *cli)
{
    struct survey survey = {.graph = graph_new(cli->ledger)};
    struct row_list outputs = {0};
    survey.staleness = staleness_new(survey.graph);
    survey.table = cli->json ? NULL : table_new("Stale", "Cell", "Why", NULL);
    impact_add_outputs(survey.graph, &outputs);
    for (size_t i = 0; i < outputs.count; i++)
        examine(&survey, survey.graph->nodes[outputs.rows[i]]);
    if (survey.table != NULL)
        table_print(survey.table);
    if (!cli->json && survey.stale == 0 && ledger_problem(cli->ledger) == NULL)
        printf("Nothing is stale: %zu output%s checked.\n", survey.outputs,
               survey.outputs == 1 ? "" : "s");
    row_list_free(&outputs);
    staleness_destroy(survey.staleness);
    graph_destroy(survey.graph);
    return survey.stale;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    bool check = false;
    const struct cli_option options[] = {{"check", .flag = &check}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE && !cli_open_ledger(&cli))
        status = cli_has_no_ledger(&cli) && !check ? EXIT_FINE : EXIT_NO;
    else if (status == EXIT_FINE && list_stale(&cli) > 0 && check)
        status = EXIT_NO;
    return cli_end(&cli, status);
}

const struct command command_status = {
    .name = "status",
    .arguments = "[--check]",
    .summary = "List the outputs whose inputs have changed",
    .options = "  --check  exit with 1 if any is stale, or if there is no ledger\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
