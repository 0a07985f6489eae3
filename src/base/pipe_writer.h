/* The writing end of a pipe, with a queue so that a reader who lags never blocks the loop. */
#ifndef CELLGATE_BASE_PIPE_WRITER_H
#define CELLGATE_BASE_PIPE_WRITER_H

#include "base/buf.h"
#include "base/loop.h"

struct outlet {
    struct loop *loop;
    int fd;
    struct buf queue;
    size_t sent;
    bool closing;
};

/* Takes `fd`, which is non-blocking, or -1 for an outlet that discards. */
void outlet_init(struct outlet *outlet, struct loop *loop, int fd);
/* Bytes for a reader that has gone are dropped. */
void outlet_write(struct outlet *outlet, const void *bytes, size_t size);
/* Closes once the queue is written. */
void outlet_end(struct outlet *outlet);
void outlet_close(struct outlet *outlet);

#endif
