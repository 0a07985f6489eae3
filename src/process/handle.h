/*
 * A hold on a process: enough to signal it and to hear of its end. The holder cannot tell whether
 * it is a child. A new way of reaching a process is a new handle_kind.
 */
#ifndef CELLGATE_PROCESS_HANDLE_H
#define CELLGATE_PROCESS_HANDLE_H

#include "process/child.h"

struct process_end {
    int start_error;            /* an errno, when its program could not be started */
    int status;                 /* as wait gives it */
    const struct rusage *usage; /* NULL when unknown */
    const char *cause;          /* NULL, or sentences that say more than the status would */
    bool is_certain;            /* false when only the way to it is known to be gone */
};
typedef void handle_ended_fn(void *context, const struct process_end *end);

struct handle;
struct handle_kind {
    /* To the process and its group. Does nothing after the end. */
    void (*signal)(struct handle *handle, int number);
    /* Kills what still runs, without calling `ended`, and frees the handle. */
    void (*destroy)(struct handle *handle);
};

/* The first member of a kind's own struct. */
struct handle {
    const struct handle_kind *kind;
    pid_t pid; /* 0 when it is not on this machine */
    /* The holder sets these before the loop runs again. `ended` may destroy the handle. */
    handle_ended_fn *ended;
    void *context;
};

/* Each takes the child over. */
struct handle *handle_of_child(struct child *child);
/* For a process on another machine, which the child, such as ssh, is the way to. */
struct handle *handle_through_child(struct child *child);

void handle_signal(struct handle *handle, int number);
/* Accepts NULL. */
void handle_destroy(struct handle *handle);

#endif
