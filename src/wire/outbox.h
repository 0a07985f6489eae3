/* Messages that nobody can be sent yet. When they take too much room, the oldest go. */
#ifndef CELLGATE_WIRE_OUTBOX_H
#define CELLGATE_WIRE_OUTBOX_H

#include "wire/envelope.h"

/* Starts as {.room = BYTES}. Each message counts for a few kilobytes more than it holds. */
struct outbox {
    size_t room;
    size_t used;
    bool has_dropped;
    struct kept_message *first;
    struct kept_message *last;
};

void outbox_add(struct outbox *outbox, const struct outgoing *message);
/* Leaves it empty, having passed each message to `send`, which may be NULL. */
void outbox_empty(struct outbox *outbox,
                  void (*send)(void *context, const struct outgoing *message), void *context);

#endif
