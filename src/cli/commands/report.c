#include "report/report.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/destination.h"
#include "cli/filter.h"
#include "cli/print.h"

#define DEFAULT_PATH "cellgate-report.html"
enum { DEFAULT_CELLS = 5000 };

/* Asking for one cell more than is wanted tells whether any were left out. */
static bool select_latest(struct ledger *ledger, struct cell_filter filter, struct row_list *cells)
{
    size_t wanted = filter.last++;
    ledger_select_cells(ledger, &filter, cells);
    if (cells->count <= wanted)
        return false;
    memmove(cells->rows, cells->rows + 1, --cells->count * sizeof *cells->rows);
    return true;
}

static void announce(const struct cli *cli, const char *path, size_t cells)
{
    struct buf line = {0};
    if (cli->json) {
        buf_putc(&line, '{');
        json_add_text_member(&line, "path", path);
        json_add_count_member(&line, "cells", (long long)cells);
        buf_putc(&line, '}');
    } else {
        buf_printf(&line, "Wrote %zu cell%s to ", cells, cells == 1 ? "" : "s");
        text_add_one_line(&line, path, strlen(path));
    }
    print_line(&line);
    buf_free(&line);
}

static enum exit_status write_report(struct cli *cli, struct cell_filter filter, const char *path)
{
    struct row_list cells = {0};
    struct buf page = {0};
    bool cut_short = select_latest(cli->ledger, filter, &cells);
    char *problem = report_render(cli->ledger, &cells, cut_short, &page);
    enum exit_status status = EXIT_NO;
    bool was_read = ledger_problem(cli->ledger) == NULL; /* else cli_end says why */
    if (was_read && problem != NULL)
        cli_fail("%s", problem);
    else if (was_read && destination_write(cli, path, &page))
        status = EXIT_FINE;
    if (status == EXIT_FINE && !text_is(path, "-"))
        announce(cli, path, cells.count);
    free(problem);
    buf_free(&page);
    row_list_free(&cells);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    const char *path = DEFAULT_PATH;
    struct filter_options chosen = {.filter.last = DEFAULT_CELLS};
    const struct cli_option options[] = {
        {"output", 'o', .value = &path}, FILTER_OPTIONS(chosen), {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 0);
    if (status == EXIT_FINE)
        status = filter_parse(&cli, &chosen);
    if (status == EXIT_FINE && !(cli_open_ledger(&cli) && filter_find_session(&cli, &chosen)))
        status = EXIT_NO;
    if (status == EXIT_FINE)
        status = write_report(&cli, chosen.filter, path);
    return cli_end(&cli, status);
}

const struct command command_report = {
    .name = "report",
    .arguments = "[-o FILE.html] [OPTION]...",
    .summary = "Write the record as one HTML page, with search and a lineage graph",
    .options = "  -o, --output FILE  by default " DEFAULT_PATH "; - for stdout\n" FILTER_HELP,
    .access = NOTEBOOK_AGENTS_TOO,
    .run = run,
};
