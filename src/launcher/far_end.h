/* The process that a launcher starts on the other machine; see protocol.h. */
#ifndef CELLGATE_LAUNCHER_FAR_END_H
#define CELLGATE_LAUNCHER_FAR_END_H

#include "config/settings.h"
#include "launcher/trace_relay.h"
#include "launcher/tunnel.h"
#include "record/record.h"

/* Serves a gateway on stdin and stdout, until it goes or the job is ended. */
void far_end_run(void);

/* The rest is between far_end.c and far_process.c. */

struct far_end {
    struct loop *loop;
    struct duplex duplex;
    struct tunnels tunnels;
    struct trace_sender *trace;
    struct settings settings;
    char *workspace; /* NULL until it has joined */
    struct far_process *processes[LANGUAGE_COUNT];
    bool is_congested;
    bool is_ending;
};

/* Carries out a frame about a runner. */
void far_process_take(struct far_end *far, const struct frame *frame);
/* These accept NULL. */
void far_process_hold(struct far_process *process, bool held);
void far_process_signal(struct far_process *process, int number);
/* Kills it, and tells nobody. */
void far_process_destroy(struct far_process *process);

#endif
