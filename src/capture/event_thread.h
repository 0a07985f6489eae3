/*
 * Follows a kernel's traced processes on a thread of its own, so that an overwrite waits for its
 * old bytes to be saved and the loop never does. It cuts their events into stretches: each cell,
 * and the time between. The thread sleeps while nothing happens.
 */
#ifndef CELLGATE_CAPTURE_EVENT_THREAD_H
#define CELLGATE_CAPTURE_EVENT_THREAD_H

#include "capture/activity.h"
#include "capture/waiting.h"
#include "ledger/write/recorder.h"
#include "process/launch.h"

struct event_thread;

/* These are for the loop. The arguments must outlive the event thread. */
struct event_thread *event_thread_new(struct loop *loop, const struct workspace *workspace,
                                      const struct settings *settings, struct recorder *recorder);
void event_thread_destroy(struct event_thread *thread);
/* False leaves the cause in errno. What the runner does until its first cell is its start-up. */
bool event_thread_attach(struct event_thread *thread, enum language language, bool is_traceable,
                         struct launch *launch);
/* Once a runner is attached. */
struct trace_area *event_thread_area(const struct event_thread *thread);
/* Whether the tracer is inside that runner. */
bool event_thread_sees(const struct event_thread *thread, enum language language);

void event_thread_on_wait(struct event_thread *thread, waiting_notice_fn *notice, void *context);
void event_thread_interrupt(struct event_thread *thread);
/* Once a cell that left work is recorded. */
void event_thread_wake_upkeep(struct event_thread *thread);

/* Each does its namesake's work if that needs no system call, and otherwise returns false. */
bool event_thread_begin_at_once(struct event_thread *thread, const struct record *record);
bool event_thread_end_at_once(struct event_thread *thread, struct record *record);

/* These take as long as the files do. The capture's `evidence` is set, and may be lowered. */
void event_thread_begin(struct event_thread *thread, const struct record *record);
/* For a cell that begins while another runs. It never ends at once. */
void event_thread_begin_guest(struct event_thread *thread, const struct record *record);
/* `reported` is in the ledger's spelling. */
struct leftovers event_thread_end(struct event_thread *thread, struct record *record, pid_t runner,
                                  const struct strv *reported, bool is_local, struct buf *warning);

#endif
