/*
 * Gathers the sources of one stretch of activity. Each traced end of a connection reports its use,
 * so a connection whose other end never did leads outside the kernel's processes. A runner may
 * know a better name for it than an address, but only a connection that was used makes a source.
 */
#ifndef CELLGATE_CAPTURE_SOURCES_H
#define CELLGATE_CAPTURE_SOURCES_H

#include "base/map.h"
#include "capture/event.h"

/* What all stretches know, since a connection's ends may be in two. Starts as {0}. */
struct connections {
    struct map ends;  /* of struct end: all that were ever used */
    struct map hosts; /* of struct strv: the names that led to each IP address */
    int64_t stretch;  /* counts the cells, and the times between */
    uint64_t excused; /* an owner that is a worker, whose own connections are no source */
};
void connections_free(struct connections *connections);

struct talks {
    struct connections *all;
    struct map present;  /* of struct talk: the ends that this stretch used */
    struct map requests; /* of struct request, by server: the URLs that this stretch asked for */
};

/* For TRACE_TALKED, TRACE_RESOLVED and TRACE_NAMED. */
void talks_add(struct talks *talks, const struct event *event);
/* Ends the stretch. Returns why its evidence is partial, or NULL. */
char *talks_conclude(struct talks *talks, struct capture *capture, bool is_job);
void talks_free(struct talks *talks);

#endif
