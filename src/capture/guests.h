/*
 * Cells that run beside another, in subshells. The first, the host, gets what has no owner. Each
 * later one is a guest, with an activity of its own and a thread that the tracer is told of. Work
 * that they could have shared goes where it would otherwise, and makes their evidence partial.
 */
#ifndef CELLGATE_CAPTURE_GUESTS_H
#define CELLGATE_CAPTURE_GUESTS_H

#include "capture/activity.h"
#include "record/record.h"

struct guest {
    uint64_t owner;
    struct activity *activity;
    uint32_t effects;
};

/* Starts as {0}. */
struct guests {
    struct guest *each;
    size_t count;
};

/* Takes the activity. `lasting` is the one that hosts have in turn. */
void guests_add(struct guests *guests, const struct record *record, struct activity *activity,
                struct activity *lasting);
struct guest *guests_find(const struct guests *guests, uint64_t owner);
void guests_remove(struct guests *guests, struct guest *guest);
void guests_free(struct guests *guests);

/* Before an event is added: doubts those whose it may as well be. `host` may be NULL. */
void guests_weigh(const struct guests *guests, struct activity *host, uint64_t host_owner,
                  const struct event *event);

#endif
