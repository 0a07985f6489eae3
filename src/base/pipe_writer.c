#include "base/pipe_writer.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/fs.h"

void outlet_init(struct outlet *outlet, struct loop *loop, int fd)
{
    *outlet = (struct outlet){.loop = loop, .fd = fd};
}

static void forget_queue(struct outlet *outlet)
{
    loop_unwatch(outlet->loop, outlet->fd);
    buf_free(&outlet->queue);
    outlet->sent = 0;
}

void outlet_close(struct outlet *outlet)
{
    forget_queue(outlet);
    fs_close(&outlet->fd);
}

/* Returns how many bytes are dealt with: written, or dropped because the reader is gone. */
static size_t write_some(const struct outlet *outlet, const char *bytes, size_t size)
{
    ssize_t written = write(outlet->fd, bytes, size);
    if (written >= 0)
        return (size_t)written;
    return errno == EAGAIN || errno == EINTR ? 0 : size;
}

static void on_writable(void *context)
{
    struct outlet *outlet = context;
    outlet->sent +=
        write_some(outlet, outlet->queue.data + outlet->sent, outlet->queue.size - outlet->sent);
    if (outlet->sent < outlet->queue.size)
        return;
    forget_queue(outlet);
    if (outlet->closing)
        outlet_close(outlet);
}

void outlet_write(struct outlet *outlet, const void *bytes, size_t size)
{
    if (outlet->fd < 0 || size == 0)
        return;
    size_t written = outlet->queue.size == 0 ? write_some(outlet, bytes, size) : 0;
    if (written == size)
        return;
    buf_add(&outlet->queue, (const char *)bytes + written, size - written);
    loop_watch(outlet->loop, outlet->fd, POLLOUT, on_writable, outlet);
}

void outlet_end(struct outlet *outlet)
{
    outlet->closing = true;
    if (outlet->queue.size == 0)
        outlet_close(outlet);
}
