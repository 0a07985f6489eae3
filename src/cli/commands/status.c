/* cellgate status: the outputs whose inputs have changed since. */
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "lineage/impact.h"
#include "lineage/summary.h"
#include "lineage/unknowns.h"

enum {
    CAUSES_SHOWN = 3,
    /* Causes that JSON lines may repeat, after which they refer to the line that has them. */
    REPEATS_ALLOWED = 100000
};

/* What is said of all the outputs of one cell. */
struct verdict_of_cell {
    const struct assessment *assessment;
    const struct unknown **unknowns;
    char *why;
    const struct node *first_output; /* that was printed */
};

struct finding {
    const struct node *output;
    struct verdict_of_cell *verdict;
};

struct survey {
    struct cli cli;
    bool check;
    bool strict;
    bool all;
    struct graph *graph;
    struct staleness *staleness;
    struct unknowns *unknowns;
    struct map verdicts; /* by the maker's number */
    size_t outputs;
    size_t repeats;
    struct finding *stale;
    size_t stale_count;
    struct finding *doubtful;
    size_t doubtful_count;
};

static size_t count_unknowns(const struct verdict_of_cell *verdict)
{
    size_t count = 0;
    while (verdict->unknowns[count] != NULL)
        count++;
    return count;
}

static char *explain(const struct survey *survey, const struct verdict_of_cell *verdict)
{
    const struct assessment *assessment = verdict->assessment;
    struct strv phrases = {0};
    struct buf why = {0};
    size_t unnamed = 0;
    if (survey->cli.json && assessment->cause_count > CAUSES_SHOWN)
        unnamed = assessment->cause_count - CAUSES_SHOWN;
    assessment_describe(&(struct assessment){.causes = assessment->causes,
                                             .cause_count = assessment->cause_count - unnamed},
                        CAUSES_SHOWN, &phrases);
    for (size_t i = 0; assessment->cause_count == 0 && verdict->unknowns[i] != NULL; i++)
        strv_add(&phrases, verdict->unknowns[i]->why);
    for (size_t i = 0; i < phrases.count && i < CAUSES_SHOWN; i++)
        buf_printf(&why, "%s%s", i ? ", " : "", phrases.items[i]);
    if (phrases.count + unnamed > CAUSES_SHOWN)
        buf_printf(&why, ", and %zu more", phrases.count + unnamed - CAUSES_SHOWN);
    strv_free(&phrases);
    return buf_take(&why);
}

static void examine(struct survey *survey, const struct node *output)
{
    if (staleness_compare(survey->staleness, output) == CONTENT_MISSING)
        return;
    survey->outputs++;
    char *key = xasprintf("%zu", node_maker(output)->number);
    struct verdict_of_cell *verdict = map_get(&survey->verdicts, key, sizeof *verdict);
    free(key);
    if (verdict->assessment == NULL) {
        verdict->assessment = staleness_assess(survey->staleness, output);
        verdict->unknowns = unknowns_list(survey->unknowns, verdict->assessment);
        verdict->why = explain(survey, verdict);
    }
    if (verdict->assessment->cause_count > 0)
        ARRAY_ADD(survey->stale, survey->stale_count, (struct finding){output, verdict});
    else if (verdict->unknowns[0] != NULL)
        ARRAY_ADD(survey->doubtful, survey->doubtful_count, (struct finding){output, verdict});
}

static void open_item(struct buf *out)
{
    buf_puts(out, out->data[out->size - 1] == '[' ? "{" : ",{");
}

static void add_causes_json(struct buf *out, const struct assessment *assessment, size_t count,
                            enum node_kind kind)
{
    static const char *const changes[CHANGE_COUNT] = {"changed", "missing", "unknown", "new"};
    static const char *const kinds[LOOKUP_KIND_COUNT] = {"listing", "test", "test", "link"};
    for (size_t i = 0; i < count; i++) {
        const struct cause *cause = assessment->causes[i];
        if (cause->input->kind != kind)
            continue;
        open_item(out);
        if (kind == NODE_FILE) {
            subject_add_json(out, cause->input);
        } else {
            subject_add_path(out, "path", cause->path);
            json_add_text_member(out, "kind", kinds[cause->input->lookup.kind]);
        }
        json_add_text_member(out, "change", changes[cause->change]);
        buf_putc(out, '}');
    }
}

static void add_unknowns_json(struct buf *out, const struct unknown *const *unknowns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        open_item(out);
        json_add_text_member(out, "path", NULL);
        json_add_text_member(out, "kind", unknowns[i]->kind);
        json_add_text_member(out, "name", unknowns[i]->name);
        json_add_text_member(out, "why", unknowns[i]->why);
        json_add_text_member(out, "change", "unknown");
        buf_putc(out, '}');
    }
}

static size_t at_most(size_t count, size_t limit)
{
    return count < limit ? count : limit;
}

static void print_json(struct survey *survey, const struct finding *finding)
{
    struct verdict_of_cell *verdict = finding->verdict;
    size_t causes = verdict->assessment->cause_count;
    size_t unknowns = survey->strict ? count_unknowns(verdict) : 0;
    if (verdict->first_output != NULL)
        survey->repeats += causes + unknowns;
    bool refers = verdict->first_output != NULL && survey->repeats > REPEATS_ALLOWED &&
                  causes + unknowns > CAUSES_SHOWN && !survey->all;
    size_t limit = refers ? CAUSES_SHOWN : SIZE_MAX;
    struct buf line = {0};
    buf_putc(&line, '{');
    subject_add_json(&line, finding->output);
    json_add_text_member(&line, "why", verdict->why);
    json_add_text_member(&line, "change", causes > 0 ? "changed" : "unknown");
    buf_puts(&line, ",\"inputs\":[");
    add_causes_json(&line, verdict->assessment, at_most(causes, limit), NODE_FILE);
    add_unknowns_json(&line, verdict->unknowns, at_most(unknowns, limit));
    buf_puts(&line, "],\"lookups\":[");
    add_causes_json(&line, verdict->assessment, at_most(causes, limit), NODE_LOOKUP);
    buf_putc(&line, ']');
    subject_add_path(&line, "same_as", refers ? verdict->first_output->file.path : NULL);
    buf_putc(&line, '}');
    print_line(&line);
    if (verdict->first_output == NULL)
        verdict->first_output = finding->output;
}

/* Returns whether it left anything out. */
static bool print_table(const struct survey *survey, const char *heading,
                        const struct finding *findings, size_t count)
{
    struct summary summary = {0};
    struct map reasons = {0};
    struct table *table = table_new(heading, "Cell", "Why", NULL);
    size_t limit = survey->all ? SIZE_MAX : SUBJECT_ROWS;
    for (size_t i = 0; i < count; i++) {
        int64_t *reason = map_number(&reasons, findings[i].verdict->why);
        *reason = *reason ? *reason : (int64_t)reasons.count;
        summary_add(&summary, findings[i].output->file.path, *reason);
    }
    /* With too many reasons to tell apart, the first in each folder stands for the rest. */
    bool is_mixed = reasons.count > limit;
    if (is_mixed)
        summary_free(&summary);
    for (size_t i = 0; is_mixed && i < count; i++)
        summary_add(&summary, findings[i].output->file.path, 0);
    summary_group(&summary, limit, "files");
    for (size_t i = 0; i < summary.count; i++) {
        const struct path_group *group = &summary.groups[i];
        const struct finding *first = &findings[group->first];
        const char *maker = subject_maker_id(first->output);
        table_add(table, STYLE_WARNING, "%s", group->label);
        table_add(table, STYLE_PLAIN, "%s", maker ? name_cell(survey->cli.ledger, maker).text : "");
        table_add(table, STYLE_PLAIN, "%s%s", is_mixed && group->count > 1 ? "the first: " : "",
                  first->verdict->why);
    }
    table_print(table);
    bool is_cut = summary.count < count;
    summary_free(&summary);
    map_free(&reasons);
    return is_cut;
}

static void print_words(const struct survey *survey)
{
    size_t doubtful = survey->doubtful_count;
    bool is_cut = print_table(survey, "Stale", survey->stale, survey->stale_count);
    if (survey->stale_count == 0 && doubtful == 0)
        printf("Nothing is stale: %zu output%s checked.\n", survey->outputs,
               survey->outputs == 1 ? "" : "s");
    else if (survey->stale_count == 0)
        printf("No file behind the %zu output%s has changed, but the record cannot vouch for %s:\n",
               survey->outputs, survey->outputs == 1 ? "" : "s", doubtful == 1 ? "this" : "these");
    else if (doubtful > 0)
        print_note(STYLE_PLAIN,
                   "The record cannot vouch for %s:", doubtful == 1 ? "this" : "these");
    is_cut |= print_table(survey, "Unknown", survey->doubtful, doubtful);
    if (is_cut)
        print_note(STYLE_FAINT, "%zu of %zu outputs are stale. --all lists each.",
                   survey->stale_count, survey->outputs);
    if (survey->stale_count > 0)
        print_note(STYLE_FAINT, "To make what is stale again, run %s refresh", cli_invocation());
}

/* Returns how many outputs --check is to fail for. */
static size_t list_stale(struct survey *survey)
{
    struct row_list outputs = {0};
    survey->graph = graph_new(survey->cli.ledger);
    survey->staleness = staleness_new(survey->graph);
    staleness_heed(survey->staleness, &survey->cli.settings);
    survey->unknowns = unknowns_new(survey->graph, survey->strict);
    impact_add_outputs(survey->graph, &outputs);
    for (size_t i = 0; i < outputs.count; i++)
        examine(survey, survey->graph->nodes[outputs.rows[i]]);
    size_t doubtful = survey->strict ? survey->doubtful_count : 0;
    for (size_t i = 0; survey->cli.json && i < survey->stale_count; i++)
        print_json(survey, &survey->stale[i]);
    for (size_t i = 0; survey->cli.json && i < doubtful; i++)
        print_json(survey, &survey->doubtful[i]);
    if (!survey->cli.json && ledger_problem(survey->cli.ledger) == NULL)
        print_words(survey);
    for (size_t i = 0; i < survey->verdicts.count; i++) {
        struct verdict_of_cell *verdict = map_at(&survey->verdicts, i);
        free((void *)verdict->unknowns);
        free(verdict->why);
    }
    map_free(&survey->verdicts);
    free(survey->stale);
    free(survey->doubtful);
    row_list_free(&outputs);
    unknowns_destroy(survey->unknowns);
    staleness_destroy(survey->staleness);
    graph_destroy(survey->graph);
    return survey->stale_count + doubtful;
}

static enum exit_status run(int argc, char **argv)
{
    struct survey survey = {0};
    struct cli *cli = &survey.cli;
    const struct cli_option options[] = {{"check", .flag = &survey.check},
                                         {"strict", .flag = &survey.strict},
                                         {"all", .flag = &survey.all},
                                         {0}};
    enum exit_status status = cli_begin(cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE && !cli_open_ledger(cli))
        status = cli_has_no_ledger(cli) && !survey.check ? EXIT_FINE : EXIT_NO;
    else if (status == EXIT_FINE && list_stale(&survey) > 0 && survey.check)
        status = EXIT_NO;
    return cli_end(cli, status);
}

const struct command command_status = {
    .name = "status",
    .arguments = "[--check] [--strict] [--all]",
    .summary = "List the outputs whose inputs have changed",
    .options = "  --check   exit with 1 if any is stale, or if there is no ledger\n"
               "  --strict  count those that may be: by a server, other code or other packages\n"
               "  --all     list every file, not folders\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
