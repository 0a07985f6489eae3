/*
 * Follows a kernel's traced processes on a thread of its own, so that an overwrite waits for its
 * old bytes to be saved and the loop never does. It cuts their events into stretches: each cell,
 * and the time between. The thread sleeps while nothing happens.
 */
#ifndef CELLGATE_CAPTURE_EVENT_THREAD_H
#define CELLGATE_CAPTURE_EVENT_THREAD_H

#include "process/launch.h"
#include "store/store.h"
#include "ledger/write/recorder.h"

struct watcher;

/* These are for the loop. The arguments must outlive the watcher. */
struct watcher *watcher_new(struct loop *loop, const struct workspace *workspace,
                            const struct settings *settings, struct recorder *recorder);
void watcher_destroy(struct watcher *watcher);
/* False leaves the cause in errno. What the runner does until its first cell is its start-up. */
bool watcher_attach(struct watcher *watcher, enum language language, struct plan *plan);
/* Whether the tracer is inside that runner. */
bool watcher_sees(const struct watcher *watcher, enum language language);

/* Any thread may add to it. */
struct store *watcher_store(struct watcher *watcher);

/* Each does its namesake's work if that needs no system call, and otherwise returns false. */
bool watcher_begin_at_once(struct watcher *watcher, const struct record *record);
bool watcher_end_at_once(struct watcher *watcher, struct record *record);

/* These take as long as the files do. The capture's `evidence` is set, and may be lowered. */
void watcher_begin(struct watcher *watcher, const struct record *record);
/* `reported` is in the ledger's spelling. True when the cell leaves a journal. */
bool watcher_end(struct watcher *watcher, struct record *record, pid_t runner,
                 const struct strv *reported, struct buf *warning);

#endif
