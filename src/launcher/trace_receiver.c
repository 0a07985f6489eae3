/* The gateway's side of trace_relay.h: a writer of its own ring, on threads since writers wait. */
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/worker.h"
#include "capture/event.h"
#include "launcher/trace_relay.h"
#include "store/platform.h"

static const double wait_slice_seconds = 0.05;

struct trace_receiver {
    struct duplex *duplex;
    unsigned hold_reason;
    struct trace_area *area;
    struct worker *writer;
    struct worker *waiter; /* apart, so that frames flow while old bytes are being saved */
    size_t releases_owed;
    _Atomic bool closing;
    int flag_fd; /* carries the flag that is up on the other machine */
    json_int_t flag;

    /* The writer's, while the duplex is held. */
    struct blob *events;
    bool asks;
    json_int_t far_end;
    uint64_t written; /* where the latest event ends in this ring */

    uint64_t released; /* the same, as of the latest release */
    uint64_t told[TRACE_CLEARANCES];
};

struct release {
    struct trace_receiver *receiver;
    uint64_t end; /* in this ring, and in the far one */
    json_int_t far_end;
};

static void ring_doorbell(struct trace_area *area)
{
    area->doorbell++;
    platform_wake_all(&area->doorbell);
}

static bool wait_for_tail(const struct trace_receiver *receiver, uint64_t position)
{
    struct trace_area *area = receiver->area;
    while (!receiver->closing) {
        uint32_t progress = area->progress;
        area->waiting = 1;
        if (area->tail >= position)
            return true;
        ring_doorbell(area);
        platform_wait(&area->progress, progress, wait_slice_seconds);
    }
    return false;
}

static void write_event(struct trace_receiver *receiver, const struct event *event)
{
    struct trace_area *area = receiver->area;
    size_t size = sizeof(uint64_t) + event->size;
    uint64_t start = area->head;
    do {
        if (start + size > area->tail + TRACE_RING_SIZE &&
            !wait_for_tail(receiver, start + size - TRACE_RING_SIZE))
            return;
    } while (!atomic_compare_exchange_weak(&area->head, &start, start + size));
    uint64_t at = start + sizeof(uint64_t);
    size_t first = trace_before_wrap(at, event->size);
    memcpy(&area->ring[at % TRACE_RING_SIZE], event->bytes, first);
    memcpy(area->ring, (const char *)event->bytes + first, event->size - first);
    *trace_stamp_at(area, start) = trace_stamp(start);
    receiver->written = start + size;
}

static void write_events(void *context)
{
    struct trace_receiver *receiver = context;
    const struct blob *events = receiver->events;
    struct event event;
    size_t at = 0;
    for (; event_parse(events->data + at, events->size - at, &event) > 0; at += event.size)
        write_event(receiver, &event);
    for (unsigned runner = 0; at < events->size && runner < TRACE_RUNNERS; runner++)
        trace_receiver_note_loss(receiver, runner);
    ring_doorbell(receiver->area);
}

static void await_release(void *context)
{
    const struct release *release = context;
    wait_for_tail(release->receiver, release->end);
}

static void send_release(const struct release *release)
{
    struct trace_receiver *receiver = release->receiver;
    const struct trace_area *area = receiver->area;
    struct buf clearances = {0};
    for (size_t i = 0; i < TRACE_CLEARANCES; i++) {
        uint64_t clearance = atomic_load_explicit(&area->clearances[i], memory_order_relaxed);
        if (clearance != receiver->told[i])
            buf_add(&clearances, &clearance, sizeof clearance);
        receiver->told[i] = clearance;
    }
    json_t *members = json_pack("{ss sI sb}", "type", "release", "end", release->far_end,
                                "interrupted", area->interrupted > receiver->released);
    duplex_send_bytes(receiver->duplex, trace_receiver_stamp(receiver, members), clearances.data,
                      clearances.size);
    buf_free(&clearances);
    receiver->released = release->end;
}

static void on_released(void *context)
{
    struct release *release = context;
    release->receiver->releases_owed--;
    if (!release->receiver->closing)
        send_release(release);
    free(release);
}

static void on_written(void *context)
{
    struct trace_receiver *receiver = context;
    blob_unref(receiver->events);
    if (receiver->asks && !receiver->closing) {
        struct release *release = xmalloc(sizeof *release);
        *release = (struct release){receiver, receiver->written, receiver->far_end};
        receiver->releases_owed++;
        worker_submit(receiver->waiter, await_release, on_released, release);
    }
    duplex_hold(receiver->duplex, receiver->hold_reason, false);
}

static void set_flag(struct trace_receiver *receiver, json_int_t flag)
{
    if (flag == receiver->flag)
        return;
    receiver->flag = flag;
    fs_close(&receiver->flag_fd);
    if (flag <= BLIND_NOT || flag >= BLIND_END)
        return;
    receiver->flag_fd = open(TRACE_FLAG_FILE, O_RDONLY | O_CLOEXEC);
    platform_try_lock(receiver->flag_fd, F_RDLCK, receiver->area->first_flag + (int)flag, 1);
}

void trace_receiver_take(struct trace_receiver *receiver, const struct frame *frame)
{
    if (receiver == NULL || frame->part_count == 0)
        return;
    for (size_t i = 0; i < TRACE_RUNNERS; i++) {
        const json_t *runner = json_array_get(json_object_get(frame->members, "runners"), i);
        receiver->area->runners[i].loaded |= json_flag(runner, "loaded", false);
        receiver->area->runners[i].effects |= (uint32_t)json_count(runner, "effects", 0);
    }
    set_flag(receiver, json_count(frame->members, "flag", BLIND_NOT));
    receiver->events = blob_ref(frame->parts[0]);
    receiver->asks = json_flag(frame->members, "asks", false);
    receiver->far_end = json_count(frame->members, "end", 0);
    duplex_hold(receiver->duplex, receiver->hold_reason, true);
    worker_submit(receiver->writer, write_events, on_written, receiver);
}

bool trace_receiver_owes_release(const struct trace_receiver *receiver)
{
    return receiver != NULL && receiver->releases_owed > 0;
}

json_t *trace_receiver_stamp(const struct trace_receiver *receiver, json_t *members)
{
    if (receiver == NULL)
        return members;
    const struct trace_area *area = receiver->area;
    json_t *cells = json_array();
    for (size_t i = 0; i < TRACE_RUNNERS; i++)
        json_array_append_new(cells, json_pack("{sI sI}", "cell", (json_int_t)area->runners[i].cell,
                                               "latest", (json_int_t)area->runners[i].latest_cell));
    json_object_set_new(members, "cells", cells);
    json_object_set_new(members, "epoch", json_integer(area->epoch));
    return members;
}

void trace_receiver_note_loss(struct trace_receiver *receiver, unsigned runner)
{
    if (receiver != NULL)
        receiver->area->runners[runner].effects |= TRACE_LOST_EVENT;
}

struct trace_receiver *trace_receiver_new(struct duplex *duplex, unsigned hold_reason,
                                          struct trace_area *area)
{
    struct trace_receiver *receiver = xcalloc(1, sizeof *receiver);
    receiver->duplex = duplex;
    receiver->hold_reason = hold_reason;
    receiver->area = area;
    receiver->writer = worker_new(duplex->loop);
    receiver->waiter = worker_new(duplex->loop);
    receiver->flag_fd = -1;
    if (area->program[0] != '\0')
        duplex_send_bytes(duplex, json_pack("{ss}", "type", "jobs"), area->settings,
                          strnlen(area->settings, sizeof area->settings));
    return receiver;
}

void trace_receiver_destroy(struct trace_receiver *receiver)
{
    if (receiver == NULL)
        return;
    receiver->closing = true;
    worker_destroy(receiver->writer);
    worker_destroy(receiver->waiter);
    fs_close(&receiver->flag_fd);
    free(receiver);
}
