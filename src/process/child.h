/* A child process in a session and process group of its own, which cannot outlive this process. */
#ifndef CELLGATE_PROCESS_CHILD_H
#define CELLGATE_PROCESS_CHILD_H

#include <sys/resource.h>
#include <sys/types.h>

#include "base/loop.h"
#include "process/launch.h"

struct child;

/* Called once the child has ended and the rest of its group was killed. `status` is wait's. */
typedef void child_ended_fn(void *context, int status, const struct rusage *usage);

/*
 * NULL with errno when there is no such program, or no process for it. Nothing here waits, so any
 * later failure shows as an end with a child_start_error. The launch keeps its descriptors.
 */
struct child *child_start(struct loop *loop, const struct launch *launch, child_ended_fn *ended,
                          void *context);
/* As far as is allowed. Children still get the limit that this process was given. */
void child_raise_own_descriptor_limit(void);
/* Gives the child another owner. */
void child_adopt(struct child *child, child_ended_fn *ended, void *context);
pid_t child_pid(const struct child *child);
/* Once it has ended: 0, or the errno with which it failed to start its program. */
int child_start_error(const struct child *child);
/* To the whole group. Does nothing after the end, so a reused id is never hit. */
void child_signal(const struct child *child, int number);
/* Kills what still runs, without calling `ended`. Accepts NULL. */
void child_destroy(struct child *child);
/* The same without the killing, for one whose launch has `outlives_parent`. */
void child_let_go(struct child *child);
/* Reaps the children that have no struct child: those let go, and those that a runner made ours. */
void child_reap_strays(void);

#endif
