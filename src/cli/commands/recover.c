/*
 * cellgate recover: rebuilds lost variables. Only the gateway can run cells in its kernel, so under
 * %cellgate this is run twice: to name the cells, and then, with --replayed, to tell what came of
 * it.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/strv.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "ledger/read/sessions.h"
#include "lineage/drawing.h"
#include "replay/recovery.h"

struct request {
    bool dry_run;
    bool trust;
    const char *session;
    const char *replayed;
};

static const char *const fate_names[FATE_COUNT] = {"recovered", "present", "missing", "outdated"};

static const struct node *step_of(const struct recovery *recovery, size_t position)
{
    return recovery->graph->nodes[recovery->steps.rows[position]];
}

static void ask_for_replays(const struct recovery *recovery)
{
    for (size_t i = 0; i < recovery->steps.count; i++) {
        const struct record *record = step_of(recovery, i)->record;
        struct buf line = {0};
        buf_puts(&line, "{\"replay\":{");
        json_add_text_member(&line, "cell_id", recovery_original_id(record));
        json_add_text_member(&line, "language", language_names[record->language]);
        json_add_key(&line, "code");
        json_add_string(&line, record->code, record->code_size);
        buf_puts(&line, "}}");
        print_display(&line);
        buf_free(&line);
    }
}

static void print_json(const struct recovery *recovery, bool has_run)
{
    json_t *cells = json_array();
    json_t *names = json_array();
    json_t *notices = json_array();
    for (size_t i = 0; i < recovery->steps.count; i++)
        json_array_append_new(cells,
                              json_from_text(recovery_original_id(step_of(recovery, i)->record)));
    for (size_t i = 0; i < recovery->name_count; i++) {
        const struct recovered_name *name = &recovery->names[i];
        const struct record *record = name->cell ? name->cell->record : NULL;
        json_array_append_new(
            names, json_pack("{s:o, s:s?, s:s, s:o, s:o}", "name", json_from_text(name->name),
                             "language", record ? language_names[record->language] : NULL, "state",
                             fate_names[name->fate], "cell_id",
                             json_from_text(record ? recovery_original_id(record) : NULL), "remark",
                             json_from_text(name->remark)));
    }
    for (size_t i = 0; i < recovery->notices.count; i++)
        json_array_append_new(notices, json_from_text(recovery->notices.items[i]));
    json_t *report =
        json_pack("{s:b, s:o, s:o, s:o, s:o}", "replayed", has_run, "cells", cells, "names", names,
                  "notices", notices, "failure", json_from_text(recovery->failure));
    struct buf line = {0};
    json_add_value(&line, report);
    print_line(&line);
    json_decref(report);
}

static void print_sentence(enum style style, const char *sentence)
{
    print_styled(style, "%s", sentence);
    putchar('\n');
}

static void print_plan(const struct recovery *recovery)
{
    printf("Would replay %zu cell%s%s\n", recovery->steps.count,
           recovery->steps.count == 1 ? "" : "s", recovery->steps.count ? ":" : ".");
    for (size_t i = 0; i < recovery->steps.count; i++) {
        struct buf line = {0};
        buf_puts(&line, "  ");
        drawing_add_label(&line, recovery->graph, step_of(recovery, i));
        print_line(&line);
    }
}

static void print_names(const struct recovery *recovery, bool is_plan)
{
    static const char *const words[2][FATE_COUNT] = {
        {"recovered", "already defined", "not recovered", "has an earlier value"},
        {"would be recovered", "already defined", "cannot be recovered",
         "would have an earlier value"}};
    static const enum style styles[FATE_COUNT] = {STYLE_GOOD, STYLE_PLAIN, STYLE_BAD,
                                                  STYLE_WARNING};
    struct table *table = table_new("Name", "Language", "State", "Remark", NULL);
    for (enum fate fate = 0; fate < FATE_COUNT; fate++)
        for (size_t i = 0; i < recovery->name_count; i++) {
            const struct recovered_name *name = &recovery->names[i];
            if (name->fate != fate)
                continue;
            table_add(table, STYLE_BOLD, "%s", name->name);
            table_add(table, STYLE_FAINT, "%s",
                      name->cell ? language_names[name->cell->record->language] : "");
            table_add(table, styles[fate], "%s", words[is_plan][fate]);
            table_add(table, STYLE_PLAIN, "%s", name->remark ? name->remark : "");
        }
    table_print(table);
}

static void print_report(const struct recovery *recovery, bool is_plan)
{
    if (recovery->name_count + recovery->steps.count + recovery->replayed == 0)
        puts("The record shows no lost variable, so there is nothing to recover.");
    else if (is_plan)
        print_plan(recovery);
    else
        printf("Replayed %zu cell%s.\n", recovery->replayed, recovery->replayed == 1 ? "" : "s");
    if (recovery->failure != NULL)
        print_sentence(STYLE_BAD, recovery->failure);
    for (size_t i = 0; i < recovery->notices.count; i++)
        print_sentence(STYLE_WARNING, recovery->notices.items[i]);
    print_names(recovery, is_plan);
    if (recovery->is_held_up)
        puts("If a cell that cannot replay is safe to repeat, run it yourself and recover again.");
}

static enum exit_status verdict(const struct recovery *recovery)
{
    enum exit_status status = recovery->failure ? EXIT_NO : EXIT_FINE;
    for (size_t i = 0; i < recovery->name_count; i++) {
        const struct recovered_name *name = &recovery->names[i];
        if (name->is_requested && name->fate != FATE_RECOVERED && name->fate != FATE_PRESENT)
            status = cli_fail("%s is not recovered: %s.", name->name, name->remark);
    }
    return status;
}

static enum exit_status carry_out(struct cli *cli, const struct request *request,
                                  const struct recovery *recovery)
{
    bool is_plan = request->dry_run || !print_is_rich();
    if (ledger_problem(cli->ledger) != NULL)
        return EXIT_NO;
    if (!is_plan && request->replayed == NULL && recovery->steps.count > 0) {
        char *distrust = subject_distrust(cli, request->trust);
        enum exit_status status = distrust ? cli_fail("%s", distrust) : EXIT_FINE;
        if (distrust == NULL)
            ask_for_replays(recovery);
        free(distrust);
        return status;
    }
    if (cli->json)
        print_json(recovery, !is_plan);
    else
        print_report(recovery, is_plan);
    if (!cli->json && !request->dry_run && is_plan)
        puts("This is only the plan. To carry it out, run %cellgate recover in the notebook.");
    return verdict(recovery);
}

static enum exit_status recover(struct cli *cli, const struct request *request)
{
    bool is_live = cli_notebook_session() != NULL;
    struct strv names = {0};
    for (size_t i = 0; i < cli->operands.count; i++)
        strv_split(&names, cli->operands.items[i], ',');
    const char *session = request->session ? request->session : is_live ? "this" : "latest";
    const struct recovery_request wish = {
        .session = cli_find_session(cli, session),
        .is_live = is_live,
        .names = &names,
        .first_replay = request->replayed ? strtoll(request->replayed, NULL, 10) : 0};
    enum exit_status status = EXIT_NO;
    if (wish.session != 0) {
        struct recovery recovery;
        recovery_plan(&recovery, cli->ledger, &wish);
        status = carry_out(cli, request, &recovery);
        recovery_free(&recovery);
    }
    strv_free(&names);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct request request = {0};
    const struct cli_option options[] = {{"dry-run", 'n', .flag = &request.dry_run},
                                         {"trust", .flag = &request.trust},
                                         {"session", .value = &request.session},
                                         {"replayed", .value = &request.replayed},
                                         {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, SIZE_MAX);
    if (status == EXIT_FINE && request.session != NULL && cli_notebook_session() != NULL)
        status =
            cli_usage_error(&cli, "a notebook recovers its own variables, so leave out --session");
    if (status == EXIT_FINE)
        status = cli_open_ledger(&cli) ? recover(&cli, &request) : EXIT_NO;
    return cli_end(&cli, status);
}

const struct command command_recover = {
    .name = "recover",
    .arguments = "[NAME]... [--dry-run] [--trust] [--session SESSION]",
    .summary = "In a notebook, rebuild lost variables by replaying their cells",
    .options = "  -n, --dry-run      show the plan and run nothing\n"
               "  --trust            replay from a ledger that your own kernels did not make\n"
               "  --session SESSION  in a terminal, show the plan for this session\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
