/* Tells whether the connection that a message came on is still there. */
#ifndef CELLGATE_WIRE_ROSTER_H
#define CELLGATE_WIRE_ROSTER_H

#include <stdint.h>
#include <zmq.h>

#include "base/loop.h"

struct roster;

/* A connection. Descriptors are reused, so one is known by when it was let in as well. */
struct peer {
    int fd; /* -1 when ZeroMQ does not say */
    uint64_t admitted;
};

/* For one socket of the context, before it is bound. */
struct roster *roster_new(struct loop *loop, void *zmq, void *socket);
void roster_destroy(struct roster *roster);

struct peer roster_peer_of(const zmq_msg_t *message);
/* Takes in all departures up to now. */
void roster_update(struct roster *roster);
/* As of the last update. */
bool roster_has_left(const struct roster *roster, struct peer peer);

#endif
