#include "capture/monitor.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/worker.h"
#include "capture/jobs.h"
#include "capture/preload.h"
#include "capture/sources.h"
#include "capture/trace_reader.h"
#include "store/platform.h"
#include "versions/inbox.h"

#define NAP_SECONDS 0.01
#define STALL_SECONDS 0.001
/* A cut makes a version of each file that is half written, so it comes seldom. */
#define SHORTEST_STRETCH_SECONDS 30.0

struct monitor {
    const struct workspace *workspace;
    struct monitor_job *job;
    uint64_t owner;
    struct trace_reader *reader;
    struct trace_area *area;
    struct connections connections;
    struct jobs *jobs;
    pthread_t thread;
    _Atomic bool stopping;
    _Atomic bool stopped;
    bool is_worker;
    struct map made_outside; /* which a later stretch would take for inputs */
    struct map lost;         /* the cells that a report did not reach */
    int failure;
};

static void post(struct monitor *monitor, struct job_report *report, const char *draft)
{
    if (map_find(&monitor->lost, report->cell_id) != NULL)
        replace_string(&report->capture.evidence_reason, xstrdup("a job could not write a report"));
    if (!inbox_post(monitor->workspace->root, report, draft)) {
        monitor->failure = errno;
        map_add(&monitor->lost, report->cell_id);
    }
}

static void post_mark(struct monitor *monitor, struct capture *capture, const char *draft)
{
    const struct monitor_job *job = monitor->job;
    struct job_report report = {.capture = *capture, .command = job->command};
    memcpy(report.cell_id, job->cell_id, sizeof report.cell_id);
    ARRAY_ADD(report.capture.marks, report.capture.mark_count, job->mark);
    post(monitor, &report, draft);
    *capture = report.capture;
}

static void leave_out_own_files(struct monitor *monitor, struct capture *capture)
{
    struct capture kept = {0};
    for (size_t i = 0; i < capture->input_count; i++) {
        const struct file_input *input = &capture->inputs[i];
        if (map_find(&monitor->made_outside, input->path) == NULL)
            capture_add_input(&kept, input->path, input->kind, &input->version);
    }
    for (size_t i = 0; i < capture->change_count; i++) {
        const struct file_change *change = &capture->changes[i];
        if (change->path[0] == '/' && change->before.mode == 0 && !monitor->is_worker)
            map_add(&monitor->made_outside, change->path);
        capture_add_change(&kept, change->path, &change->before, &change->after, change->read_back);
    }
    capture_swap_files(capture, &kept);
    capture_free(&kept);
}

static void deliver(void *context, struct job_stretch *stretch)
{
    struct monitor *monitor = context;
    struct capture *capture = &stretch->capture;
    if (!text_is(stretch->cell_id, monitor->job->cell_id)) {
        struct job_report report = {.capture = *capture};
        memcpy(report.cell_id, stretch->cell_id, sizeof report.cell_id);
        post(monitor, &report, stretch->draft);
        *capture = report.capture;
    } else if (capture_has_news(capture)) {
        leave_out_own_files(monitor, capture);
        post_mark(monitor, capture, stretch->draft);
    } else {
        fs_remove_tree(stretch->draft);
    }
}

static void note_losses(struct monitor *monitor)
{
    uint32_t effects = atomic_exchange(&monitor->area->runners[0].effects, 0);
    if (trace_reader_take_loss(monitor->reader) || (effects & TRACE_LOST_EVENT))
        jobs_doubt(monitor->jobs, monitor->owner, "some file events were lost");
}

static void on_event(void *context, const struct event *event, uint64_t position)
{
    struct monitor *monitor = context;
    uint64_t owner = event->owner != 0 ? event->owner : monitor->owner;
    if (event->kind == TRACE_JOB)
        note_losses(monitor);
    if (event->kind == TRACE_JOB && event->seen.mode == NEWS_SERVING) {
        monitor->is_worker = true;
        monitor->connections.excused = monitor->owner;
    } else {
        jobs_make_way(monitor->jobs, owner, event);
        jobs_add(monitor->jobs, owner, event);
    }
}

static void *watch(void *context)
{
    struct monitor *monitor = context;
    struct trace_area *area = monitor->area;
    while (!monitor->stopping) {
        uint32_t doorbell = area->doorbell;
        enum trace_reader_progress progress =
            trace_reader_read(monitor->reader, area->head, on_event, monitor);
        note_losses(monitor);
        double sleep = jobs_tend(monitor->jobs);
        area->wake_wanted = progress == TRACE_READER_IDLE;
        if (progress != TRACE_READER_IDLE || !trace_reader_is_empty(monitor->reader))
            sleep = progress == TRACE_READER_STALLED ? STALL_SECONDS : NAP_SECONDS;
        platform_wait(&area->doorbell, doorbell, sleep);
    }
    monitor->stopped = true;
    return NULL;
}

static void begin(struct monitor *monitor, const struct settings *settings)
{
    struct trace_area *area = monitor->area = trace_reader_area(monitor->reader);
    trace_reader_allow_jobs(monitor->reader, settings);
    area->is_job = true;
    area->runners[0].cell = monitor->owner;
    monitor->jobs =
        jobs_new(&(struct jobs_config){monitor->workspace, settings, NULL, &monitor->connections,
                                       area, SHORTEST_STRETCH_SECONDS, deliver, monitor});
    struct capture nothing = {0};
    post_mark(monitor, &nothing, NULL);
    capture_free(&nothing);
    monitor->thread = thread_start(watch, monitor);
}

struct monitor *monitor_new(struct loop *loop, const struct workspace *workspace,
                            const struct settings *settings, struct monitor_job *job,
                            struct launch *launch)
{
    char *library = inbox_make(workspace->root) ? preload_library() : NULL;
    if (library == NULL)
        return NULL;
    char *address = preload_address(false);
    struct trace_reader *reader = trace_reader_new(loop, address);
    struct monitor *monitor = NULL;
    if (reader != NULL) {
        monitor = xmalloc(sizeof *monitor);
        *monitor = (struct monitor){.workspace = workspace,
                                    .job = job,
                                    .owner = owner_of_cell(job->cell_id),
                                    .reader = reader};
        trace_reader_publish(reader, workspace->root, library);
        preload_amend(launch, library, address, 0);
        begin(monitor, settings);
    }
    free(address);
    free(library);
    return monitor;
}

bool monitor_end(struct monitor *monitor, int status, int64_t cpu_us, int64_t peak_rss_kb)
{
    for (monitor->stopping = true; !monitor->stopped; usleep(100))
        trace_reader_ring(monitor->reader);
    pthread_join(monitor->thread, NULL);
    uint64_t end = monitor->area->head;
    while (trace_reader_read(monitor->reader, end, on_event, monitor) == TRACE_READER_STALLED)
        usleep((useconds_t)(STALL_SECONDS * 1e6));
    note_losses(monitor);
    if (!monitor->area->runners[0].loaded)
        jobs_doubt(monitor->jobs, monitor->owner, "the job's program cannot be traced");
    monitor->area->closed = 1;
    jobs_finish(monitor->jobs);

    struct monitor_job *job = monitor->job;
    struct capture nothing = {0};
    job->mark.has_ended = true;
    job->command.status = status;
    job->command.cpu_us = cpu_us;
    job->command.peak_rss_kb = peak_rss_kb;
    post_mark(monitor, &nothing, NULL);
    capture_free(&nothing);

    int failure = monitor->failure;
    jobs_destroy(monitor->jobs);
    connections_free(&monitor->connections);
    trace_reader_destroy(monitor->reader);
    map_free(&monitor->made_outside);
    map_free(&monitor->lost);
    free(monitor);
    errno = failure;
    return failure == 0;
}
