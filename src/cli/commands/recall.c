/* cellgate recall GENERATION: the child that a kernel with cache=true starts before each cell. */
#include "cache/search.h"
#include "cli/cli.h"
#include "replay/gateway.h"

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 1, 1);
    cli.needs_no_hashes = true;
    if (status == EXIT_FINE &&
        !(cli_open_ledger(&cli) &&
          cache_serve(cli.ledger, &cli.settings, gateway_own_cell(cli.ledger),
                      cli.operands.items[0], stdout)))
        status = EXIT_NO;
    return cli_end(&cli, status);
}

const struct command command_recall = {.name = "recall", .access = NOTEBOOK_PEOPLE, .run = run};
