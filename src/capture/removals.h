/*
 * Removing many files, as `rm -r` does. Waiting for the gateway before each would cost several
 * times the removal. So once a stretch has removed a few, the small files beside them are saved
 * ahead, many in one transaction, and cleared: the tracer lets those go without waiting.
 */
#ifndef CELLGATE_CAPTURE_REMOVALS_H
#define CELLGATE_CAPTURE_REMOVALS_H

#include <dirent.h>

#include "base/map.h"
#include "record/capture.h"

struct activity;

/* Starts as {0}. */
struct removals {
    size_t count;
    size_t used;      /* of `saved` */
    struct map saved; /* of struct version, by path */
    char *folder;     /* of the latest */
    DIR *listing;     /* what is left of that to look at, or NULL */
};

/* After a file's removal was announced. */
void removals_add(struct activity *activity, const char *path);
/* Completes the version if it was saved ahead. The file may be gone by now. */
bool removals_recall(struct activity *activity, const char *path, struct version *version);
/* Saves a few more. False when there was nothing to do. */
bool removals_work_ahead(struct activity *activity);
void removals_clear(struct removals *removals);

#endif
