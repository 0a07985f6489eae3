/* What `versions`, `diff` and `restore` share. */
#ifndef CELLGATE_CLI_COMMANDS_VERSIONS_H
#define CELLGATE_CLI_COMMANDS_VERSIONS_H

#include "cli/cli.h"

/*
 * As cli_ledger_path, except that a name which is now a symbolic link means itself when it has the
 * later history, as after a cell put a link in a file's place.
 */
char *versions_path(const struct cli *cli, const char *argument);

#endif
