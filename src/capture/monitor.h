/*
 * Stands in for the gateway beside a job: it hears the job's tracer, saves old bytes, and leaves
 * reports in the workspace's inbox. It never opens the ledger.
 */
#ifndef CELLGATE_CAPTURE_MONITOR_H
#define CELLGATE_CAPTURE_MONITOR_H

#include "base/loop.h"
#include "ledger/workspace.h"
#include "process/launch.h"
#include "record/job_report.h"

struct monitor;

struct monitor_job {
    char cell_id[SHORT_ID_SIZE];
    struct mark mark;
    struct job_command command;
};

/*
 * Reports that the job has begun, and amends its launch. NULL leaves the cause in errno. The first
 * four arguments must outlive it.
 */
struct monitor *monitor_new(struct loop *loop, const struct workspace *workspace,
                            const struct settings *settings, struct monitor_job *job,
                            struct launch *launch);
/* Reports the rest and the end, and frees it. False, with errno, when any report was lost. */
bool monitor_end(struct monitor *monitor, int status, int64_t cpu_us, int64_t peak_rss_kb);

#endif
