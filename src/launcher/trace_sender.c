/* The far end's side of trace_relay.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "base/worker.h"
#include "capture/preload.h"
#include "capture/trace_reader.h"
#include "config/resources.h"
#include "launcher/trace_relay.h"
#include "store/platform.h"

/* Events come in bursts, so after one the sender naps, and writers need not wake it. */
static const double nap_seconds = 0.005;
static const double flag_seconds = 0.1;

enum { MOST_WRITTEN = 100000 };

struct trace_sender {
    struct duplex *duplex;
    char *library;
    char *address;
    struct trace_reader *reader;
    struct trace_area *area;
    pthread_t listener;
    _Atomic bool stopping;
    _Atomic bool stopped;
    _Atomic bool is_rung;
    struct timer nap;
    struct buf events;
    const char *workspace;
    struct map written; /* outside it, since the latest cell ended; each with its owner */
    uint64_t asked;     /* the position for which a release was last asked */
    bool may_be_held;   /* an event since then */
    bool may_be_flagged;
    enum trace_blindness told_flag;
    bool told_loaded[TRACE_RUNNERS];
};

static void collect(void *context, const struct event *event, uint64_t position)
{
    struct trace_sender *sender = context;
    sender->may_be_flagged |= event->kind == TRACE_BLIND;
    sender->may_be_held |= trace_is_held(event->kind) || event->kind == TRACE_JOB;
    buf_add(&sender->events, event->bytes, event->size);
    const char *path = event->kind == TRACE_WILL_RENAME ? event->second : event->path;
    if (event->kind >= TRACE_WILL_APPEND && event->kind != TRACE_BLIND &&
        fs_path_within(sender->workspace, path) == NULL && sender->written.count < MOST_WRITTEN)
        *map_number(&sender->written, path) = (int64_t)event->owner;
}

/* The gateway may not see the file, and then goes by the state that the last event gave it. */
static void add_last_look(struct buf *events, unsigned runner, const int64_t *owner)
{
    const char *path = map_key(owner);
    static const char zeros[TRACE_ALIGNMENT + 2];
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    size_t used = sizeof(struct trace_header) + strlen(path);
    size_t size = (used + 2 + TRACE_ALIGNMENT - 1) / TRACE_ALIGNMENT * TRACE_ALIGNMENT;
    const struct trace_header header = {.size = (uint16_t)size,
                                        .kind = TRACE_WILL_EDIT,
                                        .runner = (uint8_t)runner,
                                        .mode = status.st_mode,
                                        .file_size = status.st_size,
                                        .mtime_ns = trace_nanoseconds(status.st_mtim),
                                        .ctime_ns = trace_nanoseconds(status.st_ctim),
                                        .inode = (int64_t)status.st_ino,
                                        .owner = (uint64_t)*owner};
    buf_add(events, &header, sizeof header);
    buf_puts(events, path);
    buf_add(events, zeros, size - used);
}

/* True when there is news of a runner. */
static bool add_runners(struct trace_sender *sender, json_t *members)
{
    uint32_t loss = trace_reader_take_loss(sender->reader) ? TRACE_LOST_EVENT : 0;
    json_t *list = json_array();
    bool has_news = false;
    for (size_t i = 0; i < TRACE_RUNNERS; i++) {
        bool loaded = sender->area->runners[i].loaded != 0;
        uint32_t effects = atomic_exchange(&sender->area->runners[i].effects, 0) | loss;
        has_news |= effects != 0 || loaded != sender->told_loaded[i];
        sender->told_loaded[i] = loaded;
        json_array_append_new(
            list, json_pack("{sb sI}", "loaded", loaded, "effects", (json_int_t)effects));
    }
    json_object_set_new(members, "runners", list);
    return has_news;
}

static enum trace_reader_progress send_news(struct trace_sender *sender, uint64_t end)
{
    enum trace_reader_progress progress = trace_reader_read(sender->reader, end, collect, sender);
    uint64_t position = trace_reader_position(sender->reader);
    bool asks = (sender->may_be_held && sender->area->waiting) ||
                position - sender->asked > TRACE_RING_SIZE / 4;
    enum trace_blindness flag =
        sender->may_be_flagged ? trace_reader_find_flag(sender->reader) : BLIND_NOT;
    json_t *members = json_pack("{ss sI sb si}", "type", "events", "end", (json_int_t)position,
                                "asks", asks, "flag", flag);
    if (add_runners(sender, members) || asks || sender->events.size > 0 ||
        flag != sender->told_flag)
        duplex_send_bytes(sender->duplex, json_incref(members), sender->events.data,
                          sender->events.size);
    json_decref(members);
    buf_free(&sender->events);
    sender->asked = asks ? position : sender->asked;
    sender->may_be_held &= !asks;
    sender->told_flag = flag;
    sender->may_be_flagged = flag != BLIND_NOT;
    return progress;
}

static void pump(void *context)
{
    struct trace_sender *sender = context;
    bool is_idle = send_news(sender, sender->area->head) == TRACE_READER_IDLE;
    sender->area->wake_wanted = is_idle;
    if (!is_idle || !trace_reader_is_empty(sender->reader))
        loop_timer_start(sender->duplex->loop, &sender->nap, nap_seconds, pump, sender);
    else if (sender->may_be_flagged)
        loop_timer_start(sender->duplex->loop, &sender->nap, flag_seconds, pump, sender);
}

static void on_rung(void *context)
{
    struct trace_sender *sender = context;
    sender->is_rung = false;
    pump(sender);
}

/* The doorbell is no descriptor, so the loop cannot wait for it. */
static void *listen_for_doorbell(void *context)
{
    struct trace_sender *sender = context;
    while (!sender->stopping) {
        uint32_t doorbell = sender->area->doorbell;
        if (!atomic_exchange(&sender->is_rung, true))
            loop_post(sender->duplex->loop, on_rung, sender);
        platform_wait(&sender->area->doorbell, doorbell, -1);
    }
    sender->stopped = true;
    return NULL;
}

static void free_sender(struct trace_sender *sender)
{
    trace_reader_destroy(sender->reader);
    map_free(&sender->written);
    free(sender->library);
    free(sender->address);
    free(sender);
}

struct trace_sender *trace_sender_new(struct duplex *duplex, const char *workspace)
{
    struct trace_sender *sender = xcalloc(1, sizeof *sender);
    sender->duplex = duplex;
    sender->workspace = workspace;
    sender->library = preload_library();
    sender->address = preload_address(false);
    sender->reader = sender->library ? trace_reader_new(duplex->loop, sender->address) : NULL;
    if (sender->reader == NULL) {
        free_sender(sender);
        return NULL;
    }
    sender->area = trace_reader_area(sender->reader);
    trace_reader_release(sender->reader, 0);
    sender->listener = thread_start(listen_for_doorbell, sender);
    return sender;
}

void trace_sender_destroy(struct trace_sender *sender)
{
    if (sender == NULL)
        return;
    for (sender->stopping = true; !sender->stopped; usleep(100))
        trace_reader_ring(sender->reader);
    pthread_join(sender->listener, NULL);
    loop_run_posted(sender->duplex->loop);
    loop_timer_stop(sender->duplex->loop, &sender->nap);
    free_sender(sender);
}

void trace_sender_attach(struct trace_sender *sender, unsigned runner, struct launch *launch)
{
    if (sender == NULL)
        return;
    trace_reader_publish(sender->reader, sender->workspace, sender->library);
    sender->area->runners[runner].loaded = 0;
    sender->area->runners[runner].quiet = 0;
    sender->area->runners[runner].cell = 0;
    sender->told_loaded[runner] = false;
    preload_amend(launch, sender->library, sender->address, runner);
}

void trace_sender_catch_up(struct trace_sender *sender)
{
    enum { STALL_MICROSECONDS = 1000 };
    if (sender == NULL)
        return;
    for (uint64_t end = sender->area->head; send_news(sender, end) == TRACE_READER_STALLED;)
        usleep(STALL_MICROSECONDS);
}

void trace_sender_begin_task(struct trace_sender *sender, unsigned runner)
{
    if (sender != NULL)
        sender->area->runners[runner].effects = 0;
}

void trace_sender_end_cell(struct trace_sender *sender, unsigned runner)
{
    if (sender == NULL)
        return;
    trace_sender_catch_up(sender);
    for (size_t i = 0; i < sender->written.count; i++)
        add_last_look(&sender->events, runner, map_at(&sender->written, i));
    map_free(&sender->written);
    if (sender->events.size > 0)
        trace_sender_catch_up(sender);
    /* The gateway will do the same, but until it said so, this cell's clearances would hold. */
    sender->area->epoch++;
    sender->area->runners[runner].cell = 0;
}

static void release(struct trace_sender *sender, const struct frame *frame)
{
    struct trace_area *area = sender->area;
    const struct blob *clearances = frame_part(frame, 0);
    uint64_t clearance = 0;
    for (size_t at = 0; at + sizeof clearance <= clearances->size; at += sizeof clearance) {
        memcpy(&clearance, clearances->data + at, sizeof clearance);
        area->clearances[clearance % TRACE_CLEARANCES] = clearance;
    }
    uint64_t end = (uint64_t)json_count(frame->members, "end", 0);
    if (json_flag(frame->members, "interrupted", false))
        area->interrupted = end;
    trace_reader_release(sender->reader, end);
    /* A writer that this did not reach goes back to sleep without ringing. */
    loop_timer_start(sender->duplex->loop, &sender->nap, nap_seconds, pump, sender);
}

/* Only from a frame to a runner. One that crossed a cell's end would bring that cell back. */
static void take_cells(struct trace_area *area, const json_t *cells)
{
    for (size_t i = 0; i < TRACE_RUNNERS; i++) {
        const json_t *runner = json_array_get(cells, i);
        area->runners[i].cell = (uint64_t)json_count(runner, "cell", 0);
        area->runners[i].latest_cell = (uint64_t)json_count(runner, "latest", 0);
    }
}

static void allow_jobs(struct trace_area *area, const char *settings)
{
    snprintf(area->settings, sizeof area->settings, "%s", settings);
    snprintf(area->program, sizeof area->program, "%s", resource_program());
}

void trace_sender_take(struct trace_sender *sender, const struct frame *frame)
{
    if (sender == NULL)
        return;
    if (text_is(frame->type, "write"))
        take_cells(sender->area, json_object_get(frame->members, "cells"));
    else if (text_is(frame->type, "jobs"))
        allow_jobs(sender->area, frame_part(frame, 0)->data);
    uint32_t own = sender->area->epoch;
    uint32_t epoch = (uint32_t)json_count(frame->members, "epoch", own);
    if ((int32_t)(epoch - own) > 0)
        sender->area->epoch = epoch;
    if (text_is(frame->type, "release"))
        release(sender, frame);
}
