#include "process/job.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/pipe_writer.h"

enum { READ_CHUNK = 65536, EXTRA_FD = 3 };

struct collector {
    struct job *job;
    int fd;
    struct buf *into;
};

struct job {
    struct loop *loop;
    struct child *child;
    struct pipe_writer input;
    struct collector outputs[3];
    struct timer deadline;
    struct job_result result;
    job_text_fn *text;
    bool ends_at_line;
    double grace;
    job_done_fn *done;
    void *context;
};

static void close_collector(struct collector *collector)
{
    loop_unwatch(collector->job->loop, collector->fd);
    fs_close(&collector->fd);
}

/* True when more may be waiting. */
static bool collect(struct collector *collector)
{
    struct buf *into = collector->into;
    ssize_t got = read(collector->fd, buf_reserve(into, READ_CHUNK), READ_CHUNK);
    if (got < 0)
        return errno == EINTR;
    struct job *job = collector->job;
    if (job->text != NULL && into != &job->result.extra)
        job->text(job->context, into == &job->result.err, into->data + into->size, (size_t)got);
    else
        buf_resize(into, into->size + (size_t)got);
    if (into->size > JOB_OUTPUT_LIMIT)
        job_cancel(job);
    else if (got > 0)
        return true;
    close_collector(collector);
    return false;
}

static void on_deadline(void *context)
{
    job_cancel(context);
}

void job_abandon(struct job *job)
{
    if (job == NULL)
        return;
    loop_timer_stop(job->loop, &job->deadline);
    child_destroy(job->child);
    pipe_writer_close(&job->input);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        close_collector(&job->outputs[i]);
    job_result_free(&job->result);
    free(job);
}

static void finish(struct job *job)
{
    job->done(job->context, &job->result);
    job_abandon(job);
}

static void on_output(void *context)
{
    struct collector *collector = context;
    struct job *job = collector->job;
    collect(collector);
    if (!job->ends_at_line || job->result.cut_short || !strchr(buf_text(&job->result.out), '\n'))
        return;
    job->result.running = job->child;
    job->child = NULL;
    finish(job);
}

static void on_ended(void *context, int status, const struct rusage *usage)
{
    struct job *job = context;
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        while (collect(&job->outputs[i]))
            continue;
    job->result.status = status;
    job->result.start_error = child_start_error(job->child);
    finish(job);
}

struct job *job_start(struct loop *loop, struct launch *launch, const struct buf *input,
                      double timeout, job_done_fn *done, void *context)
{
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){.loop = loop, .done = done, .context = context};
    pipe_writer_init(&job->input, loop, input ? launch_pipe_to_child(launch, STDIN_FILENO) : -1);
    job->outputs[0] =
        (struct collector){job, launch_pipe_from_child(launch, STDOUT_FILENO), &job->result.out};
    job->outputs[1] =
        (struct collector){job, launch_pipe_from_child(launch, STDERR_FILENO), &job->result.err};
    int extra = launch->fds[EXTRA_FD] < 0 ? launch_pipe_from_child(launch, EXTRA_FD) : -1;
    job->outputs[2] = (struct collector){job, extra, &job->result.extra};
    job->child = child_start(loop, launch, on_ended, job);
    job->result.start_error = job->child ? 0 : errno;
    launch_free(launch);
    if (job->child == NULL) {
        finish(job);
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        loop_watch(loop, job->outputs[i].fd, POLLIN, on_output, &job->outputs[i]);
    if (input != NULL)
        pipe_writer_write(&job->input, input->data, input->size);
    pipe_writer_end(&job->input);
    if (timeout > 0)
        loop_timer_start(loop, &job->deadline, timeout, on_deadline, job);
    return job;
}

void job_stream(struct job *job, job_text_fn *text)
{
    job->text = text;
}

void job_allow_grace(struct job *job, double seconds)
{
    job->grace = seconds;
}

void job_end_at_line(struct job *job)
{
    job->ends_at_line = true;
}

void job_cancel(struct job *job)
{
    if (job->grace > 0 && job->result.cut_short && job->deadline.armed)
        return;
    bool is_asked = job->grace > 0 && !job->result.cut_short;
    job->result.cut_short = true;
    child_signal(job->child, is_asked ? SIGTERM : SIGKILL);
    if (is_asked)
        loop_timer_start(job->loop, &job->deadline, job->grace, on_deadline, job);
}

struct waiter {
    struct loop *loop;
    struct job_result *result;
};

static void hand_over(void *context, struct job_result *result)
{
    struct waiter *waiter = context;
    *waiter->result = *result;
    *result = (struct job_result){0};
    loop_stop(waiter->loop);
}

void job_run(struct launch *launch, const struct buf *input, double timeout,
             struct job_result *result)
{
    struct waiter waiter = {loop_new(), result};
    void (*before)(int) = signal(SIGPIPE, SIG_IGN);
    job_start(waiter.loop, launch, input, timeout, hand_over, &waiter);
    loop_run(waiter.loop);
    loop_destroy(waiter.loop);
    signal(SIGPIPE, before);
}

bool job_succeeded(const struct job_result *result)
{
    return result->start_error == 0 && !result->cut_short && WIFEXITED(result->status) &&
           WEXITSTATUS(result->status) == 0;
}

void job_result_free(struct job_result *result)
{
    buf_free(&result->out);
    buf_free(&result->err);
    buf_free(&result->extra);
    child_destroy(result->running);
    result->running = NULL;
}
