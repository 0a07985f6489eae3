/*
 * Publishing, with a queue for each client.
 *
 * A plain PUB socket drops whatever a slow client has no room for, an idle included. Here nothing
 * is dropped for a client that keeps reading: the kernel holds the runner back instead. A client
 * that has stopped reading misses output, is told so, and still gets every status; the others are
 * not held up by it.
 */
#ifndef CELLGATE_WIRE_IOPUB_H
#define CELLGATE_WIRE_IOPUB_H

#include "base/loop.h"
#include "wire/envelope.h"

struct iopub;

/* Takes an XPUB socket that is not yet bound. */
struct iopub *iopub_new(struct loop *loop, void *zmq, void *socket, struct sender *sender);
void iopub_destroy(struct iopub *iopub);

void iopub_publish(struct iopub *iopub, const struct outgoing *message);
/*
 * Publishes at the next iopub_flush, or ahead of the next message. Sending wakes other threads and
 * the clients, which then compete for the processor with the work that the message announces. It
 * takes `content`, and `type` must last.
 */
void iopub_publish_soon(struct iopub *iopub, const char *type, struct blob *parent,
                        struct buf *content);
void iopub_flush(struct iopub *iopub);
/* Welcomes new subscribers and forgets those that left. */
void iopub_poll(struct iopub *iopub);
size_t iopub_count_subscribers(const struct iopub *iopub);
/* Keeps what is published until so many clients, who are reconnecting, have subscribed again. */
void iopub_await(struct iopub *iopub, size_t count);
/* True while a client that is still reading lags far behind. */
bool iopub_is_congested(struct iopub *iopub);
/* True when there are clients, and all have stopped reading: output would reach none. */
bool iopub_has_only_stalled_clients(struct iopub *iopub);

#endif
