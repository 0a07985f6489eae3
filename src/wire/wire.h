/* The five Jupyter sockets. */
#ifndef CELLGATE_WIRE_WIRE_H
#define CELLGATE_WIRE_WIRE_H

#include "wire/iopub.h"
#include "wire/message.h"

struct wire;

/* It has no ports yet: nothing arrives, and what is sent is lost. `session` must outlive it. */
struct wire *wire_new(struct loop *loop, const char *session);
/* Gives queued messages a moment to leave. */
void wire_destroy(struct wire *wire);
/*
 * Binds the sockets and starts the heartbeat. Input wakes the loop; the caller then takes it with
 * wire_receive before each sleep. Returns NULL, or else a sentence, and then has no ports.
 * A port of 0 is picked, and entered in the connection.
 */
char *wire_open(struct wire *wire, struct connection *connection);
/* Frees the ports and forgets the key. Unless it `flushes`, queued messages are dropped. */
void wire_close(struct wire *wire, bool flushes);

/* The next valid message on shell, control or stdin, or NULL. Others are dropped and logged. */
struct message *wire_receive(struct wire *wire, enum channel channel);
/* While a channel is muted its input stays queued in ZeroMQ and does not wake the loop. */
void wire_mute(struct wire *wire, enum channel channel, bool muted);
/* To the client that sent `request`. False when that client is not connected on `channel`. */
bool wire_send(struct wire *wire, enum channel channel, const struct message *request,
               const struct outgoing *message);
/* It lasts until the wire is closed. */
struct iopub *wire_iopub(struct wire *wire);
/* Whether anything was sent since the last call. Sending can hide new input from the loop. */
bool wire_take_activity(struct wire *wire);

#endif
