/* What launcher.c (the job), stand_in.c (its runners) and explanation.c share. */
#ifndef CELLGATE_LAUNCHER_INTERNAL_H
#define CELLGATE_LAUNCHER_INTERNAL_H

#include "launcher/launcher.h"
#include "launcher/trace_relay.h"
#include "launcher/tunnel.h"
#include "process/child.h"

enum job_phase {
    JOB_ABSENT,
    JOB_WAITING, /* for the far end's greeting */
    JOB_JOINING,
    JOB_UP,
    JOB_ENDING
};

enum { HOLD_FOR_OUTPUT = 1, HOLD_FOR_EVENTS = 2 };

/* What belongs to one run of the launcher, and is cleared with it. */
struct launched {
    enum job_phase phase;
    struct child *child;
    double started;
    struct duplex duplex;
    struct tunnels tunnels;
    struct trace_receiver *trace;
    int stderr_fd;
    struct buf words; /* the latest that the launcher itself has written */
    char *host;       /* these two as the far end gave them; the second may be NULL */
    char *id;
    char *problem; /* why the gateway would not use it */
    bool was_up;
    bool was_given_up;
    bool was_terminated; /* the far end said so */
    bool has_exited;
    int status;
    int start_error;
    bool is_heard_out;
    enum duplex_end link_end;
    bool had_sigterm;
    struct timer patience;
};

struct launcher {
    struct loop *loop;
    const struct settings *settings;
    const struct workspace *workspace;
    const struct launcher_events *events;
    void *context;
    struct launched job;
    bool is_asked;
    bool is_winding_up;
    struct timer reminder;
    json_int_t last_number; /* of runners and tunnels */
    struct stand_in *runners[LANGUAGE_COUNT];
};

/* launcher.c: begins a job on these ends of its stdout and stdin. */
void launcher_open_job(struct launcher *launcher, int input, int output);

/* stand_in.c */
/* Whether a runner is starting or has a task. */
bool stand_ins_are_busy(const struct launcher *launcher);
/* False when the frame is not about a runner. */
bool stand_ins_take(struct launcher *launcher, const struct frame *frame);
/* The job is gone. `is_certain` when its processes are known to be. */
void stand_ins_end(struct launcher *launcher, const char *cause, bool is_certain);

/* explanation.c */
/* NULL, or why the far end that sent this greeting cannot be used. */
char *explain_greeting(const struct launcher *launcher, const struct frame *greeting);
char *explain_workspace(const struct launcher *launcher, const char *problem);
char *explain_wait(const struct launcher *launcher);
bool is_said_to_be_queued(const struct launched *job);
/* For a job that never came up, and for one that did. */
char *explain_failure(const struct launcher *launcher);
char *explain_end(const struct launcher *launcher, bool *is_certain);

#endif
