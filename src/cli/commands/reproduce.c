/* cellgate reproduce: runs the cells behind a file again and compares the result. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "cli/print.h"
#include "cli/subject.h"
#include "lineage/staleness.h"
#include "replay/reproduction.h"

enum { PACKAGES_SHOWN = 20, CAUSES_SHOWN = 3 };

/* With a graph of its own, since the reproduction's stops at downloads. */
static void list_changed_inputs(const struct cli *cli, int64_t version, struct strv *phrases)
{
    struct graph *graph = graph_new(cli->ledger);
    struct staleness *staleness = staleness_new(graph);
    staleness_heed(staleness, &cli->settings);
    const struct node *file = graph_add_file(graph, version);
    if (file != NULL)
        assessment_describe(staleness_assess(staleness, file), CAUSES_SHOWN, phrases);
    staleness_destroy(staleness);
    graph_destroy(graph);
}

static void print_staleness(const struct cli *cli, const struct strv *changes)
{
    if (changes->count == 0)
        return;
    print_styled(STYLE_WARNING, "That is from the old inputs, as they were recorded. Since then");
    for (size_t i = 0; i < changes->count; i++)
        print_styled(STYLE_WARNING, "%s %s", i ? "," : "", changes->items[i]);
    print_styled(STYLE_WARNING, ". To make it from today's, run %s refresh %s", cli_invocation(),
                 cli->operands.items[0]);
    putchar('\n');
}

static void print_json(const struct node *target, const struct reproduction *result, bool confined,
                       const struct strv *changes)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    subject_add_json(&line, target);
    json_add_flag_member(&line, "identical", result->identical);
    json_add_flag_member(&line, "equivalent", result->equivalent);
    json_add_strings_member(&line, "ignored", &result->ignored);
    json_add_text_member(&line, "reproduced_sha256", result->sha256[0] ? result->sha256 : NULL);
    json_add_count_member(&line, "cells_run", (long long)result->cells_run);
    json_add_flag_member(&line, "confined", confined);
    json_add_text_member(&line, "refused", result->refusal);
    json_add_strings_member(&line, "missing", &result->missing);
    json_add_strings_member(&line, "differences", &result->differences);
    json_add_strings_member(&line, "servers", &result->servers);
    json_add_strings_member(&line, "stale", changes);
    json_add_strings_member(&line, "kept", &result->kept);
    json_add_value_member(&line, "packages", result->packages);
    json_add_text_member(&line, "scratch", result->scratch);
    buf_putc(&line, '}');
    print_line(&line);
}

static void print_sentences(const char *opening, const struct strv *sentences)
{
    for (size_t i = 0; i < sentences->count; i++) {
        print_styled(STYLE_PLAIN, "  %s%s", opening, sentences->items[i]);
        putchar('\n');
    }
}

static void print_packages(const json_t *packages)
{
    for (size_t i = 0; i < json_array_size(packages) && i < PACKAGES_SHOWN; i++) {
        const json_t *package = json_array_get(packages, i);
        const char *recorded = json_text(package, "recorded");
        const char *now = json_text(package, "now");
        print_styled(STYLE_PLAIN, "  %s was %s and is now %s", json_text(package, "name"),
                     recorded ? recorded : "absent", now ? now : "absent");
        putchar('\n');
    }
    if (json_array_size(packages) > PACKAGES_SHOWN)
        printf("  and %zu more packages differ; --json lists them\n",
               json_array_size(packages) - PACKAGES_SHOWN);
}

static void print_verdict(const struct node *target, const struct reproduction *result)
{
    const char *path = target->file.path;
    if (result->identical && result->is_kept_copy)
        print_styled(STYLE_WARNING, "%s is the kept copy of a download, and was not fetched again.",
                     path);
    else if (result->identical)
        print_styled(STYLE_GOOD, "%s is identical (sha256 %.12s), from %zu cell%s.", path,
                     result->sha256, result->cells_run, result->cells_run == 1 ? "" : "s");
    else if (result->equivalent)
        print_styled(STYLE_GOOD, "%s is equivalent, though not identical, from %zu cell%s.", path,
                     result->cells_run, result->cells_run == 1 ? "" : "s");
    else if (result->sha256[0] != '\0')
        print_styled(STYLE_BAD, "%s is not identical.", path);
    else
        print_styled(STYLE_BAD, "%s could not be reproduced.", path);
    putchar('\n');
    print_sentences("missing: ", &result->missing);
    print_sentences("", &result->differences);
    if (!result->equivalent)
        print_packages(result->packages);
    if (result->scratch != NULL) {
        print_styled(STYLE_PLAIN, "The scratch workspace is %s.", result->scratch);
        putchar('\n');
    }
}

struct request {
    struct reproduction_options options;
    const char *version;
    const char *python; /* as it was typed */
    bool trust;
    bool takes_equivalent;
};

static enum exit_status reproduce(struct cli *cli, const struct request *request)
{
    struct graph *graph = graph_new(cli->ledger);
    graph->stops_at_downloads = true;
    char *path = cli_ledger_path(cli, cli->operands.items[0]);
    const struct node *target = subject_find(cli, graph, path, request->version);
    if (target != NULL && chdir(cli->workspace.root) != 0) {
        cli_fail("%s cannot be entered: %s. `cellgate doctor` checks the workspace.",
                 cli->workspace.root, strerror(errno));
        target = NULL;
    }
    struct reproduction result = {0};
    if (target != NULL && ledger_problem(cli->ledger) == NULL) {
        result.refusal = subject_distrust(cli, request->trust);
        if (result.refusal == NULL)
            reproduction_run(&result, graph, target, &request->options);
        else
            result.packages = json_array();
        if (result.refusal != NULL)
            cli_fail("%s is not reproduced. %s", path, result.refusal);
        struct strv changes = {0};
        if (result.refusal == NULL)
            list_changed_inputs(cli, target->row, &changes);
        if (cli->json)
            print_json(target, &result, !request->options.unconfined, &changes);
        else if (result.refusal == NULL)
            print_verdict(target, &result);
        if (!cli->json && result.sha256[0] != '\0')
            print_staleness(cli, &changes);
        strv_free(&changes);
    }
    bool passes = request->takes_equivalent ? result.equivalent : result.identical;
    enum exit_status status = passes ? EXIT_FINE : EXIT_NO;
    reproduction_free(&result);
    free(path);
    graph_destroy(graph);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct request request = {.options = {.settings = &cli.settings}};
    const struct cli_option options[] = {{"version", .value = &request.version},
                                         {"python", .value = &request.python},
                                         {"equivalent", .flag = &request.takes_equivalent},
                                         {"keep", .flag = &request.options.keep},
                                         {"unconfined", .flag = &request.options.unconfined},
                                         {"trust", .flag = &request.trust},
                                         {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 1, 1);
    char *python = request.python ? fs_find_program(request.python) : NULL;
    request.options.python = python;
    request.options.progress = cli.json ? print_progress_aside : print_progress;
    if (status == EXIT_FINE && request.python != NULL && python == NULL)
        status = cli_fail(
            "--python %s is not a program. Give the path of a Python, such as .venv/bin/python.",
            request.python);
    if (status == EXIT_FINE)
        status = cli_open_ledger(&cli) ? reproduce(&cli, &request) : EXIT_NO;
    free(python);
    return cli_end(&cli, status);
}

const struct command command_reproduce = {
    .name = "reproduce",
    .arguments =
        "PATH [--version V] [--python PATH] [--equivalent] [--keep] [--unconfined] [--trust]",
    .summary = "Run the cells behind a file again, in a sandbox, and compare",
    .options = "  --version V    reproduce this version, not the latest that a cell wrote\n"
               "  --python PATH  use this interpreter, not the recorded one\n"
               "  --equivalent   exit with 0 also when only times and generated ids differ\n"
               "  --keep         leave the scratch workspace in place\n"
               "  --unconfined   run a person's cells with no sandbox, `never` cells too\n"
               "  --trust        run code from a ledger that your own kernels did not make\n",
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
