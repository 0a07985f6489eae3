/* cellgate recover: brings back lost variables, from snapshots and by replaying cells. */
#include <stdio.h>
#include <stdlib.h>

#include "base/strv.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "ledger/read/sessions.h"
#include "lineage/drawing.h"
#include "replay/lost.h"
#include "replay/staging.h"

struct request {
    bool dry_run;
    bool trust;
    const char *session;
    const char *before;
};

static const char *const fate_names[FATE_COUNT] = {"recovered", "present", "missing", "outdated"};

static const struct node *step_of(const struct recovery *recovery, size_t position)
{
    return recovery->graph->nodes[recovery->steps.rows[position]];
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
            names, json_pack("{s:o, s:b, s:s?, s:s, s:o, s:o}", "name", json_from_text(name->name),
                             "loaded", name->is_loaded, "language",
                             name->is_known ? language_names[name->language] : NULL, "state",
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

static void print_counts(const char *load, size_t loads, const char *replay, size_t replays)
{
    if (loads > 0)
        printf("%s %zu variable%s%s", load, loads, loads == 1 ? "" : "s", replays ? ". " : "");
    if (replays > 0 || loads == 0)
        printf("%s %zu cell%s", replay, replays, replays == 1 ? "" : "s");
}

static void print_plan(const struct recovery *recovery)
{
    print_counts("Would load", recovery->loaded, "Would replay", recovery->steps.count);
    puts(recovery->steps.count ? ":" : ".");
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
                      name->is_known ? language_names[name->language] : "");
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
    else {
        print_counts("Loaded", recovery->loaded, "Replayed", recovery->replayed);
        puts(".");
    }
    if (recovery->failure != NULL)
        print_sentence(STYLE_BAD, recovery->failure);
    for (size_t i = 0; i < recovery->notices.count; i++)
        print_sentence(STYLE_WARNING, recovery->notices.items[i]);
    print_names(recovery, is_plan);
    for (size_t i = 0; i < recovery->name_count; i++) {
        if (recovery->names[i].fate != FATE_PRESENT)
            continue;
        puts("For an earlier value, run %cellgate undo, or add --before CELL.");
        break;
    }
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

static bool is_plan(const struct cli *cli, const struct request *request)
{
    return request->dry_run || gateway_own_cell(cli->ledger) == 0;
}

static enum exit_status report(const struct cli *cli, const struct request *request,
                               const struct recovery *recovery)
{
    if (ledger_problem(cli->ledger) != NULL)
        return EXIT_NO;
    if (cli->json)
        print_json(recovery, !is_plan(cli, request));
    else
        print_report(recovery, is_plan(cli, request));
    if (!cli->json && !request->dry_run && is_plan(cli, request))
        puts("This is only the plan. To carry it out, run %cellgate recover in the notebook.");
    return verdict(recovery);
}

static bool is_trusted(const struct cli *cli, const struct request *request)
{
    char *distrust = subject_distrust(cli, request->trust);
    if (distrust != NULL)
        cli_fail("%s", distrust);
    free(distrust);
    return distrust == NULL;
}

/* What the replays did is read back from the record, with a second plan. */
static enum exit_status replay(struct cli *cli, const struct request *request,
                               struct recovery_request wish)
{
    struct recovery recovery;
    recovery_plan(&recovery, cli->ledger, &wish);
    bool runs = !is_plan(cli, request) && recovery.steps.count > 0;
    bool may_run = !runs || is_trusted(cli, request);
    if (runs && may_run) {
        char *failure = NULL;
        struct record *own = ledger_load_cell(cli->ledger, gateway_own_cell(cli->ledger));
        wish.first_replay = own ? own->index + 1 : 0;
        record_unref(own);
        for (size_t i = 0; i < recovery.steps.count && failure == NULL; i++)
            failure = gateway_replay(cli->ledger, step_of(&recovery, i)->record);
        recovery_free(&recovery);
        recovery_plan(&recovery, cli->ledger, &wish);
        replace_string(&recovery.failure, failure);
    }
    enum exit_status status = may_run ? report(cli, request, &recovery) : EXIT_NO;
    recovery_free(&recovery);
    return status;
}

static enum exit_status restore(struct cli *cli, const struct request *request, int64_t session,
                                const struct recovery_request *wish, const struct history *history)
{
    struct restoration restoration;
    struct staging staging = {.restoration = &restoration};
    restoration_init(&restoration, cli->ledger, &cli->settings, session, wish->is_live);
    lost_add_goals(&restoration, history, wish);
    restoration_plan(&restoration);
    bool runs = !is_plan(cli, request) && restoration_runs_code(&restoration);
    enum exit_status status = runs && !is_trusted(cli, request) ? EXIT_NO : EXIT_FINE;
    if (runs && status == EXIT_FINE) {
        staging_prepare(&staging);
        /* With --before it changes what is there, and so can be undone like a cell. */
        staging_keep(&staging, gateway_own_cell(cli->ledger),
                     &(struct rewind){.kind = wish->before ? REWIND_NONE : REWIND_RECOVERY});
    }
    if (status == EXIT_FINE) {
        struct recovery recovery;
        lost_report(&recovery, &restoration, history, wish);
        recovery.replayed = staging.replayed;
        recovery.failure = xstrdup(staging.failure);
        status = report(cli, request, &recovery);
        recovery.graph = NULL;
        recovery_free(&recovery);
    }
    staging_free(&staging);
    restoration_free(&restoration);
    return status;
}

static enum exit_status recover(struct cli *cli, const struct request *request,
                                const struct strv *names)
{
    bool is_live = cli_notebook_session() != NULL;
    int64_t session = cli_find_session(cli, request->session ? request->session
                                            : is_live        ? "this"
                                                             : "latest");
    struct recovery_request wish = {.session = session, .is_live = is_live, .names = names};
    if (session == 0 ||
        (request->before && (wish.before = cli_find_cell(cli, request->before)) == 0))
        return EXIT_NO;
    if (wish.before != 0)
        wish.session = ledger_cell_place(cli->ledger, wish.before).session;
    gateway_settle(cli->ledger, session);
    struct history history;
    history_read(&history, cli->ledger, &wish);
    const struct settings *settings = &cli->settings;
    bool loads =
        settings_keep_snapshots(settings) && (history.has_snapshots || settings->runner.count == 0);
    enum exit_status status = loads || wish.before ? restore(cli, request, session, &wish, &history)
                                                   : replay(cli, request, wish);
    history_free(&history);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct request request = {0};
    const struct cli_option options[] = {{"dry-run", 'n', .flag = &request.dry_run},
                                         {"trust", .flag = &request.trust},
                                         {"session", .value = &request.session},
                                         {"before", .value = &request.before},
                                         {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, SIZE_MAX);
    cli.needs_no_hashes = true;
    if (status == EXIT_FINE && request.session != NULL && cli_notebook_session() != NULL)
        status =
            cli_usage_error(&cli, "a notebook recovers its own variables, so leave out --session");
    struct strv names = {0};
    for (size_t i = 0; i < cli.operands.count; i++)
        strv_split(&names, cli.operands.items[i], ',');
    if (status == EXIT_FINE)
        status = cli_open_ledger(&cli) ? recover(&cli, &request, &names) : EXIT_NO;
    strv_free(&names);
    return cli_end(&cli, status);
}

const struct command command_recover = {
    .name = "recover",
    .arguments = "[NAME]... [--before CELL] [--dry-run] [--trust] [--session SESSION]",
    .summary = "In a notebook, bring back lost variables",
    .options = "  --before CELL      the values from just before this cell, also of names that are "
               "defined\n"
               "  -n, --dry-run      show the plan and run nothing\n"
               "  --trust            run code from a ledger that your own kernels did not make\n"
               "  --session SESSION  in a terminal, show the plan for this session\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
