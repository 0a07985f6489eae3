/*
 * The one wait that cannot be avoided: a traced process is about to destroy bytes, which are being
 * saved. A long one shows its progress, and an interrupt ends it.
 */
#ifndef CELLGATE_CAPTURE_WAITING_H
#define CELLGATE_CAPTURE_WAITING_H

#include "base/loop.h"
#include "trace/protocol.h"

/* Called on the loop, with a sentence for the user. */
typedef void waiting_notice_fn(void *context, const char *sentence);

/* Starts with its first three members set. */
struct waiting {
    struct loop *loop;
    waiting_notice_fn *notice; /* may be NULL */
    void *context;

    const char *path; /* NULL while no process waits */
    uint64_t position;
    double notice_due;
    _Atomic bool is_long;
    _Atomic uint64_t interrupted; /* events before this position are given up */
};

/* For the thread that reads events, around each one that is held. */
void waiting_begin(struct waiting *waiting, const char *path, uint64_t position);
void waiting_end(struct waiting *waiting);
/* A store_progress_fn, whose context is the waiting. */
bool waiting_goes_on(void *context, int64_t done, int64_t total);

/* For the loop, once the runners have been sent their signal. */
void waiting_interrupt(struct waiting *waiting, struct trace_area *area);

#endif
