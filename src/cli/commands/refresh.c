/* cellgate refresh: runs again what is stale, and no more. */
#include "replay/refresh.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "ledger/read/sessions.h"
#include "lineage/drawing.h"
#include "lineage/summary.h"
#include "replay/gateway.h"

struct request {
    struct refresh_options options;
    struct strv paths;
    const char *python; /* as it was typed */
    bool variables;
    bool dry_run;
    bool trust;
};

static const char *const result_names[RESULT_COUNT] = {"planned", "refreshed", "unchanged",
                                                       "skipped", "failed"};

static void add_verdict_json(struct buf *out, const struct verdict *verdict)
{
    const struct target *target = verdict->target;
    const struct node *node = verdict->node ? verdict->node : target->node;
    buf_putc(out, '{');
    if (node->kind == NODE_FILE) {
        subject_add_json(out, node);
    } else {
        json_add_text_member(out, "name", target->name);
        json_add_text_member(out, "language", language_names[target->language]);
        json_add_text_member(out, "cell_id", node->record->cell_id);
    }
    json_add_text_member(out, "state", result_names[verdict->result]);
    json_add_text_member(out, "why", target->why);
    json_add_text_member(out, "problem", verdict->problem);
    buf_putc(out, '}');
}

/* The member `place`, as plot.ipynb:7. Programs get the index, which no other cell there has. */
static void add_session_and_index(struct buf *out, struct ledger *ledger, const struct node *cell)
{
    struct stored_session session = {0};
    if (ledger_load_session(ledger, cell->place.session, &session) && session.notebook) {
        const char *slash = strrchr(session.notebook, '/');
        text_add_path(out, slash ? slash + 1 : session.notebook);
    } else {
        buf_printf(out, "%.8s", cell->record->session_id);
    }
    buf_printf(out, ":%lld", (long long)cell->record->index);
    stored_session_free(&session);
}

static void add_deed_json(struct buf *out, const struct refresh_plan *plan, const struct deed *deed)
{
    struct buf place = {0};
    add_session_and_index(&place, plan->ledger, deed->cell);
    buf_putc(out, '{');
    json_add_text_member(out, "cell_id", recovery_original_id(deed->cell->record));
    json_add_text_member(out, "place", buf_text(&place));
    json_add_text_member(out, "title", deed->cell->record->title);
    json_add_strings_member(out, "loaded", &deed->loaded);
    json_add_text_member(out, "new_cell_id", deed->new_cell_id[0] ? deed->new_cell_id : NULL);
    buf_putc(out, '}');
    buf_free(&place);
}

static void print_json(const struct request *request, const struct refresh_plan *plan,
                       const struct refresh *refresh)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_flag_member(&line, "dry_run", request->dry_run);
    json_add_flag_member(&line, "interrupted", refresh->is_interrupted);
    json_add_key(&line, request->variables ? "variables" : "outputs");
    buf_putc(&line, '[');
    for (size_t i = 0; i < refresh->verdict_count; i++) {
        buf_puts(&line, i ? "," : "");
        add_verdict_json(&line, &refresh->verdicts[i]);
    }
    buf_puts(&line, "],\"cells\":[");
    for (size_t i = 0; i < refresh->deed_count; i++) {
        buf_puts(&line, i ? "," : "");
        add_deed_json(&line, plan, &refresh->deeds[i]);
    }
    buf_putc(&line, ']');
    json_add_strings_member(&line, "notices", &plan->notices);
    buf_putc(&line, '}');
    print_line(&line);
    buf_free(&line);
}

static void print_cells(const struct request *request, const struct refresh_plan *plan,
                        const struct refresh *rehearsal)
{
    size_t count = rehearsal->deed_count;
    if (count > 0)
        printf("%s %zu cell%s:\n", request->dry_run ? "Would run" : "To run,", count,
               count == 1 ? "" : "s");
    for (const struct deed *deed = rehearsal->deeds; deed < rehearsal->deeds + count; deed++) {
        struct buf line = {0};
        buf_puts(&line, "  ");
        drawing_add_label(&line, plan->graph, deed->cell);
        for (size_t i = 0; i < deed->loaded.count; i++) {
            buf_puts(&line, i ? ", " : "  (loads ");
            text_add_one_line(&line, deed->loaded.items[i], strlen(deed->loaded.items[i]));
        }
        buf_puts(&line, deed->loaded.count ? ")" : "");
        print_line(&line);
        buf_free(&line);
    }
}

static const char *remark_of(const struct verdict *verdict)
{
    return verdict->problem ? verdict->problem : verdict->target->why;
}

static void print_verdicts(const struct request *request, const struct refresh *refresh)
{
    static const char *const words[RESULT_COUNT] = {"would be refreshed", "refreshed",
                                                    "came out the same", "skipped", "failed"};
    static const enum style styles[RESULT_COUNT] = {STYLE_PLAIN, STYLE_GOOD, STYLE_GOOD,
                                                    STYLE_WARNING, STYLE_BAD};
    struct table *table =
        table_new(request->variables ? "Variable" : "Output", "State", "Why", NULL);
    struct summary summary = {0};
    struct map remarks = {0};
    for (const struct verdict *each = refresh->verdicts;
         each < refresh->verdicts + refresh->verdict_count; each++) {
        int64_t *remark = map_number(&remarks, remark_of(each));
        *remark = *remark ? *remark : (int64_t)remarks.count;
        summary_add(&summary, each->target->name, *remark * RESULT_COUNT + each->result);
    }
    summary_group(&summary, request->variables ? SIZE_MAX : SUBJECT_ROWS, "files");
    for (size_t i = 0; i < summary.count; i++) {
        const struct verdict *first = &refresh->verdicts[summary.groups[i].first];
        table_add(table, STYLE_BOLD, "%s", summary.groups[i].label);
        table_add(table, styles[first->result], "%s", words[first->result]);
        table_add(table, STYLE_PLAIN, "%s", remark_of(first));
    }
    table_print(table);
    summary_free(&summary);
    map_free(&remarks);
}

static enum exit_status report(const struct cli *cli, const struct request *request,
                               const struct refresh_plan *plan, const struct refresh *refresh)
{
    enum exit_status status = refresh->is_interrupted ? EXIT_NO : EXIT_FINE;
    for (size_t i = 0; i < refresh->verdict_count; i++)
        status = refresh->verdicts[i].problem ? EXIT_NO : status;
    if (cli->json) {
        print_json(request, plan, refresh);
        return status;
    }
    if (refresh->verdict_count == 0)
        puts("Nothing is stale, so there is nothing to refresh.");
    print_verdicts(request, refresh);
    for (size_t i = 0; i < plan->notices.count; i++)
        print_note(STYLE_WARNING, "%s", plan->notices.items[i]);
    return status;
}

static void tell_of_old_code(struct refresh_plan *plan, const struct refresh *rehearsal)
{
    for (size_t i = 0; i < rehearsal->deed_count && !plan->options->takes_new_code; i++) {
        const struct node *edited =
            edits_find(plan->edits, staleness_assess(plan->staleness, rehearsal->deeds[i].cell));
        if (edited == NULL)
            continue;
        struct buf text = {0};
        buf_puts(&text, name_cell(plan->ledger, edited->record->cell_id).text);
        buf_puts(&text, " " EDITED_PHRASE ". This goes by the old code; --strict takes the new.");
        strv_push(&plan->notices, buf_take(&text));
        return;
    }
}

static enum exit_status refresh_targets(struct cli *cli, const struct request *request)
{
    struct refresh_plan plan;
    struct refresh rehearsal = {0};
    struct refresh refresh = {0};
    refresh_plan_make(&plan, cli->ledger, &request->options);
    refresh_rehearse(&rehearsal, &plan);
    tell_of_old_code(&plan, &rehearsal);
    bool is_any_planned = false;
    for (size_t i = 0; i < rehearsal.verdict_count; i++)
        is_any_planned |= rehearsal.verdicts[i].result == RESULT_PLANNED;
    bool runs = !request->dry_run && is_any_planned;
    char *distrust = runs ? subject_distrust(cli, request->trust) : NULL;
    enum exit_status status = EXIT_NO;
    if (distrust != NULL) {
        cli_fail("%s", distrust);
    } else if (ledger_problem(cli->ledger) == NULL) {
        if (!cli->json && is_any_planned)
            print_cells(request, &plan, &rehearsal);
        if (runs)
            refresh_perform(&refresh, &plan, &rehearsal);
        status = report(cli, request, &plan, runs ? &refresh : &rehearsal);
    }
    free(distrust);
    refresh_free(&refresh);
    refresh_free(&rehearsal);
    refresh_plan_free(&plan);
    return status;
}

static bool choose_paths(struct cli *cli, struct request *request)
{
    struct strv outputs = {0};
    bool is_known = true;
    ledger_list_output_paths(cli->ledger, &outputs);
    for (size_t i = 0; i < cli->operands.count && is_known; i++) {
        char *path = cli_ledger_path(cli, cli->operands.items[i]);
        if (text_is(path, "."))
            *path = '\0';
        is_known = *path == '\0';
        for (size_t j = 0; j < outputs.count && !is_known; j++)
            is_known = fs_path_within(path, outputs.items[j]) != NULL;
        if (!is_known)
            cli_fail("no cell wrote %s or anything below it; `cellgate status` lists what is stale",
                     cli->operands.items[i]);
        strv_push(&request->paths, path);
    }
    strv_free(&outputs);
    return is_known;
}

static bool choose_session(struct cli *cli, struct refresh_options *options)
{
    options->session = cli_find_session(cli, cli_notebook_session() ? "this" : "latest");
    options->own_cell = gateway_own_cell(cli->ledger);
    options->takes_new_code = true;
    return options->session != 0;
}

static enum exit_status check(struct cli *cli, const struct request *request)
{
    if (request->variables && (cli->operands.count > 0 || request->python != NULL))
        return cli_usage_error(cli, "--variables takes no PATH and no --python");
    if (cli_is_confined() && (request->options.force || request->python != NULL))
        return cli_fail("--force and --python are not for this kernel's cells; leave them out, or "
                        "have a person run `cellgate refresh` in a terminal");
    if (request->python != NULL && request->options.python == NULL)
        return cli_fail(
            "--python %s is not a program. Give the path of a Python, such as .venv/bin/python.",
            request->python);
    if (!cli_open_ledger(cli))
        return EXIT_NO;
    if (request->variables && !request->dry_run && gateway_own_cell(cli->ledger) == 0)
        return cli_fail("variables live in a kernel, so run %%cellgate refresh --variables in the "
                        "notebook; --dry-run shows the plan here");
    return EXIT_FINE;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct request request = {.options = {.settings = &cli.settings,
                                          .paths = &request.paths,
                                          .is_confined = cli_is_confined(),
                                          .is_guarded = cli_is_guarded}};
    const struct cli_option options[] = {{"dry-run", 'n', .flag = &request.dry_run},
                                         {"variables", .flag = &request.variables},
                                         {"strict", .flag = &request.options.takes_new_code},
                                         {"resend", .flag = &request.options.resends},
                                         {"force", .flag = &request.options.force},
                                         {"python", .value = &request.python},
                                         {"trust", .flag = &request.trust},
                                         {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, SIZE_MAX);
    char *python = request.python ? fs_find_program(request.python) : NULL;
    request.options.python = python;
    request.options.progress = cli.json ? print_progress_aside : print_progress;
    if (status == EXIT_FINE)
        status = check(&cli, &request);
    if (status == EXIT_FINE && !(request.variables ? choose_session(&cli, &request.options)
                                                   : choose_paths(&cli, &request)))
        status = EXIT_NO;
    if (status == EXIT_FINE && gateway_own_cell(cli.ledger) != 0)
        gateway_settle(cli.ledger, cli_find_session(&cli, "this"));
    if (status == EXIT_FINE)
        status = refresh_targets(&cli, &request);
    strv_free(&request.paths);
    free(python);
    return cli_end(&cli, status);
}

const struct command command_refresh = {
    .name = "refresh",
    .arguments = "[PATH]... [--variables] [--dry-run] [--strict] [--resend] [--force]",
    .summary = "Bring stale outputs up to date, by running only the cells that must",
    .options = "  --variables    in a notebook, refresh its stale variables instead\n"
               "  -n, --dry-run  show the plan and run nothing\n"
               "  --strict       also what was made by a cell that has since been edited\n"
               "  --resend       also run cells that sent something to a server\n"
               "  --force        also overwrite what was edited by hand or could not be put back\n"
               "  --python PATH  use this interpreter, not the recorded one\n"
               "  --trust        run code from a ledger that your own kernels did not make\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
