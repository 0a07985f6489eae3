/*
 * One stretch of file activity, a cell's or that between cells: events in, a capture out.
 *
 * Events only nominate a path. Its state is taken before the first thing that may change it, and
 * again at the end, and the two are compared. So a call that failed, an open that changed nothing
 * and a temporary file leave no trace, and a process killed halfway still does.
 */
#ifndef CELLGATE_CAPTURE_ACTIVITY_H
#define CELLGATE_CAPTURE_ACTIVITY_H

#include "capture/event.h"
#include "ledger/workspace.h"
#include "versions/upkeep.h"

enum { ACTIVITY_FILE_LIMIT = 100000 };

struct activity;
struct connections;

/* For one thread at a time. The arguments must outlive it. */
struct activity *activity_new(const struct workspace *workspace, const struct settings *settings,
                              struct upkeep *upkeep, struct connections *connections);
void activity_destroy(struct activity *activity);
struct store *activity_store(struct activity *activity);
/* Where the tracer is told what it need not wait for. Comes before any event. */
void activity_share(struct activity *activity, struct trace_area *area);
/* Does a little that the events so far make likely to be needed. False when there is nothing. */
bool activity_work_ahead(struct activity *activity);

/* The stretch is this cell's; without the call it is background. */
void activity_own(struct activity *activity, const char *cell_id, bool pinned);
/* All its stretches are a job's. Others work beside a job, so the workspace is never scanned. */
void activity_own_job(struct activity *activity);
/* From now on, a sandbox's private files are looked at as this runner sees them. 0 is none. */
void activity_look_through(struct activity *activity, pid_t runner);
void activity_add(struct activity *activity, const struct event *event);
/* A path that a runner says it read, in the ledger's spelling. `local` lets it be looked at. */
void activity_add_reported(struct activity *activity, const char *path, bool local);
/* Makes the evidence partial. The first reason is the one given. */
void activity_doubt(struct activity *activity, const char *reason);
/* The same, and has the workspace scanned now and at the end for what no event tells. */
void activity_go_blind(struct activity *activity, const char *reason);
/* The evidence is partial for something untraceable that an earlier stretch started or loaded. */
void activity_stay_blind(struct activity *activity, enum trace_blindness reason);

bool activity_has_news(const struct activity *activity);
/* Whether the stretch may have changed what is at this absolute path. */
bool activity_has_changed(const struct activity *activity, const char *path);
/* Whether the event could enter a capture at all. */
bool activity_would_count(struct activity *activity, const struct event *event);
/* Whether a file is mapped for writing, and must be looked at even when there is no news. */
bool activity_has_mappings(const struct activity *activity);

/* What is to be done once a stretch is recorded. */
struct leftovers {
    bool has_journal; /* which can then go */
    bool has_work;    /* for the upkeep */
};

/* Ends the stretch and starts the next. Adds lines for the user to `warning`. */
struct leftovers activity_finish(struct activity *activity, struct capture *capture,
                                 struct buf *warning);
/* After that, for a job that has a store of its own: makes that whole, and closes it. */
void activity_rest(struct activity *activity, struct capture *capture);

#endif
