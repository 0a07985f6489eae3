#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "cli/destination.h"
#include "cli/filter.h"
#include "cli/ipynb.h"
#include "cli/print.h"
#include "ledger/read/sessions.h"

/* A notebook's own session comes first, unless it has only just been restarted. */
static int64_t default_session(struct cli *cli, struct cell_filter filter)
{
    filter.without_commands = true;
    filter.session = cli_notebook_session() ? cli_find_session(cli, "this") : 0;
    int64_t session = filter.session ? ledger_latest_session(cli->ledger, &filter) : 0;
    filter.session = 0;
    return session ? session : ledger_latest_session(cli->ledger, &filter);
}

static bool choose_cells(struct cli *cli, struct filter_options *options, struct row_list *cells)
{
    if (!filter_find_session(cli, options))
        return false;
    if (options->session == NULL)
        options->filter.session = default_session(cli, options->filter);
    ledger_select_cells(cli->ledger, &options->filter, cells);
    if (cells->count == 0 && ledger_problem(cli->ledger) == NULL)
        cli_fail("there are no cells to export; `cellgate log --all` lists what was recorded");
    return cells->count > 0;
}

static void announce(const struct cli *cli, const char *path, size_t count)
{
    if (!cli->json) {
        print_note(STYLE_PLAIN, "Wrote %zu cell%s to %s", count, count == 1 ? "" : "s", path);
        return;
    }
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "path", path);
    json_add_count_member(&line, "cells", (long long)count);
    buf_putc(&line, '}');
    print_line(&line);
}

static bool write_notebook(const struct cli *cli, const char *path, const struct row_list *cells)
{
    struct destination destination;
    if (!destination_open(&destination, cli, path))
        return false;
    bool to_file = destination.file != stdout;
    ipynb_write(destination.file, cli->ledger, cells);
    bool written = destination_close(&destination, ledger_problem(cli->ledger) == NULL);
    if (written && to_file)
        announce(cli, path, cells->count);
    return written;
}

static enum exit_status export_cells(struct cli *cli, struct filter_options *options,
                                     const char *path)
{
    struct row_list cells = {0};
    char *own_name = NULL;
    bool done = cli_open_ledger(cli) && choose_cells(cli, options, &cells);
    /* A notebook's text would be of no use as a cell's output. */
    if (done && path == NULL && cli_notebook_session() != NULL) {
        struct stored_session session;
        ledger_load_session(cli->ledger, ledger_cell_place(cli->ledger, cells.rows[0]).session,
                            &session);
        path = own_name = xasprintf("session-%.*s.ipynb",
                                    (int)strspn(session.id, "0123456789abcdef"), session.id);
        stored_session_free(&session);
    }
    done = done && write_notebook(cli, path, &cells);
    free(own_name);
    row_list_free(&cells);
    return done ? EXIT_FINE : EXIT_NO;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    struct filter_options chosen = {0};
    const char *path = NULL;
    const struct cli_option options[] = {
        {"output", 'o', .value = &path}, FILTER_OPTIONS(chosen), {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        status = filter_parse(&cli, &chosen);
    if (status == EXIT_FINE)
        status = export_cells(&cli, &chosen, path);
    return cli_end(&cli, status);
}

const struct command command_export = {
    .name = "export",
    .arguments = "[-o FILE.ipynb] [FILTER]...",
    .summary = "Write a session's cells and outputs as a notebook",
    .options = "  -o, --output FILE  instead of standard output\n" FILTER_HELP
               "\nWithout --session, it is the latest session that has a matching cell.\n",
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
