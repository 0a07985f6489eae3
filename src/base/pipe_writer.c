#include "base/pipe_writer.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/fs.h"

void pipe_writer_init(struct pipe_writer *writer, struct loop *loop, int fd)
{
    *writer = (struct pipe_writer){.loop = loop, .fd = fd};
}

static void forget_queue(struct pipe_writer *writer)
{
    loop_unwatch(writer->loop, writer->fd);
    buf_free(&writer->queue);
    writer->sent = 0;
}

void pipe_writer_close(struct pipe_writer *writer)
{
    forget_queue(writer);
    fs_close(&writer->fd);
}

/* Returns how many bytes are dealt with: written, or dropped because the reader is gone. */
static size_t write_some(const struct pipe_writer *writer, const char *bytes, size_t size)
{
    ssize_t written = write(writer->fd, bytes, size);
    if (written >= 0)
        return (size_t)written;
    return errno == EAGAIN || errno == EINTR ? 0 : size;
}

static void on_writable(void *context)
{
    struct pipe_writer *writer = context;
    writer->sent +=
        write_some(writer, writer->queue.data + writer->sent, writer->queue.size - writer->sent);
    if (writer->sent < writer->queue.size)
        return;
    forget_queue(writer);
    if (writer->closing)
        pipe_writer_close(writer);
}

void pipe_writer_write(struct pipe_writer *writer, const void *bytes, size_t size)
{
    if (writer->fd < 0 || size == 0)
        return;
    size_t written = writer->queue.size == 0 ? write_some(writer, bytes, size) : 0;
    if (written == size)
        return;
    buf_add(&writer->queue, (const char *)bytes + written, size - written);
    loop_watch(writer->loop, writer->fd, POLLOUT, on_writable, writer);
}

void pipe_writer_end(struct pipe_writer *writer)
{
    writer->closing = true;
    if (writer->queue.size == 0)
        pipe_writer_close(writer);
}
