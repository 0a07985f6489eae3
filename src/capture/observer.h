/* Watches what runners do to files, keeps their versions, and fills in each cell's capture. */
#ifndef CELLGATE_CAPTURE_OBSERVER_H
#define CELLGATE_CAPTURE_OBSERVER_H

#include "ledger/write/recorder.h"
#include "process/launch.h"

struct observer;

/* `problem` is NULL, or a sentence for the user. */
typedef void observer_done_fn(void *context, const char *problem);

/* Activity between cells goes to the recorder. The arguments must outlive the observer. */
struct observer *observer_new(struct loop *loop, const struct workspace *workspace,
                              const struct settings *settings, struct recorder *recorder);
/* Pending callbacks are dropped. */
void observer_destroy(struct observer *observer);

/*
 * Amends the launch of a local runner so that it and its children are traced. One that was never
 * attached is on another machine. `is_traceable` is the runner's trait of that name.
 */
void observer_attach(struct observer *observer, enum language language, bool is_traceable,
                     struct launch *launch);

/* For a runner whose events someone else brings: where they go, or NULL when it is not traced. */
struct trace_area *observer_attach_far(struct observer *observer, enum language language,
                                       bool is_traceable);

/* Who is told, now and then, that a process has long been waiting for old bytes to be saved. */
void observer_on_wait(struct observer *observer, observer_done_fn *notice, void *context);
/* Ends such a wait, and fails the call. Comes after the runners have been sent their signal. */
void observer_interrupt(struct observer *observer);

/* The lease of a running cell, which a second shares. A problem refuses the request. */
void observer_lease(struct observer *observer, observer_done_fn *done, void *context);
/* Once for each call of that. It also ends the wait, whose `done` is then never called. */
void observer_release(struct observer *observer);

/*
 * From here on events are this cell's; beside another, only those that name it as their owner. A
 * problem is capture_failed, and no observer_end follows.
 */
void observer_begin(struct observer *observer, struct record *record, observer_done_fn *done,
                    void *context);
/* A display of the running cell that holds an image: the content of its iopub message. */
void observer_figure(struct observer *observer, const struct record *record, struct blob *content);
/* host.save_artifact in the running cell. A problem is raised in the cell. */
void observer_declare(struct observer *observer, const struct record *record, const char *path,
                      const char *source, observer_done_fn *done, void *context);

/* Something else has added to the store, which may now be past its limit. */
void observer_note_growth(struct observer *observer);

struct observer_result {
    const char *problem; /* NULL, or why the cell is capture_failed */
    const char *warning; /* NULL, or lines for the cell's stderr */
    /* NULL, or the content of a display_data that ends the cell, for `announce_files`. */
    struct blob *announcement;
};
typedef void observer_end_fn(void *context, const struct observer_result *result);

/*
 * Fills in the record's capture; also after a crash or a kill. `reported` is the done frame's
 * `files_read` or NULL, and unchecked. `generation` is NULL when the cell had none.
 */
void observer_end(struct observer *observer, const struct record *record, const json_t *reported,
                  const struct generation *generation, observer_end_fn *done, void *context);

#endif
