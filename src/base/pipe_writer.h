/* The writing end of a pipe, with a queue so that a reader who lags never blocks the loop. */
#ifndef CELLGATE_BASE_PIPE_WRITER_H
#define CELLGATE_BASE_PIPE_WRITER_H

#include "base/buf.h"
#include "base/loop.h"

struct pipe_writer {
    struct loop *loop;
    int fd;
    struct buf queue;
    size_t sent;
    bool closing;
};

/* Takes `fd`, which is non-blocking, or -1 for an pipe writer that discards. */
void pipe_writer_init(struct pipe_writer *writer, struct loop *loop, int fd);
/* Bytes for a reader that has gone are dropped. */
void pipe_writer_write(struct pipe_writer *writer, const void *bytes, size_t size);
/* Closes once the queue is written. */
void pipe_writer_end(struct pipe_writer *writer);
void pipe_writer_close(struct pipe_writer *writer);

#endif
