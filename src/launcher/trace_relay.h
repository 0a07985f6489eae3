/*
 * Makes a trace area on another machine a part of the gateway's, so that the tracer and capture/
 * work as at home.
 *
 * The far end reads its ring at once and sends `events`, which the gateway writes into its own ring
 * as any traced process would. The far ring's tail moves only when the gateway's has passed them,
 * which `release` says. So a held event waits for the gateway, a read waits for nothing, and the
 * ring's size bounds what is on its way.
 *
 *   events   end, asks (for a release), loaded and effects for each runner, flag; the events
 *   release  end, interrupted, epoch; the clearances that are new
 *   jobs     the settings under which they may report
 */
#ifndef CELLGATE_LAUNCHER_TRACE_RELAY_H
#define CELLGATE_LAUNCHER_TRACE_RELAY_H

#include "launcher/duplex.h"
#include "process/launch.h"
#include "trace/protocol.h"

/* The far end's side. */
struct trace_sender;

/* NULL when nothing can be traced there. The arguments must outlive it. */
struct trace_sender *trace_sender_new(struct duplex *duplex, const char *workspace);
/* These all accept NULL. */
void trace_sender_destroy(struct trace_sender *sender);
void trace_sender_attach(struct trace_sender *sender, unsigned runner, struct launch *launch);
/* Sends all that was begun before the call. */
void trace_sender_catch_up(struct trace_sender *sender);
/* Around a task of that runner's. The second catches up too. */
void trace_sender_begin_task(struct trace_sender *sender, unsigned runner);
void trace_sender_end_cell(struct trace_sender *sender, unsigned runner);
/* Takes what concerns it from any frame of the gateway's. */
void trace_sender_take(struct trace_sender *sender, const struct frame *frame);

/* The gateway's side. */
struct trace_receiver;

/* It holds the duplex for that reason until the events are in the ring. */
struct trace_receiver *trace_receiver_new(struct duplex *duplex, unsigned hold_reason,
                                          struct trace_area *area);
/* These all accept NULL. */
void trace_receiver_destroy(struct trace_receiver *receiver);
void trace_receiver_take(struct trace_receiver *receiver, const struct frame *frame);
bool trace_receiver_owes_release(const struct trace_receiver *receiver);
/* Adds `epoch` and the runners' `cells`, and returns the members. */
json_t *trace_receiver_stamp(const struct trace_receiver *receiver, json_t *members);
/* The link ended before that runner was heard out. */
void trace_receiver_note_loss(struct trace_receiver *receiver, unsigned runner);

#endif
