/*
 * Gathers the sources of one stretch of activity. Each traced end of a connection reports its use,
 * so a connection whose other end never did leads outside the kernel's processes.
 */
#ifndef CELLGATE_CAPTURE_SOURCES_H
#define CELLGATE_CAPTURE_SOURCES_H

#include "base/map.h"
#include "capture/event.h"

/* Starts as {0}. */
struct talks {
    struct map present; /* of struct talk: the ends that this stretch used */
    struct map ends;    /* for each end that was ever used, the latest stretch that did */
    int64_t stretch;
};

/* For TRACE_TALKED. */
void talks_add(struct talks *talks, const struct event *event);
/* Ends the stretch. Returns why its evidence is partial, or NULL. */
char *talks_conclude(struct talks *talks, struct capture *capture);
void talks_free(struct talks *talks);

#endif
