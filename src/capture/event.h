/* One event from the tracer. Any process of a cell can forge one, so all of it is checked. */
#ifndef CELLGATE_CAPTURE_EVENT_H
#define CELLGATE_CAPTURE_EVENT_H

#include "record/capture.h"
#include "trace/protocol.h"

struct event {
    const void *bytes; /* all of it, as the tracer wrote it */
    size_t size;
    enum trace_kind kind;
    unsigned runner;
    uint64_t owner;      /* the cell whose work it is, or 0 for whichever runs */
    bool is_direct;      /* see TRACE_DIRECT */
    struct version seen; /* the first path's mode and fingerprint, as the process saw them */
    enum trace_blindness blindness;
    int64_t offset; /* of a patch */
    int64_t length;
    /* These point into the bytes. Both are absolute and plain, unless they name no file. */
    const char *path;
    const char *second; /* "" unless the kind has one */
};

/* Returns the size of the event at the start of `bytes`, or 0 when there is no valid one. */
size_t event_parse(const void *bytes, size_t size, struct event *event);

#endif
