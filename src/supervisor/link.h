/* The pipes and the ring to one runner, as one ordered run of text and frames. */
#ifndef CELLGATE_SUPERVISOR_LINK_H
#define CELLGATE_SUPERVISOR_LINK_H

#include <stdint.h>

#include "base/loop.h"
#include "process/launch.h"
#include "supervisor/frames.h"

struct link;

/* The link must not be destroyed from inside these. */
struct link_events {
    void (*text)(void *context, bool is_stderr, const char *bytes, size_t size);
    frame_fn *frame;
    /* `offence` is a static phrase. No frame follows. */
    void (*broken)(void *context, const char *offence);
    void (*closed)(void *context);
};

/* Puts the runner's ends into the launch. NULL with errno when there are no descriptors left. */
struct link *link_new(struct loop *loop, struct launch *launch, bool own_channels,
                      const struct link_events *events, void *context);
/* Accepts NULL. */
void link_destroy(struct link *link);

void link_write(struct link *link, bool on_control, const char *bytes, size_t size);
/* For the `save` or `load` that is sent next. The socket stays the caller's. */
bool link_pass_socket(struct link *link, int socket);
/* While held nothing is read, so the runner waits once its pipes and ring are full. */
void link_hold(struct link *link, bool held);
/* Reads all that a dead runner left. */
void link_drain(struct link *link);
/* The peak of the largest child that the runner has ever waited for; 0 when unknown. */
int64_t link_children_peak_kb(const struct link *link);
/*
 * VS Code and pkill signal the runner as well as the gateway. Passing that on would be a second
 * interrupt, in the middle of the code that cleans up after the first. `given` counts those of its
 * current task, from 0. False when it is left to the caller to send SIGINT.
 */
bool link_interrupt(struct link *link, bool may_echo, bool by_frame, uint32_t *given);
/* What the runner wrote as a fatal signal struck it; "" for nothing. */
const char *link_last_words(struct link *link);

#endif
