/*
 * A runner that another process holds, on another machine. It stands for the link and the meter as
 * well as the handle, so the watchdog and the crash report work on it as on one at home.
 */
#ifndef CELLGATE_SUPERVISOR_FAR_RUNNER_H
#define CELLGATE_SUPERVISOR_FAR_RUNNER_H

#include "process/handle.h"
#include "supervisor/link.h"
#include "supervisor/meter.h"

struct far_runner;

/* The first three are as their namesakes in link.h. */
struct far_runner_kind {
    void (*write)(struct far_runner *runner, bool on_control, const char *bytes, size_t size);
    bool (*pass_socket)(struct far_runner *runner, int socket);
    void (*hold)(struct far_runner *runner, bool held);
    /* Has that task measured and sampled, until its last frame. */
    void (*watch)(struct far_runner *runner, unsigned long id);
    /* As reach_interrupt. */
    void (*interrupt)(struct far_runner *runner, bool may_echo, bool by_frame);
};

struct far_runner {
    struct handle handle; /* which frees all of it */
    const struct far_runner_kind *kind;
    const char *host;
    /* The holder sets these. They get the handle's context. */
    const struct link_events *events;
    void (*sampled)(void *context, int64_t kb);

    /* As of the frame or the end that is being delivered. */
    struct reading reading;
    int64_t children_peak_kb;
    int64_t headroom;
    char *folder;
    char *last_words;
    bool oom_kill_seen;
    bool is_heard_out; /* all that it said has arrived */
};

#endif
