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
#include "config/resources.h"
#include "store/platform.h"

/* After this long, the writer of an unfinished event is taken to have been killed. */
#define STALL_SECONDS 2.0

enum { STAMP_SIZE = sizeof(uint64_t), RELEASE_EVERY = TRACE_RING_SIZE / 4 };

struct trace_reader {
    struct loop *loop;
    int listener;
    char *address;
    int memory;
    struct trace_area *area;
    int32_t first_flag;
    uint64_t tail; /* the area's is only a copy, since anyone can write that */
    double stalled_since;
    bool lost;
    bool defers_release;
};

static void hand_over(const struct trace_reader *reader, int socket)
{
    struct trace_handover handover;
    trace_handover_init(&handover);
    struct cmsghdr *control = (struct cmsghdr *)handover.control;
    *control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &reader->memory, sizeof reader->memory);
    sendmsg(socket, &handover.message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void on_caller(void *context)
{
    const struct trace_reader *reader = context;
    int socket = accept4(reader->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0 && platform_peer_is_this_user(socket))
        hand_over(reader, socket);
    fs_close(&socket);
}

static bool listen_at(struct trace_reader *reader, const char *name)
{
    struct sockaddr_un address;
    socklen_t size = trace_socket_address(name, &address);
    reader->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (reader->listener < 0 || bind(reader->listener, (struct sockaddr *)&address, size) != 0)
        return false;
    reader->address = xstrdup(name);
    return listen(reader->listener, SOMAXCONN) == 0;
}

static bool make_area(struct trace_reader *reader)
{
    reader->memory = platform_sealed_memory(sizeof *reader->area);
    void *area = reader->memory < 0 ? MAP_FAILED
                                    : mmap(NULL, sizeof *reader->area, PROT_READ | PROT_WRITE,
                                           MAP_SHARED, reader->memory, 0);
    reader->area = area == MAP_FAILED ? NULL : area;
    return reader->area != NULL;
}

/* All kernels lock the same file, each in a place of its own. */
static int32_t choose_first_flag(void)
{
    char id[SHORT_ID_SIZE];
    id_short('f', id);
    return (int32_t)(strtoull(id + strlen("f-"), NULL, 16) % (INT32_MAX / BLIND_END)) * BLIND_END;
}

struct trace_reader *trace_reader_new(struct loop *loop, const char *address)
{
    struct trace_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct trace_reader){
        .loop = loop, .listener = -1, .memory = -1, .first_flag = choose_first_flag()};
    if (!make_area(reader) || !listen_at(reader, address)) {
        int cause = errno;
        trace_reader_destroy(reader);
        errno = cause;
        return NULL;
    }
    loop_watch(loop, reader->listener, POLLIN, on_caller, reader);
    return reader;
}

void trace_reader_allow_jobs(struct trace_reader *reader, const struct settings *settings)
{
    struct buf lines = {0};
    buf_printf(&lines, "version_limit=%llu\ninput_limit=%llu\nstore_limit=%llu\nignore=",
               (unsigned long long)settings->version_limit,
               (unsigned long long)settings->input_limit,
               (unsigned long long)settings->store_limit);
    for (size_t i = 0; i < settings->ignore.count; i++)
        if (lines.size + strlen(settings->ignore.items[i]) + 2 < sizeof reader->area->settings)
            buf_printf(&lines, "%s%s", i > 0 ? "," : "", settings->ignore.items[i]);
    snprintf(reader->area->settings, sizeof reader->area->settings, "%s", lines.data);
    snprintf(reader->area->program, sizeof reader->area->program, "%s", resource_program());
    buf_free(&lines);
}

void trace_reader_publish(struct trace_reader *reader, const char *workspace, const char *library)
{
    reader->area->format = TRACE_FORMAT;
    snprintf(reader->area->workspace, sizeof reader->area->workspace, "%s", workspace);
    snprintf(reader->area->library, sizeof reader->area->library, "%s", library);
    reader->area->first_flag = reader->first_flag;
    reader->area->interrupted = 0;
    reader->area->closed = 0;
}

static void release_up_to(struct trace_reader *reader, uint64_t position)
{
    reader->area->tail = position;
    if (atomic_exchange(&reader->area->waiting, 0)) {
        reader->area->progress++;
        platform_wake_all(&reader->area->progress);
    }
}

static void release_writers(struct trace_reader *reader)
{
    if (!reader->defers_release)
        release_up_to(reader, reader->tail);
}

void trace_reader_release(struct trace_reader *reader, uint64_t position)
{
    reader->defers_release = true;
    release_up_to(reader, position);
}

uint64_t trace_reader_position(const struct trace_reader *reader)
{
    return reader->tail;
}

void trace_reader_destroy(struct trace_reader *reader)
{
    if (reader == NULL)
        return;
    if (reader->area != NULL) {
        reader->area->closed = 1;
        release_writers(reader);
        munmap(reader->area, sizeof *reader->area);
    }
    if (reader->address != NULL && reader->address[0] == '/')
        unlink(reader->address);
    if (reader->listener >= 0)
        loop_unwatch(reader->loop, reader->listener);
    fs_close(&reader->listener);
    fs_close(&reader->memory);
    free(reader->address);
    free(reader);
}

struct trace_area *trace_reader_area(const struct trace_reader *reader)
{
    return reader->area;
}

void trace_reader_ring(struct trace_reader *reader)
{
    reader->area->doorbell++;
    platform_wake_all(&reader->area->doorbell);
}

enum trace_blindness trace_reader_find_flag(const struct trace_reader *reader)
{
    int fd = open(TRACE_FLAG_FILE, O_RDONLY | O_CLOEXEC);
    int64_t flag = platform_find_lock(fd, reader->first_flag, BLIND_END);
    fs_close(&fd);
    return flag > reader->first_flag ? (enum trace_blindness)(flag - reader->first_flag)
                                     : BLIND_NOT;
}

bool trace_reader_is_empty(const struct trace_reader *reader)
{
    return reader->area->head == reader->tail;
}

bool trace_reader_take_loss(struct trace_reader *reader)
{
    bool lost = reader->lost;
    reader->lost = false;
    return lost;
}

static bool is_stamped(const struct trace_reader *reader)
{
    return *trace_stamp_at(reader->area, reader->tail) == trace_stamp(reader->tail);
}

static void skip_to_next_stamp(struct trace_reader *reader, uint64_t end)
{
    reader->lost = true;
    do
        reader->tail += TRACE_ALIGNMENT;
    while (reader->tail < end && !is_stamped(reader));
}

static void copy_out(const struct trace_reader *reader, uint64_t position, void *into, size_t size)
{
    size_t first = trace_before_wrap(position, size);
    memcpy(into, &reader->area->ring[position % TRACE_RING_SIZE], first);
    memcpy((char *)into + first, reader->area->ring, size - first);
}

/* The event is copied before it is checked, so that nobody can change it afterwards. */
static void read_one(struct trace_reader *reader, uint64_t end, trace_reader_event_fn *handle,
                     void *context)
{
    char bytes[TRACE_LARGEST_EVENT];
    uint64_t start = reader->tail;
    uint16_t size = 0;
    copy_out(reader, start + STAMP_SIZE, &size, sizeof size);
    if (size > sizeof bytes || STAMP_SIZE + (uint64_t)size > end - start)
        size = 0;
    copy_out(reader, start + STAMP_SIZE, bytes, size);
    struct event event;
    if (size == 0 || event_parse(bytes, size, &event) != size) {
        skip_to_next_stamp(reader, end);
        return;
    }
    handle(context, &event, start);
    reader->tail += STAMP_SIZE + size;
    if (trace_is_held(event.kind) || start / RELEASE_EVERY != reader->tail / RELEASE_EVERY)
        release_writers(reader);
}

static bool has_stalled_for_good(struct trace_reader *reader)
{
    if (reader->stalled_since == 0)
        reader->stalled_since = clock_monotonic();
    return clock_monotonic() - reader->stalled_since > STALL_SECONDS;
}

enum trace_reader_progress trace_reader_read(struct trace_reader *reader, uint64_t end,
                                             trace_reader_event_fn *handle, void *context)
{
    if (end == reader->tail)
        return TRACE_READER_IDLE;
    /* No honest writer puts `head` there, so it is put back. */
    if (end - reader->tail > TRACE_RING_SIZE || end % TRACE_ALIGNMENT != 0) {
        reader->lost = true;
        reader->area->head = end = reader->tail;
    }
    while (reader->tail < end) {
        if (is_stamped(reader))
            read_one(reader, end, handle, context);
        else if (has_stalled_for_good(reader))
            skip_to_next_stamp(reader, end);
        else
            break;
        reader->stalled_since = 0;
    }
    release_writers(reader);
    return reader->tail < end ? TRACE_READER_STALLED : TRACE_READER_READ;
}
