#include "ledger/read/check.h"

#include "base/json.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "ledger/read/sessions.h"
#include "versions/content.h"

struct findings {
    int64_t cells;
    struct strv problems;
    struct strv gaps; /* marked, so the record is true; they are no problem */
};

static void print_json(const struct cli *cli, const struct findings *findings)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_flag_member(&line, "ok", findings->problems.count == 0);
    json_add_text_member(&line, "ledger", cli->workspace.ledger);
    json_add_count_member(&line, "cells", findings->cells);
    json_add_strings_member(&line, "problems", &findings->problems);
    json_add_strings_member(&line, "gaps", &findings->gaps);
    buf_putc(&line, '}');
    print_line(&line);
}

static void print_findings(const struct cli *cli, const struct findings *findings)
{
    size_t count = findings->problems.count;
    for (size_t i = 0; i < findings->gaps.count; i++)
        print_note(STYLE_WARNING, "%s", findings->gaps.items[i]);
    for (size_t i = 0; i < count; i++)
        print_note(STYLE_BAD, "%s", findings->problems.items[i]);
    if (count > 0)
        print_note(STYLE_BOLD, "%zu problem%s in %s", count, count == 1 ? "" : "s",
                   cli->workspace.ledger);
    else
        print_note(STYLE_GOOD, "ok: the ledger %s is sound, with %lld cell%s",
                   cli->workspace.ledger, (long long)findings->cells,
                   findings->cells == 1 ? "" : "s");
}

static enum exit_status check(struct cli *cli)
{
    if (!cli_open_ledger(cli) && !cli->json)
        return EXIT_NO;
    struct findings findings = {0};
    findings.cells = ledger_check(cli->ledger, &findings.problems);
    content_verify(cli->ledger, &findings.problems);
    ledger_describe_gaps(cli->ledger, 0, 0, &findings.gaps);
    if (ledger_problem(cli->ledger) != NULL)
        strv_add(&findings.problems, ledger_problem(cli->ledger));
    cli->problem_told = true;
    (cli->json ? print_json : print_findings)(cli, &findings);
    enum exit_status status = findings.problems.count == 0 ? EXIT_FINE : EXIT_NO;
    strv_free(&findings.problems);
    strv_free(&findings.gaps);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 0, 0);
    return cli_end(&cli, status == EXIT_FINE ? check(&cli) : status);
}

const struct command command_check = {
    .name = "check",
    .arguments = "[--json]",
    .summary = "Check the database, the record's invariants and the stored files",
    .options = "  --json  one object: ok, ledger, cells, problems, gaps\n"
               "\nIt repairs nothing, and exits with 1 if there is a problem.\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
