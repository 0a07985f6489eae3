#include "supervisor/link.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/pipe_writer.h"
#include "process/mailbox.h"
#include "supervisor/ring_reader.h"

enum { READ_CHUNK = 65536, DRAIN_PASSES = 64 };

/* While the ring is in use the gateway looks this often, and the runner need not wake it. */
static const double nap_seconds = 0.002;

struct link {
    struct loop *loop;
    const struct link_events *events;
    void *context;
    struct pipe_writer requests;
    struct pipe_writer control;
    int frames_fd;
    int output_fds[2]; /* stdout, stderr */
    int last_words_fd;
    int snapshots_fd;
    struct ring_reader *ring;
    struct frame_reader piped_frames;
    struct frame_reader ring_frames;
    struct timer nap;
    struct buf last_words;
    bool own_channels;
    bool held;
    bool broken;
    bool heard; /* something arrived in this pass */
};

static void close_input(struct link *link, int *fd)
{
    loop_unwatch(link->loop, *fd);
    fs_close(fd);
}

static void report_offence(struct link *link, const char *offence)
{
    if (offence == NULL || link->broken)
        return;
    link->broken = true;
    link->events->broken(link->context, offence);
}

static size_t unread_bytes(int fd)
{
    int count = 0;
    return fd >= 0 && ioctl(fd, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

static void read_output(struct link *link, int stream, size_t wanted)
{
    char bytes[READ_CHUNK];
    while (wanted > 0) {
        size_t size = wanted < sizeof bytes ? wanted : sizeof bytes;
        /* Never more than was counted: later bytes may belong after a record of the ring. */
        ssize_t got = read(link->output_fds[stream], bytes, size);
        if (got <= 0)
            return;
        wanted -= (size_t)got;
        link->heard = true;
        link->events->text(link->context, stream == 1, bytes, (size_t)got);
    }
}

static void deliver_frame(void *context, const struct frame *frame)
{
    struct link *link = context;
    if (!link->broken)
        link->events->frame(link->context, frame);
}

/* Without the ring nothing orders a frame against the pipes, but a cell's output precedes its end.
 */
static void deliver_piped_frame(void *context, const struct frame *frame)
{
    struct link *link = context;
    if (strcmp(frame->type, "done") == 0)
        for (int stream = 0; stream < 2; stream++)
            read_output(link, stream, unread_bytes(link->output_fds[stream]));
    deliver_frame(link, frame);
}

static void deliver_stray_text(void *context, const char *bytes, size_t size)
{
    const struct link *link = context;
    link->events->text(link->context, false, bytes, size);
}

static void deliver_record(void *context, enum ring_kind kind, const char *bytes, size_t size)
{
    struct link *link = context;
    link->heard = true;
    if (kind == RING_STDOUT || kind == RING_STDERR) {
        link->events->text(link->context, kind == RING_STDERR, bytes, size);
    } else if (!link->broken) {
        if (kind == RING_FRAME)
            frame_reader_reset(&link->ring_frames);
        report_offence(link, frame_reader_feed(&link->ring_frames, bytes, size));
    }
}

static void read_frames(struct link *link)
{
    char bytes[READ_CHUNK];
    ssize_t got = link->frames_fd >= 0 ? read(link->frames_fd, bytes, sizeof bytes) : -1;
    if (got > 0 && !link->broken) {
        link->heard = true;
        report_offence(link, frame_reader_feed(&link->piped_frames, bytes, (size_t)got));
    } else if (got == 0) {
        close_input(link, &link->frames_fd);
        link->events->closed(link->context);
    }
}

/*
 * The pipes are measured first and read last. What is in the ring by then was written before those
 * bytes, since a writer adds nothing to it while they wait.
 */
static void read_once(struct link *link)
{
    size_t waiting[2] = {unread_bytes(link->output_fds[0]), unread_bytes(link->output_fds[1])};
    link->heard = false;
    read_frames(link);
    if (link->ring != NULL && !ring_reader_drain(link->ring, deliver_record, link))
        report_offence(link, "wrote nonsense into its shared memory");
    for (int stream = 0; stream < 2; stream++)
        read_output(link, stream, waiting[stream]);
    if (link->ring != NULL)
        ring_reader_count_pipe_read(link->ring);
}

static void pump(void *context);

static void start_nap(struct link *link)
{
    if (link->ring == NULL || link->held || link->broken)
        return;
    ring_reader_want_wake(link->ring, false);
    loop_timer_start(link->loop, &link->nap, nap_seconds, pump, link);
}

static void pump(void *context)
{
    struct link *link = context;
    read_once(link);
    if (link->heard ||
        (link->ring != NULL && !link->nap.armed && !ring_reader_want_wake(link->ring, true)))
        start_nap(link);
}

/* A pipe whose writers have all gone would be ready for ever. */
static void on_output(void *context)
{
    struct link *link = context;
    pump(link);
    for (int stream = 0; stream < 2 && !link->heard; stream++) {
        struct pollfd state = {.fd = link->output_fds[stream], .events = POLLIN};
        if (poll(&state, 1, 0) > 0 && !(state.revents & POLLIN))
            close_input(link, &link->output_fds[stream]);
    }
}

static void watch_input(struct link *link, int fd, loop_fn *ready)
{
    if (fd < 0)
        return;
    if (link->held)
        loop_unwatch(link->loop, fd);
    else
        loop_watch(link->loop, fd, POLLIN, ready, link);
}

void link_hold(struct link *link, bool held)
{
    link->held = held;
    watch_input(link, link->frames_fd, pump);
    watch_input(link, link->output_fds[0], on_output);
    watch_input(link, link->output_fds[1], on_output);
    loop_timer_stop(link->loop, &link->nap);
    start_nap(link);
}

struct link *link_new(struct loop *loop, struct launch *launch, bool own_channels,
                      const struct link_events *events, void *context)
{
    struct link *link = xcalloc(1, sizeof *link);
    link->loop = loop;
    link->events = events;
    link->context = context;
    link->own_channels = own_channels;
    link->piped_frames = (struct frame_reader){.deliver = deliver_piped_frame,
                                               .stray = own_channels ? NULL : deliver_stray_text,
                                               .context = link};
    link->ring_frames = (struct frame_reader){.deliver = deliver_frame, .context = link};
    pipe_writer_init(
        &link->requests, loop,
        launch_pipe_to_child(launch, own_channels ? RUNNER_FD_REQUESTS : STDIN_FILENO));
    pipe_writer_init(&link->control, loop,
                     own_channels ? launch_pipe_to_child(launch, RUNNER_FD_CONTROL) : -1);
    link->frames_fd =
        launch_pipe_from_child(launch, own_channels ? RUNNER_FD_FRAMES : STDOUT_FILENO);
    link->output_fds[0] = own_channels ? launch_pipe_from_child(launch, STDOUT_FILENO) : -1;
    link->last_words_fd = own_channels ? launch_pipe_from_child(launch, RUNNER_FD_LAST_WORDS) : -1;
    int ends[2];
    mailbox_pair(ends);
    link->snapshots_fd = ends[0];
    launch->fds[RUNNER_FD_SNAPSHOTS] = ends[1];
    fs_set_nonblocking(link->snapshots_fd);
    link->output_fds[1] = launch_pipe_from_child(launch, STDERR_FILENO);
    if (link->output_fds[1] < 0) {
        link_destroy(link);
        errno = EMFILE;
        return NULL;
    }
    if (own_channels)
        link->ring = ring_reader_new(launch, link->output_fds);
    link_hold(link, false);
    return link;
}

void link_destroy(struct link *link)
{
    if (link == NULL)
        return;
    loop_timer_stop(link->loop, &link->nap);
    pipe_writer_close(&link->requests);
    pipe_writer_close(&link->control);
    close_input(link, &link->frames_fd);
    close_input(link, &link->output_fds[0]);
    close_input(link, &link->output_fds[1]);
    fs_close(&link->last_words_fd);
    fs_close(&link->snapshots_fd);
    ring_reader_destroy(link->ring);
    frame_reader_reset(&link->piped_frames);
    frame_reader_reset(&link->ring_frames);
    buf_free(&link->last_words);
    free(link);
}

void link_write(struct link *link, bool on_control, const char *bytes, size_t size)
{
    start_nap(link);
    pipe_writer_write(on_control && link->own_channels ? &link->control : &link->requests, bytes,
                      size);
}

bool link_pass_socket(struct link *link, int socket)
{
    return mailbox_send_bytes(link->snapshots_fd, "\n", 1, socket);
}

void link_drain(struct link *link)
{
    /* Bounded, since a detached child may still be writing. */
    link->heard = true;
    for (int pass = 0; pass < DRAIN_PASSES && link->heard; pass++)
        read_once(link);
}

bool link_interrupt(struct link *link, bool may_echo, bool by_frame, uint32_t *given)
{
    uint32_t taken = link->ring ? ring_reader_interrupts(link->ring) : 0;
    bool is_echo = may_echo && taken > *given;
    *given = taken > *given ? taken : *given + 1;
    static const char frame[] = "{\"type\":\"interrupt\"}\n";
    if (by_frame && !is_echo)
        link_write(link, true, frame, sizeof frame - 1);
    return by_frame || is_echo;
}

int64_t link_children_peak_kb(const struct link *link)
{
    return link->ring ? ring_reader_children_peak_kb(link->ring) : 0;
}

const char *link_last_words(struct link *link)
{
    ssize_t got = read(link->last_words_fd, buf_reserve(&link->last_words, READ_CHUNK), READ_CHUNK);
    if (got > 0)
        buf_resize(&link->last_words, link->last_words.size + (size_t)got);
    return buf_text(&link->last_words);
}
