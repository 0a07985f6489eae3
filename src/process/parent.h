/* Noticing that the process which started this one has ended. */
#ifndef CELLGATE_PROCESS_PARENT_H
#define CELLGATE_PROCESS_PARENT_H

#include <sys/types.h>

#include "base/loop.h"

/* Lives inside its owner, and starts as {0}. */
struct parent_watch {
    struct loop *loop; /* NULL unless it is watching */
    pid_t pid;
    int fd; /* -1 where the system has no such descriptor, and a timer serves */
    struct timer next_check;
    loop_fn *ended;
    void *context;
};

/* A client that sets JPY_PARENT_PID does not want its kernel to outlive it. */
bool parent_asks_for_watch(void);
void parent_watch_start(struct parent_watch *watch, struct loop *loop, loop_fn *ended,
                        void *context);
void parent_watch_stop(struct parent_watch *watch);

#endif
