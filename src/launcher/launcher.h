/*
 * The gateway's side of the `launcher` setting. One run of that command is a job. It serves both
 * languages and outlasts a runner's crash, so only its own end means queueing again.
 */
#ifndef CELLGATE_LAUNCHER_LAUNCHER_H
#define CELLGATE_LAUNCHER_LAUNCHER_H

#include "base/loop.h"
#include "config/settings.h"
#include "ledger/workspace.h"
#include "supervisor/far_runner.h"
#include "supervisor/runner_spec.h"
#include "trace/protocol.h"

struct launcher;

struct launcher_events {
    /* `problem` is NULL when runners can be started, else why the job is not to be had. */
    void (*answered)(void *context, const char *problem);
    /* Again and again while a job is long in coming, with what a person should know of that. */
    void (*waiting)(void *context, const char *sentence);
    /* The scheduler says that the job ends soon. */
    loop_fn *warned;
};

/* The arguments must outlive it. */
struct launcher *launcher_new(struct loop *loop, const struct settings *settings,
                              const struct workspace *workspace,
                              const struct launcher_events *events, void *context);
/* Its runners must have been destroyed. */
void launcher_destroy(struct launcher *launcher);
/* Ends the wait for a job, if there is one, and gives up its place. */
void launcher_give_up(struct launcher *launcher);
/* Ends the job once its saves are in. True when it is gone. */
bool launcher_wind_up(struct launcher *launcher);

/* Asks for a job unless there is one. `answered` follows, once for all who have asked. */
void launcher_prepare(struct launcher *launcher);
bool launcher_is_up(const struct launcher *launcher);

/* While it is up. The runner's events go into `area`, which is NULL where nothing is traced. */
struct far_runner *launcher_start(struct launcher *launcher, const struct runner_spec *spec,
                                  const struct launch *launch, struct trace_area *area);

#endif
