#include "capture/trace_reader.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/ids.h"
#include "store/platform.h"

/* After this long, the writer of an unfinished event is taken to have been killed. */
#define STALL_SECONDS 2.0

enum { STAMP_SIZE = sizeof(uint64_t), RELEASE_EVERY = TRACE_RING_SIZE / 4 };

struct feed {
    struct loop *loop;
    int listener;
    char *address;
    int memory;
    struct trace_area *area;
    int32_t first_flag;
    uint64_t tail; /* the area's is only a copy, since anyone can write that */
    double stalled_since;
    bool lost;
};

static void hand_over(const struct feed *feed, int socket)
{
    struct trace_handover handover;
    trace_handover_init(&handover);
    struct cmsghdr *control = (struct cmsghdr *)handover.control;
    *control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &feed->memory, sizeof feed->memory);
    sendmsg(socket, &handover.message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void on_caller(void *context)
{
    const struct feed *feed = context;
    int socket = accept4(feed->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0 && platform_peer_is_this_user(socket))
        hand_over(feed, socket);
    fs_close(&socket);
}

static bool listen_at(struct feed *feed, const char *name)
{
    struct sockaddr_un address;
    socklen_t size = trace_socket_address(name, &address);
    feed->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (feed->listener < 0 || bind(feed->listener, (struct sockaddr *)&address, size) != 0)
        return false;
    feed->address = xstrdup(name);
    return listen(feed->listener, SOMAXCONN) == 0;
}

static bool make_area(struct feed *feed)
{
    feed->memory = platform_sealed_memory(sizeof *feed->area);
    void *area = feed->memory < 0 ? MAP_FAILED
                                  : mmap(NULL, sizeof *feed->area, PROT_READ | PROT_WRITE,
                                         MAP_SHARED, feed->memory, 0);
    feed->area = area == MAP_FAILED ? NULL : area;
    return feed->area != NULL;
}

/* All kernels lock the same file, each in a place of its own. */
static int32_t choose_first_flag(void)
{
    char id[SHORT_ID_SIZE];
    id_short('f', id);
    return (int32_t)(strtoull(id + strlen("f-"), NULL, 16) % (INT32_MAX / BLIND_END)) * BLIND_END;
}

struct feed *feed_new(struct loop *loop, const char *address)
{
    struct feed *feed = xmalloc(sizeof *feed);
    *feed = (struct feed){
        .loop = loop, .listener = -1, .memory = -1, .first_flag = choose_first_flag()};
    if (!make_area(feed) || !listen_at(feed, address)) {
        int cause = errno;
        feed_destroy(feed);
        errno = cause;
        return NULL;
    }
    loop_watch(loop, feed->listener, POLLIN, on_caller, feed);
    return feed;
}

void feed_publish(struct feed *feed, const char *workspace, const char *library)
{
    feed->area->format = TRACE_FORMAT;
    snprintf(feed->area->workspace, sizeof feed->area->workspace, "%s", workspace);
    snprintf(feed->area->library, sizeof feed->area->library, "%s", library);
    feed->area->first_flag = feed->first_flag;
    feed->area->closed = 0;
}

static void release_writers(struct feed *feed)
{
    feed->area->tail = feed->tail;
    if (atomic_exchange(&feed->area->waiting, 0)) {
        feed->area->progress++;
        platform_wake_all(&feed->area->progress);
    }
}

void feed_destroy(struct feed *feed)
{
    if (feed == NULL)
        return;
    if (feed->area != NULL) {
        feed->area->closed = 1;
        release_writers(feed);
        munmap(feed->area, sizeof *feed->area);
    }
    if (feed->address != NULL && feed->address[0] == '/')
        unlink(feed->address);
    if (feed->listener >= 0)
        loop_unwatch(feed->loop, feed->listener);
    fs_close(&feed->listener);
    fs_close(&feed->memory);
    free(feed->address);
    free(feed);
}

struct trace_area *feed_area(const struct feed *feed)
{
    return feed->area;
}

void feed_ring(struct feed *feed)
{
    feed->area->doorbell++;
    platform_wake_all(&feed->area->doorbell);
}

enum trace_blindness feed_find_flag(const struct feed *feed)
{
    int fd = open(TRACE_FLAG_FILE, O_RDONLY | O_CLOEXEC);
    int64_t flag = platform_find_lock(fd, feed->first_flag, BLIND_END);
    fs_close(&fd);
    return flag > feed->first_flag ? (enum trace_blindness)(flag - feed->first_flag) : BLIND_NOT;
}

bool feed_is_empty(const struct feed *feed)
{
    return feed->area->head == feed->tail;
}

bool feed_take_loss(struct feed *feed)
{
    bool lost = feed->lost;
    feed->lost = false;
    return lost;
}

static bool is_stamped(const struct feed *feed)
{
    return *trace_stamp_at(feed->area, feed->tail) == trace_stamp(feed->tail);
}

static void skip_to_next_stamp(struct feed *feed, uint64_t end)
{
    feed->lost = true;
    do
        feed->tail += TRACE_ALIGNMENT;
    while (feed->tail < end && !is_stamped(feed));
}

static void copy_out(const struct feed *feed, uint64_t position, void *into, size_t size)
{
    size_t first = trace_before_wrap(position, size);
    memcpy(into, &feed->area->ring[position % TRACE_RING_SIZE], first);
    memcpy((char *)into + first, feed->area->ring, size - first);
}

/* The event is copied before it is checked, so that nobody can change it afterwards. */
static void read_one(struct feed *feed, uint64_t end, feed_event_fn *handle, void *context)
{
    char bytes[TRACE_LARGEST_EVENT];
    uint64_t start = feed->tail;
    uint16_t size = 0;
    copy_out(feed, start + STAMP_SIZE, &size, sizeof size);
    if (size > sizeof bytes || STAMP_SIZE + (uint64_t)size > end - start)
        size = 0;
    copy_out(feed, start + STAMP_SIZE, bytes, size);
    struct event event;
    if (size == 0 || event_parse(bytes, size, &event) != size) {
        skip_to_next_stamp(feed, end);
        return;
    }
    handle(context, &event, start);
    feed->tail += STAMP_SIZE + size;
    if (trace_is_held(event.kind) || start / RELEASE_EVERY != feed->tail / RELEASE_EVERY)
        release_writers(feed);
}

static bool has_stalled_for_good(struct feed *feed)
{
    if (feed->stalled_since == 0)
        feed->stalled_since = clock_monotonic();
    return clock_monotonic() - feed->stalled_since > STALL_SECONDS;
}

enum feed_progress feed_read(struct feed *feed, uint64_t end, feed_event_fn *handle, void *context)
{
    if (end == feed->tail)
        return FEED_IDLE;
    /* No honest writer puts `head` there, so it is put back. */
    if (end - feed->tail > TRACE_RING_SIZE || end % TRACE_ALIGNMENT != 0) {
        feed->lost = true;
        feed->area->head = end = feed->tail;
    }
    while (feed->tail < end) {
        if (is_stamped(feed))
            read_one(feed, end, handle, context);
        else if (has_stalled_for_good(feed))
            skip_to_next_stamp(feed, end);
        else
            break;
        feed->stalled_since = 0;
    }
    release_writers(feed);
    return feed->tail < end ? FEED_STALLED : FEED_READ;
}
