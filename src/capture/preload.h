/* Getting the tracer into a runner. */
#ifndef CELLGATE_CAPTURE_PRELOAD_H
#define CELLGATE_CAPTURE_PRELOAD_H

#include "process/launch.h"

/* The tracer by a path that LD_PRELOAD can hold, or NULL with errno. */
char *preload_library(void);
/*
 * A fresh address for a kernel's socket. A sandbox has a network of its own, where only a socket
 * with a path can be reached; any other is better off with one that no cell can delete.
 */
char *preload_address(bool needs_path);
/* Keeps what the user preloads, and replaces the tracer of a kernel that this one runs under. */
void preload_amend(struct launch *launch, const char *library, const char *address,
                   unsigned runner);

#endif
