/* How to start a process. The tracer and the sandbox each amend a runner's plan. */
#ifndef CELLGATE_PROCESS_LAUNCH_H
#define CELLGATE_PROCESS_LAUNCH_H

#include "base/strv.h"

/* A runner's plan leaves the last four free, for the sandbox's self-test. */
enum { PLAN_FD_COUNT = 16 };

struct plan {
    struct strv argv;
    struct strv env; /* NAME=value */
    char *folder;    /* NULL for the current one */
    /* The child's descriptor N is fds[N], which the plan owns. Where -1: /dev/null for 0 to 2. */
    int fds[PLAN_FD_COUNT];
    bool ignore_sigint;
    /* Paths that the process needs, for a sandbox to keep in view. */
    struct strv readable;
    struct strv writable;
};

/* Starts with this process's environment. */
void plan_init(struct plan *plan);
void plan_free(struct plan *plan);

const char *plan_getenv(const struct plan *plan, const char *name);
/* A NULL value removes the variable. */
void plan_setenv(struct plan *plan, const char *name, const char *value);
/*
 * Gives the child one end of a new pipe as descriptor `number`, and returns the other end,
 * non-blocking, or -1.
 */
int plan_pipe_from_child(struct plan *plan, int number);
int plan_pipe_to_child(struct plan *plan, int number);

#endif
