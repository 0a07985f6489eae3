/* Measures a sandbox: a program inside it tries files and listeners made for the purpose. */
#ifndef CELLGATE_SANDBOX_SELFTEST_H
#define CELLGATE_SANDBOX_SELFTEST_H

#include "base/loop.h"
#include "process/child.h"
#include "sandbox/sandbox.h"

struct measurement {
    bool started;         /* the sandbox can run a program */
    bool network_blocked; /* the loopback listener was out of reach */
    /*
     * NULL, or sentences that say why the sandbox does not hold and what to do. They are fixed,
     * with no path in them; bubblewrap's own words are in `detail`.
     */
    char *problem;
    char *detail;
    /* {"mode", "backend", "enforced", "network", "checks": {NAME: BOOL}, "problem"} */
    char *json;
    char *description; /* for people: a line for each check, as "yes  the ledger is hidden" */
};

void measurement_free(struct measurement *measurement);

/* Measures the sandbox, whatever the `sandbox` setting says, and waits: for commands. */
void selftest_run(const struct sandbox *sandbox, struct measurement *measurement);

struct selftest;

/* `command` is what was measured, for sandbox_apply. Both are freed afterwards. */
typedef void selftest_done_fn(void *context, const struct measurement *measurement,
                              const struct strv *command);

/*
 * Measures the sandbox that `launch` would get. The test is valid until `done`; NULL means that
 * `done` was already called.
 */
struct selftest *selftest_start(struct loop *loop, const struct sandbox *sandbox,
                                const struct launch *launch, selftest_done_fn *done, void *context);
/*
 * The same, with the launch's program waiting behind the test in the very sandbox that is measured.
 * The launch is left as it is. The program never runs unless `done` calls selftest_release.
 */
struct selftest *selftest_start_ahead(struct loop *loop, const struct sandbox *sandbox,
                                      const struct launch *launch, selftest_done_fn *done,
                                      void *context);
/* Lets the program of a test that `started` run. The caller adopts the child before it returns. */
struct child *selftest_release(struct selftest *test);
/* `done` is never called. Accepts NULL. */
void selftest_abandon(struct selftest *test);

#endif
