/* Gathers the lookups (record/lookups.h) of one stretch of activity. */
#ifndef CELLGATE_CAPTURE_LOOKUPS_H
#define CELLGATE_CAPTURE_LOOKUPS_H

#include "base/map.h"
#include "capture/event.h"

struct activity;

/* Starts as {0}. */
struct looks {
    struct map folders; /* of struct folder_looks */
    struct map awaited; /* by the number of a listing, the folder whose names are to follow */
    size_t count;
};

/* For TRACE_LISTED, TRACE_NAMES, TRACE_TESTED, TRACE_STATTED and TRACE_LINK_FOLLOWED. */
void looks_add(struct activity *activity, const struct event *event);
/* Once the stretch's changes are known. */
void looks_conclude(struct activity *activity, struct capture *capture);
void looks_clear(struct looks *looks);

#endif
