/*
 * The work of cells that are not running: each has a stretch of activity of its own, which is cut
 * now and then, ever more seldom. For one thread at a time.
 */
#ifndef CELLGATE_CAPTURE_JOBS_H
#define CELLGATE_CAPTURE_JOBS_H

#include "capture/activity.h"

struct jobs;

struct job_stretch {
    char cell_id[SHORT_ID_SIZE];
    struct capture capture;
    const char *draft; /* the folder of its own store, or NULL */
    bool has_work;     /* for the upkeep */
};
/* May take the capture's contents. */
typedef void jobs_deliver_fn(void *context, struct job_stretch *stretch);

struct jobs_config {
    const struct workspace *workspace;
    const struct settings *settings;
    struct upkeep *upkeep; /* NULL away from the ledger, where a stretch has a store of its own */
    struct connections *connections;
    struct trace_area *area;
    double shortest_seconds;
    jobs_deliver_fn *deliver;
    void *context;
};

/* What the configuration points to must outlive it. */
struct jobs *jobs_new(const struct jobs_config *config);
/* Drops what was not finished. */
void jobs_destroy(struct jobs *jobs);

void jobs_add(struct jobs *jobs, uint64_t owner, const struct event *event);
/* Before any event: ends the stretch of another owner whose file it is about to destroy. */
void jobs_make_way(struct jobs *jobs, uint64_t owner, const struct event *event);
/* Makes that owner's evidence partial, and that of all who have a stretch. */
void jobs_doubt(struct jobs *jobs, uint64_t owner, const char *reason);

bool jobs_have_news(const struct jobs *jobs);
/* Ends the stretches that are due. Returns how long until the next, or -1. */
double jobs_tend(struct jobs *jobs);
void jobs_finish(struct jobs *jobs);

/* A cell's id as an event's owner, and back. */
uint64_t owner_of_cell(const char *cell_id);
void cell_of_owner(uint64_t owner, char cell_id[SHORT_ID_SIZE]);

#endif
