/* Where -o writes. The file appears whole or not at all, and what it replaces can be restored. */
#ifndef CELLGATE_CLI_DESTINATION_H
#define CELLGATE_CLI_DESTINATION_H

#include <stdio.h>

#include "cli/cli.h"

struct destination {
    FILE *file;
    const struct cli *cli; /* whose ledger is open */
    const char *path;
    char *spelled; /* as the ledger does */
    int folder;
    char *name;
    char *draft; /* NULL when writing straight to a stream or a device */
};

/*
 * NULL or "-" is standard output. A confined command writes only new files inside the workspace,
 * outside .git and the ledger, and through no link. Failures are reported on stderr.
 */
bool destination_open(struct destination *destination, const struct cli *cli, const char *path);
/* Puts the file in place if `keep` is set, else drops it. True when it is in place. */
bool destination_close(struct destination *destination, bool keep);
/* Both at once, for content that is in memory. */
bool destination_write(const struct cli *cli, const char *path, const struct buf *content);

#endif
