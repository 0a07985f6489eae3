/* The files and listeners that one self-test makes, and what its probe is to try on each. */
#ifndef CELLGATE_SANDBOX_TARGETS_H
#define CELLGATE_SANDBOX_TARGETS_H

#include "sandbox/sandbox.h"

enum check {
    CHECK_WORKSPACE,
    CHECK_TEMPORARY,
    CHECK_OUTSIDE,
    CHECK_HOST_TEMPORARY,
    CHECK_LEDGER,
    CHECK_CONNECTION_FILE,
    CHECK_SETTINGS,
    CHECK_GIT,
    CHECK_KERNEL,
    CHECK_PROCESSES,
    CHECK_SOCKETS,
    CHECK_NETWORK,
    CHECK_COUNT
};

struct targets {
    char *of[CHECK_COUNT]; /* NULL where there is nothing to try */
    struct strv made;
    int listeners[2];
};

/* False when one that every self-test needs could not be made. Remove them either way. */
bool targets_make(struct targets *targets, const struct sandbox *sandbox);
void targets_remove(struct targets *targets);

#endif
