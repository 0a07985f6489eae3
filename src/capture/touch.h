/* The inside of an activity, which activity.c fills and conclude.c sums up. */
#ifndef CELLGATE_CAPTURE_TOUCH_H
#define CELLGATE_CAPTURE_TOUCH_H

#include "base/ids.h"
#include "capture/activity.h"
#include "capture/lookups.h"
#include "capture/removals.h"
#include "capture/sources.h"
#include "store/platform.h"
#include "versions/backlog.h"
#include "versions/journal.h"
#include "versions/scope.h"
#include "versions/upkeep.h"
#include "versions/versioner.h"

/* One path's story. Its name is its key in `touches`. */
struct touch {
    struct version before; /* as the stretch found it */
    struct version last;   /* as the latest event left it, for a file that only the runner sees */
    struct touch *next_read;
    struct touch *next_changed;
    bool met;          /* `before` is set */
    bool listed;       /* it is among the `reads` */
    bool read;         /* `before` was */
    bool read_back;    /* what the stretch itself put there was */
    bool moved;        /* `before` went to another name */
    bool linked;       /* or gained one */
    bool loaded;       /* or was loaded as a shared library */
    bool nominated;    /* it may have changed */
    bool edited;       /* in place, otherwise than by appending */
    bool replaced;     /* whatever is there at the end owes nothing to `before` */
    bool rewritten;    /* it certainly was created or emptied */
    bool held;         /* `before` is kept by a link that is yet to be settled */
    bool promised;     /* or by a promise */
    bool arrived;      /* a rename put something here */
    bool racy;         /* `before` was so new that an edit may leave its fingerprint */
    bool copies_early; /* `before` was read within `input_limit`, and is pending */
    int32_t patches;
    int64_t patched_bytes;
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
    struct upkeep *upkeep;
    struct trace_area *area;
    struct map evictions_told;
    struct safe_path_looker lookers[2]; /* a rename's two ends take turns */
    struct map mappings; /* of struct version: files mapped for writing, as last seen */
    struct map warned;   /* paths whose edits in place were said to be beyond undoing */

    struct map touches;
    struct map unsaved;  /* by look, the touches whose `before` is yet to be kept */
    struct map unkept;   /* see unkept.c */
    struct map outdated; /* of struct version: what was read, where `before` is a later state */
    double first_change; /* on the wall clock */
    struct touch_list reads;
    struct touch_list changes;
    struct looks looks;
    struct talks talks;
    struct capture of_jobs; /* its marks, and what their reports hold but for files */
    bool is_job;
    char *doubt;
    bool scanning;
    struct map baseline; /* of struct sighting */
    char cell_id[SHORT_ID_SIZE];
    struct platform_moment began; /* the cell */
    bool pinned;
    struct journal journal;
    struct removals removals;
    uint64_t bytes_read;
    size_t touches_copied; /* before an untraceable program */
    bool wrote_unlisted;
    struct strv credentials;
    bool overflowed; /* changes went unsaved */
};

static inline bool is_outside(const char *path)
{
    return path[0] == '/';
}

/* Notes that the path may have changed from `before`, which no event announced. */
struct touch *touch_unannounced(struct activity *activity, const char *path,
                                const struct version *before);
/* NULL when the path does not count. `seen` is its state according to the event. */
struct touch *touch_for(struct activity *activity, const char *path, const struct version *seen,
                        bool may_change);
void touch_nominate(struct activity *activity, struct touch *touch);
void touch_list_as_read(struct activity *activity, struct touch *touch, enum trace_kind kind);
/* The best that can be said of a state that is no longer on the disk, or is not ours to copy. */
struct version touch_from_memory(struct activity *activity, const char *path, struct version seen);

/* What is about to happen to the bytes at a path. */
enum threat {
    THREAT_PARTIAL, /* an append, or a write whose range is told */
    THREAT_WRITE,
    THREAT_MOVE,
    THREAT_LEAVING, /* a move to where nothing follows them */
    THREAT_REMOVAL,
};
void touch_removal(struct activity *activity, const char *path, const struct version *seen,
                   enum threat threat);

/* old_bytes.c */

/* NULL when the path does not count, or the wait was interrupted. */
struct touch *before_change(struct activity *activity, const char *path, const struct version *seen,
                            enum threat threat);
void old_bytes_add_write(struct activity *activity, const char *path, const struct event *event);
/* An untraceable program may destroy anything, so all that is pending is copied first. */
void old_bytes_before_blindness(struct activity *activity);
void touch_settle(struct activity *activity, struct touch *touch);
void touch_fulfil(struct activity *activity, struct touch *touch);
void touch_journal(struct activity *activity, const char *path, const struct version *version,
                   enum journal_fate fate);

void renames_add(struct activity *activity, const char *from, const struct event *event);

/* For a path that does not count. */
void unkept_note(struct activity *activity, const char *path, bool is_folder, bool is_removal);
void unkept_conclude(struct activity *activity, struct capture *capture);

void losses_limit_inputs(struct activity *activity, struct capture *capture);
void losses_report(struct activity *activity, const struct capture *capture, bool has_grown,
                   struct buf *warning);

/* Before a change: a file that became empty during the cell, unannounced, is no old version. */
void second_look_at_empty(struct activity *activity, struct touch *touch,
                          const struct version *seen);
/* Finds unannounced changes to the files that were touched, and follows unannounced renames. */
void second_look_at_end(struct activity *activity);

void job_news_add(struct activity *activity, const struct event *event);
/* At the end of a cell, before all else. */
void job_news_collect(struct activity *activity);
void job_news_conclude(struct activity *activity, struct capture *capture);

void scan_begin(struct activity *activity);
/* If the path is no longer as the first scan found it, an unseen program has changed it. */
void scan_reconcile(struct activity *activity, const char *path, const struct version *now);
void scan_end(struct activity *activity);

/* True when it leaves work for the upkeep. */
bool conclude(struct activity *activity, struct capture *capture, struct buf *warning);

#endif
