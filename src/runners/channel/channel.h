/* The writing side of the ring, linked into each runner's shared object. Safe in any thread. */
#ifndef CELLGATE_RUNNERS_CHANNEL_CHANNEL_H
#define CELLGATE_RUNNERS_CHANNEL_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

#include "runners/channel/ring.h"

/* Maps the ring, and keeps the runner's descriptors from the programs that it starts. */
bool channel_open(void);
/* For a copy of the runner, whose output is to go nowhere. */
void channel_leave(void);
/* `kind` is RING_STDOUT or RING_STDERR. Any bytes will do: the gateway repairs them. */
void channel_text(enum ring_kind kind, const void *bytes, size_t size);
/*
 * One frame, in pieces: its line with the newline, then its parts. An urgent frame wakes the
 * gateway now; the others are seen within a few milliseconds.
 */
void channel_frame(const struct iovec *pieces, size_t count, bool urgent);

/* Tells the gateway that the runner acts on an interrupt. Safe in a signal handler. */
void channel_count_interrupt(void);
/* Before a task says that it has started. */
void channel_forget_interrupts(void);

#endif
