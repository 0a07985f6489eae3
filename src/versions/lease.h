/*
 * Who may touch the workspace's files now: any number of cells, or one command that rewrites them,
 * or one cell of an `exclusive` kernel. A lease ends with its process.
 */
#ifndef CELLGATE_VERSIONS_LEASE_H
#define CELLGATE_VERSIONS_LEASE_H

#include "ledger/ledger.h"

enum lease_kind { LEASE_CELL, LEASE_EXCLUSIVE_CELL, LEASE_COMMAND };

enum lease_answer {
    LEASE_GRANTED,      /* also where there can be no lease, as on a disk with no locks */
    LEASE_COMMAND_RUNS, /* worth waiting for */
    LEASE_CELL_RUNS,
};

/* Starts as {.fd = -1}. */
struct lease {
    int fd;
    bool held;
};

enum lease_answer lease_try(struct lease *lease, const struct workspace *workspace,
                            enum lease_kind kind);
void lease_release(struct lease *lease);
void lease_close(struct lease *lease);

/* For a command: waits briefly. Returns NULL, or a sentence that names the cell in the way. */
char *lease_wait(struct lease *lease, struct ledger *ledger);

#endif
