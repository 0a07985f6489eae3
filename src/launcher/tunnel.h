/*
 * Sockets whose other end is across the link, for saves and loads. Both sides are alike: `bytes`
 * carries what was read, `taken` says how much was written, which makes room for more, and `shut`
 * is the end. Each names its `tunnel`. The room is small, so that no cell queues behind a save.
 */
#ifndef CELLGATE_LAUNCHER_TUNNEL_H
#define CELLGATE_LAUNCHER_TUNNEL_H

#include "launcher/duplex.h"

/* Starts with its first three members set. */
struct tunnels {
    struct duplex *duplex;
    loop_fn *emptied; /* the last one has closed */
    void *context;
    struct tunnel *first;
};

/* Takes the socket. */
void tunnels_add(struct tunnels *tunnels, json_int_t id, int socket);
/* False when the frame is of another type. */
bool tunnels_take(struct tunnels *tunnels, const struct frame *frame);
/* For when the link is gone. */
void tunnels_clear(struct tunnels *tunnels);

#endif
