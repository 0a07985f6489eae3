/* The inside of an activity, which activity.c fills, scan.c adds to and conclude.c sums up. */
#ifndef CELLGATE_CAPTURE_TOUCH_H
#define CELLGATE_CAPTURE_TOUCH_H

#include "base/ids.h"
#include "capture/activity.h"
#include "capture/lookups.h"
#include "capture/sources.h"
#include "versions/scope.h"
#include "versions/versioner.h"

/* One path's story. Its name is its key in `touches`. */
struct touch {
    struct version before; /* as the stretch found it */
    struct version last;   /* as the latest event left it, for a file that only the runner sees */
    struct touch *next_read;
    struct touch *next_changed;
    bool met;       /* `before` is set */
    bool read;      /* `before` was */
    bool read_back; /* what the stretch itself put there was */
    bool moved;     /* `before` went to another name */
    bool linked;    /* or gained one */
    bool loaded;    /* or was loaded as a shared library */
    bool nominated; /* it may have changed */
    bool edited;    /* in place, otherwise than by appending */
    bool replaced;  /* whatever is there at the end owes nothing to `before` */
    bool rewritten; /* it certainly was created or emptied */
    bool held;      /* `before` is kept by a link that is yet to be settled */
};

struct touch_list {
    struct touch *first;
    struct touch **end;
};

struct activity {
    const struct workspace *workspace;
    bool confined; /* the runner may see other files than the gateway does, outside the workspace */
    pid_t runner;  /* whose view of those is taken, or 0 */
    struct scope *scope;
    struct versioner versioner;
    struct map mappings; /* of struct version: files mapped for writing, as last seen */
    struct map warned;   /* paths whose edits in place were said to be beyond undoing */

    struct map touches;
    struct map unsaved;  /* by look, the touches whose `before` is yet to be kept */
    struct map outdated; /* of struct version: what was read, where `before` is a later state */
    double first_change; /* on the wall clock */
    struct touch_list reads;
    struct touch_list changes;
    struct looks looks;
    struct talks talks;
    char *doubt;
    bool scanning;
    struct map baseline; /* of struct sighting */
    char cell_id[SHORT_ID_SIZE];
    bool pinned;
    int journal;
    bool wrote_unlisted;
    bool overflowed; /* changes went unsaved */
};

static inline bool is_outside(const char *path)
{
    return path[0] == '/';
}

/* Notes that the path may have changed from `before`, which no event announced. */
struct touch *touch_unannounced(struct activity *activity, const char *path,
                                const struct version *before);
void touch_settle(struct activity *activity, struct touch *touch);

void scan_begin(struct activity *activity);
/* If the path is no longer as the first scan found it, an unseen program has changed it. */
void scan_reconcile(struct activity *activity, const char *path, const struct version *now);
void scan_end(struct activity *activity);

void conclude(struct activity *activity, struct capture *capture, struct buf *warning);

#endif
