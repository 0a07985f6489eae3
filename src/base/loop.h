/*
 * The event loop. Everything here is for the loop's own thread, except loop_post.
 *
 * One rule holds for every function in the program that takes a `done` callback: it is called
 * exactly once, on the loop's thread, and possibly before the function returns.
 */
#ifndef CELLGATE_BASE_LOOP_H
#define CELLGATE_BASE_LOOP_H

#include <stdbool.h>

struct loop;
typedef void loop_fn(void *context);

/* Lives inside its owner, starts as {0}, and must be stopped before the owner is freed. */
struct timer {
    double due;
    loop_fn *fire;
    void *context;
    struct timer *next;
    bool armed;
};

struct loop *loop_new(void);
void loop_destroy(struct loop *loop);
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

/* One watch a descriptor, for POLLIN or POLLOUT. Unwatch before closing it. */
void loop_watch(struct loop *loop, int fd, short events, loop_fn *ready, void *context);
void loop_unwatch(struct loop *loop, int fd);

/* Fires once; starting an armed timer moves it. */
void loop_timer_start(struct loop *loop, struct timer *timer, double seconds, loop_fn *fire,
                      void *context);
void loop_timer_stop(struct loop *loop, struct timer *timer);

/* A signal arrives as a call on the loop. A process has one loop that listens for signals. */
void loop_on_signal(struct loop *loop, int number, loop_fn *arrived, void *context);
void loop_forget_signal(struct loop *loop, int number, void *context);
/* Makes the calls for signals that have come since the loop last slept. */
void loop_take_signals(struct loop *loop);

/* Runs before each sleep, for sources whose descriptor does not show all their input. */
void loop_before_sleep(struct loop *loop, loop_fn *check, void *context);

/* From any thread: calls `call` on the loop soon, in the order posted. */
void loop_post(struct loop *loop, loop_fn *call, void *context);
/* Makes the calls posted so far; for use while shutting down, outside loop_run. */
void loop_run_posted(struct loop *loop);

#endif
