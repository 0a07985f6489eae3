/*
 * A kernel that a command starts for itself, and is the only client of. Unlike a replayer's, its
 * cells are traced and recorded, in a session of their own.
 */
#ifndef CELLGATE_REPLAY_SIDE_KERNEL_H
#define CELLGATE_REPLAY_SIDE_KERNEL_H

#include "base/json.h"
#include "base/loop.h"
#include "process/launch.h"

struct side_kernel;

/* The launch is of `cellgate kernel`, but for the connection file. Takes it. */
NEVER_NULL struct side_kernel *side_kernel_start(struct loop *loop, struct launch *launch);
/* Waits for it to shut down in good order. Accepts NULL. */
void side_kernel_destroy(struct side_kernel *kernel);

/*
 * Waits for the cell to end. Takes `labels`, the request's `cellgate` metadata. Returns NULL when
 * it completed, or else what went wrong.
 */
char *side_kernel_run(struct side_kernel *kernel, const char *code, size_t size, json_t *labels);
/* From a callback of the loop: interrupts the cell, and has the kernel shut down. */
void side_kernel_stop(struct side_kernel *kernel);

#endif
