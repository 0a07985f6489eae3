#include "capture/jobs.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "store/promise.h"
#include "versions/inbox.h"

#define LONGEST_SECONDS 600.0
/* A cut between a call's announcement and the call would lose the old bytes, so it is put off. */
#define CALM_SECONDS 1.0
#define LONGEST_DELAY 30.0

/* Each has the ledger and the store open. */
enum { MOST_AT_WORK = 32 };

struct stretch {
    uint64_t owner;
    struct workspace workspace;
    struct activity *activity;
    double due; /* 0 while it has nothing to tell */
    double due_at_latest;
    double logging_until;
};

struct jobs {
    struct jobs_config config;
    struct stretch **stretches;
    size_t count;
    struct map cuts; /* by cell, how often the clock has ended its stretch */
};

uint64_t owner_of_cell(const char *cell_id)
{
    return strtoull(cell_id + strlen("c-"), NULL, 16);
}

void cell_of_owner(uint64_t owner, char cell_id[SHORT_ID_SIZE])
{
    snprintf(cell_id, SHORT_ID_SIZE, "c-%012" PRIx64, owner & TRACE_CELL_MASK);
}

struct jobs *jobs_new(const struct jobs_config *config)
{
    struct jobs *jobs = xmalloc(sizeof *jobs);
    *jobs = (struct jobs){.config = *config};
    return jobs;
}

static void drop(struct jobs *jobs, size_t at)
{
    struct stretch *stretch = jobs->stretches[at];
    activity_destroy(stretch->activity);
    workspace_free(&stretch->workspace);
    free(stretch);
    jobs->count--;
    memmove((void *)&jobs->stretches[at], (void *)&jobs->stretches[at + 1],
            (jobs->count - at) * sizeof(void *));
}

void jobs_destroy(struct jobs *jobs)
{
    while (jobs->count > 0)
        drop(jobs, 0);
    free((void *)jobs->stretches);
    map_free(&jobs->cuts);
    free(jobs);
}

static bool has_grown_a_file(const struct capture *capture)
{
    for (size_t i = 0; i < capture->change_count; i++) {
        const struct fingerprint *before = &capture->changes[i].before.fingerprint;
        const struct fingerprint *after = &capture->changes[i].after.fingerprint;
        if (before->size >= PROMISE_SMALLEST && before->inode == after->inode &&
            before->size < after->size)
            return true;
    }
    return false;
}

/*
 * Returns whether the stretch is still in the list: for a file that stays mapped, or for a log,
 * whose old states would be lost with an append that was under way at the cut.
 */
static bool finish(struct jobs *jobs, size_t at)
{
    struct stretch *stretch = jobs->stretches[at];
    struct job_stretch done = {.capture.evidence = EVIDENCE_COMPLETE,
                               .draft = jobs->config.upkeep ? NULL : stretch->workspace.ledger};
    struct buf unheard = {0};
    cell_of_owner(stretch->owner, done.cell_id);
    /* So that a descriptor which stays in use is reported to the next stretch. */
    jobs->config.area->epoch++;
    done.has_work = activity_finish(stretch->activity, &done.capture, &unheard).has_work;
    if (jobs->config.upkeep == NULL)
        activity_rest(stretch->activity, &done.capture);
    else if (has_grown_a_file(&done.capture))
        stretch->logging_until = clock_monotonic() + LONGEST_DELAY;
    jobs->config.deliver(jobs->config.context, &done);
    capture_free(&done.capture);
    buf_free(&unheard);
    stretch->due = 0;
    bool stays =
        clock_monotonic() < stretch->logging_until || activity_has_mappings(stretch->activity);
    if (!stays)
        drop(jobs, at);
    return stays;
}

static int64_t *cuts_of(struct jobs *jobs, uint64_t owner)
{
    char cell_id[SHORT_ID_SIZE];
    cell_of_owner(owner, cell_id);
    return map_number(&jobs->cuts, cell_id);
}

static size_t begin(struct jobs *jobs, uint64_t owner)
{
    const struct jobs_config *config = &jobs->config;
    const char *root = config->workspace->root;
    if (jobs->count >= MOST_AT_WORK && finish(jobs, 0))
        drop(jobs, 0);
    struct stretch *stretch = xcalloc(1, sizeof *stretch);
    stretch->owner = owner;
    stretch->workspace = (struct workspace){
        xstrdup(root), config->upkeep ? xstrdup(config->workspace->ledger) : inbox_draft(root)};
    stretch->activity =
        activity_new(&stretch->workspace, config->settings, config->upkeep, config->connections);
    activity_share(stretch->activity, config->area);
    activity_own_job(stretch->activity);
    ARRAY_ADD(jobs->stretches, jobs->count, stretch);
    return jobs->count - 1;
}

static size_t stretch_for(struct jobs *jobs, uint64_t owner)
{
    size_t at = 0;
    while (at < jobs->count && jobs->stretches[at]->owner != owner)
        at++;
    at = at < jobs->count ? at : begin(jobs, owner);
    if (jobs->stretches[at]->due == 0) {
        double wait = jobs->config.shortest_seconds;
        for (int64_t cuts = *cuts_of(jobs, owner); cuts > 0 && wait < LONGEST_SECONDS; cuts--)
            wait *= 2;
        jobs->stretches[at]->due = clock_monotonic() + wait;
        jobs->stretches[at]->due_at_latest = jobs->stretches[at]->due + LONGEST_DELAY;
    }
    return at;
}

void jobs_add(struct jobs *jobs, uint64_t owner, const struct event *event)
{
    size_t at = stretch_for(jobs, owner);
    struct stretch *stretch = jobs->stretches[at];
    activity_add(stretch->activity, event);
    if (trace_is_held(event->kind))
        stretch->due =
            fmax(stretch->due, fmin(clock_monotonic() + CALM_SECONDS, stretch->due_at_latest));
    if (event->kind == TRACE_JOB && event->seen.mode == NEWS_SETTLED)
        finish(jobs, at);
}

/* Appends are left alone: two who take turns at one log would be cut at every line. */
void jobs_make_way(struct jobs *jobs, uint64_t owner, const struct event *event)
{
    if (event->kind < TRACE_WILL_REPLACE || event->kind > TRACE_WILL_RENAME)
        return;
    for (size_t i = jobs->count; i-- > 0;) {
        const struct stretch *stretch = jobs->stretches[i];
        if (stretch->owner != owner && (activity_has_changed(stretch->activity, event->path) ||
                                        activity_has_changed(stretch->activity, event->second)))
            finish(jobs, i);
    }
}

void jobs_doubt(struct jobs *jobs, uint64_t owner, const char *reason)
{
    stretch_for(jobs, owner);
    for (size_t i = 0; i < jobs->count; i++)
        activity_doubt(jobs->stretches[i]->activity, reason);
}

bool jobs_have_news(const struct jobs *jobs)
{
    return jobs->count > 0;
}

double jobs_tend(struct jobs *jobs)
{
    double wait = -1;
    for (size_t i = jobs->count; i-- > 0;) {
        const struct stretch *stretch = jobs->stretches[i];
        double left = stretch->due - clock_monotonic();
        if (stretch->due != 0 && left <= 0) {
            ++*cuts_of(jobs, stretch->owner);
            finish(jobs, i);
        } else if (stretch->due != 0 && (wait < 0 || left < wait)) {
            wait = left;
        }
    }
    return wait;
}

void jobs_finish(struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->count;)
        i += finish(jobs, i);
}
