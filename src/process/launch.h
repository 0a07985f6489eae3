/* How to start a process. The tracer and the sandbox each amend a runner's launch. */
#ifndef CELLGATE_PROCESS_LAUNCH_H
#define CELLGATE_PROCESS_LAUNCH_H

#include "base/strv.h"

/* A runner's launch leaves the last four free, for the sandbox's self-test. */
enum { LAUNCH_FD_COUNT = 16 };

struct launch {
    struct strv argv;
    struct strv env; /* NAME=value */
    char *folder;    /* NULL for the current one */
    /* The child's descriptor N is fds[N], which the launch owns. Where -1: /dev/null for 0 to 2. */
    int fds[LAUNCH_FD_COUNT];
    bool ignore_sigint;
    bool ignore_warnings; /* SIGUSR1 and SIGUSR2, which a scheduler sends to all of a job */
    bool needs_notice;    /* it has something to give back, so its group is tied by SIGTERM */
    bool outlives_parent; /* it has work to finish, and ends by itself */
    /* Paths that the process needs, for a sandbox to keep in view. */
    struct strv readable;
    struct strv writable;
};

/* Starts with this process's environment. */
void launch_init(struct launch *launch);
void launch_free(struct launch *launch);

const char *launch_getenv(const struct launch *launch, const char *name);
/* A NULL value removes the variable. */
void launch_setenv(struct launch *launch, const char *name, const char *value);
/*
 * Gives the child one end of a new pipe as descriptor `number`, and returns the other end,
 * non-blocking, or -1.
 */
int launch_pipe_from_child(struct launch *launch, int number);
int launch_pipe_to_child(struct launch *launch, int number);

#endif
