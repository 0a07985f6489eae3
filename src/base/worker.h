/* A thread for slow work, so that the loop never waits. Tasks run one at a time, in order. */
#ifndef CELLGATE_BASE_WORKER_H
#define CELLGATE_BASE_WORKER_H

#include <pthread.h>

#include "base/loop.h"

struct worker;

struct worker *worker_new(struct loop *loop);
/* Runs `work` on the thread, then `done`, which may be NULL, on the loop. */
void worker_submit(struct worker *worker, loop_fn *work, loop_fn *done, void *context);
/* True when every task submitted has had its `done` called. */
bool worker_is_idle(const struct worker *worker);
/* Waits for the tasks and calls their `done`. */
void worker_destroy(struct worker *worker);

/* Starts a thread that receives no signals. */
pthread_t thread_start(void *(*run)(void *), void *context);

#endif
