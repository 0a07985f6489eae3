/* A job's life: queued, greeted, up, and ended in one of several ways. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "config/resources.h"
#include "launcher/internal.h"
#include "launcher/protocol.h"

enum { MOST_WORDS = 8192, LAST_READS = 16 };
static const double reminder_seconds = 0.1;
static const double long_wait_seconds = 3;
/* For each step of ending it: its input is closed, it gets SIGTERM, and then SIGKILL. */
static const double step_seconds = 2;
static const double last_saves_seconds = 15;

static void start_job(struct launcher *launcher);

static void answer(struct launcher *launcher, const char *problem)
{
    loop_timer_stop(launcher->loop, &launcher->reminder);
    if (!launcher->is_asked)
        return;
    launcher->is_asked = false;
    launcher->events->answered(launcher->context, problem);
}

static void keep_words(void *context, const char *bytes, size_t size)
{
    struct buf *words = &((struct launcher *)context)->job.words;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != '\0')
            buf_putc(words, bytes[i]);
    if (words->size > MOST_WORDS)
        buf_consume(words, words->size - MOST_WORDS);
}

static void on_stderr(void *context)
{
    struct launcher *launcher = context;
    char bytes[MOST_WORDS];
    ssize_t got = read(launcher->job.stderr_fd, bytes, sizeof bytes);
    if (got > 0)
        keep_words(launcher, bytes, (size_t)got);
    else if (got == 0)
        loop_unwatch(launcher->loop, launcher->job.stderr_fd);
}

static void clear_job(struct launcher *launcher)
{
    struct launched *job = &launcher->job;
    if (job->phase == JOB_ABSENT)
        return;
    trace_receiver_destroy(job->trace);
    tunnels_clear(&job->tunnels);
    duplex_close(&job->duplex);
    child_destroy(job->child);
    loop_timer_stop(launcher->loop, &job->patience);
    loop_unwatch(launcher->loop, job->stderr_fd);
    fs_close(&job->stderr_fd);
    buf_free(&job->words);
    free(job->host);
    free(job->id);
    free(job->problem);
    *job = (struct launched){0};
}

static void conclude(void *context)
{
    struct launcher *launcher = context;
    struct launched *job = &launcher->job;
    for (int i = 0; i < LAST_READS; i++)
        on_stderr(launcher);
    bool has_failed = !job->was_up && !job->was_given_up;
    bool is_certain = false;
    char *sentence = has_failed ? explain_failure(launcher) : explain_end(launcher, &is_certain);
    stand_ins_end(launcher, sentence, is_certain);
    clear_job(launcher);
    if (has_failed)
        answer(launcher, sentence);
    else if (launcher->is_asked)
        start_job(launcher);
    free(sentence);
}

/* SIGTERM comes first, since it lets srun tell the scheduler. */
static void press(void *context)
{
    struct launcher *launcher = context;
    struct launched *job = &launcher->job;
    child_signal(job->child, job->had_sigterm ? SIGKILL : SIGTERM);
    loop_timer_start(launcher->loop, &job->patience, step_seconds,
                     job->had_sigterm ? conclude : press, launcher);
    job->had_sigterm = true;
}

/* A far end leaves when its input closes, and its launcher with it; `grace` is for that. */
static void end_job(struct launcher *launcher, double grace)
{
    struct launched *job = &launcher->job;
    job->phase = JOB_ENDING;
    duplex_flush(&job->duplex);
    pipe_writer_end(&job->duplex.output);
    duplex_hold(&job->duplex, HOLD_FOR_OUTPUT, false);
    if (job->has_exited && job->is_heard_out)
        loop_timer_start(launcher->loop, &job->patience, 0, conclude, launcher);
    else if (job->has_exited)
        loop_timer_stop(launcher->loop, &job->patience);
    else if (!job->had_sigterm)
        loop_timer_start(launcher->loop, &job->patience, grace, press, launcher);
}

static void on_exited(void *context, int status, const struct rusage *usage)
{
    struct launcher *launcher = context;
    launcher->job.has_exited = true;
    launcher->job.status = status;
    launcher->job.start_error = child_start_error(launcher->job.child);
    duplex_call_last(&launcher->job.duplex);
    end_job(launcher, 0);
}

static void on_link_ended(void *context, enum duplex_end end)
{
    struct launcher *launcher = context;
    launcher->job.is_heard_out = true;
    launcher->job.link_end = end;
    end_job(launcher, end == DUPLEX_SILENT ? 0 : step_seconds);
}

/* Takes the problem. */
static void refuse(struct launcher *launcher, char *problem)
{
    replace_string(&launcher->job.problem, problem);
    end_job(launcher, step_seconds);
}

static void send_join(struct launcher *launcher)
{
    const struct settings *settings = launcher->settings;
    char *root = launcher->workspace->root;
    char *here = getcwd(NULL, 0);
    char *folder = here ? here : root;
    struct stat status = {0};
    stat(root, &status);
    const struct blob *parts[] = {&(struct blob){.data = root, .size = strlen(root)},
                                  &(struct blob){.data = folder, .size = strlen(folder)}};
    duplex_send(&launcher->job.duplex,
                json_pack("{ss sI sf sI sb}", "type", "join", "inode", (json_int_t)status.st_ino,
                          "link_timeout", settings->link_timeout, "memory_limit",
                          (json_int_t)settings->memory_limit, "trace", settings->trace),
                parts, COUNT_OF(parts));
    free(here);
}

static void on_greeting(struct launcher *launcher, const struct frame *frame)
{
    struct launched *job = &launcher->job;
    const char *host = json_text(frame->members, "host");
    replace_string(&job->host, xstrdup(host ? host : "the other machine"));
    replace_string(&job->id, xstrdup(json_text(frame->members, "job")));
    char *problem = explain_greeting(launcher, frame);
    if (problem != NULL) {
        refuse(launcher, problem);
        return;
    }
    job->phase = JOB_JOINING;
    duplex_insist(&job->duplex, launcher->settings->link_timeout);
    send_join(launcher);
}

static void on_joined(struct launcher *launcher, const char *problem)
{
    if (problem != NULL) {
        refuse(launcher, explain_workspace(launcher, problem));
        return;
    }
    launcher->job.phase = JOB_UP;
    launcher->job.was_up = true;
    buf_free(&launcher->job.words);
    answer(launcher, NULL);
}

static void on_frame(void *context, const struct frame *frame)
{
    struct launcher *launcher = context;
    struct launched *job = &launcher->job;
    if (stand_ins_take(launcher, frame) || tunnels_take(&job->tunnels, frame))
        return;
    if (text_is(frame->type, "events")) {
        trace_receiver_take(job->trace, frame);
    } else if (text_is(frame->type, "far") && job->phase != JOB_ENDING) {
        on_greeting(launcher, frame);
    } else if (text_is(frame->type, "joined") && job->phase == JOB_JOINING) {
        on_joined(launcher, json_text(frame->members, "problem"));
    } else if (text_is(frame->type, "warned") && job->phase == JOB_UP) {
        launcher->events->warned(launcher->context);
    } else if (text_is(frame->type, "ending")) {
        /* It leaves by itself, once the savers have finished. */
        job->was_terminated = true;
        job->phase = JOB_ENDING;
    }
}

static void on_beat(void *context)
{
    struct launched *job = &((struct launcher *)context)->job;
    if (job->trace != NULL)
        duplex_send(&job->duplex,
                    trace_receiver_stamp(job->trace, json_pack("{ss}", "type", "beat")), NULL, 0);
}

static void let_go(void *context)
{
    end_job(context, step_seconds);
}

static void on_saves_in(void *context)
{
    struct launcher *launcher = context;
    if (launcher->is_winding_up && launcher->job.phase == JOB_UP)
        let_go(launcher);
}

/*
 * ssh hands its words to a shell and srun does not, so no quoting suits both. A path that needs
 * some is given to a shell on its input instead, which it reads no further.
 */
static void add_far_command(struct launch *launch, struct buf *input)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@,:";
    const char *program = resource_program();
    if (program[strspn(program, plain)] == '\0') {
        strv_add_each(&launch->argv, program, FAR_COMMAND, NULL);
        return;
    }
    strv_add(&launch->argv, "/bin/sh");
    buf_puts(input, "exec '");
    for (; *program != '\0'; program++)
        buf_printf(input, *program == '\'' ? "'\\%c'" : "%c", *program);
    buf_puts(input, "' " FAR_COMMAND "\n");
}

static bool expects_more(void *context)
{
    const struct launcher *launcher = context;
    return stand_ins_are_busy(launcher) && !trace_receiver_owes_release(launcher->job.trace);
}

void launcher_open_job(struct launcher *launcher, int input, int output)
{
    static const struct duplex_events events = {on_frame, keep_words, on_link_ended, on_beat,
                                                expects_more};
    struct launched *job = &launcher->job;
    *job = (struct launched){.phase = JOB_WAITING,
                             .started = clock_monotonic(),
                             .tunnels = {&job->duplex, on_saves_in, launcher, NULL},
                             .stderr_fd = -1};
    duplex_open(&job->duplex, launcher->loop, input, output, &events, launcher);
}

static void start_job(struct launcher *launcher)
{
    struct launched *job = &launcher->job;
    struct launch launch;
    struct buf input = {0};
    launch_init(&launch);
    strv_extend(&launch.argv, &launcher->settings->launcher);
    add_far_command(&launch, &input);
    launch.ignore_sigint = launch.needs_notice = true;
    launcher_open_job(launcher, launch_pipe_from_child(&launch, STDOUT_FILENO),
                      launch_pipe_to_child(&launch, STDIN_FILENO));
    job->stderr_fd = launch_pipe_from_child(&launch, STDERR_FILENO);
    job->child =
        job->stderr_fd < 0 ? NULL : child_start(launcher->loop, &launch, on_exited, launcher);
    if (job->child != NULL) {
        loop_watch(launcher->loop, job->stderr_fd, POLLIN, on_stderr, launcher);
        pipe_writer_write(&job->duplex.output, input.data, input.size);
    } else {
        job->problem = xasprintf("Cannot start %s, which the launcher setting names: %s.",
                                 launch.argv.items[0], strerror(errno));
        job->has_exited = job->is_heard_out = true;
        end_job(launcher, 0);
    }
    launch_free(&launch);
    buf_free(&input);
}

static void remind(void *context)
{
    struct launcher *launcher = context;
    const struct launched *job = &launcher->job;
    loop_timer_start(launcher->loop, &launcher->reminder, reminder_seconds, remind, launcher);
    if (job->phase != JOB_WAITING ||
        !(is_said_to_be_queued(job) || clock_monotonic() - job->started > long_wait_seconds))
        return;
    char *sentence = explain_wait(launcher);
    launcher->events->waiting(launcher->context, sentence);
    free(sentence);
}

void launcher_prepare(struct launcher *launcher)
{
    launcher->is_asked = true;
    loop_timer_start(launcher->loop, &launcher->reminder, reminder_seconds, remind, launcher);
    if (launcher->job.phase == JOB_UP)
        answer(launcher, NULL);
    else if (launcher->job.phase == JOB_ABSENT)
        start_job(launcher);
}

void launcher_give_up(struct launcher *launcher)
{
    if (!launcher->is_asked)
        return;
    launcher->job.was_given_up = true;
    if (launcher->job.phase != JOB_ENDING)
        end_job(launcher, 0);
    answer(launcher, "The wait for the job was given up.");
}

bool launcher_wind_up(struct launcher *launcher)
{
    struct launched *job = &launcher->job;
    if (!launcher->is_winding_up && job->phase != JOB_ABSENT && !job->patience.armed &&
        !job->has_exited)
        loop_timer_start(launcher->loop, &job->patience,
                         job->tunnels.first ? last_saves_seconds : 0, let_go, launcher);
    launcher->is_winding_up = true;
    return job->phase == JOB_ABSENT;
}

bool launcher_is_up(const struct launcher *launcher)
{
    return launcher->job.phase == JOB_UP;
}

struct launcher *launcher_new(struct loop *loop, const struct settings *settings,
                              const struct workspace *workspace,
                              const struct launcher_events *events, void *context)
{
    struct launcher *launcher = xmalloc(sizeof *launcher);
    *launcher = (struct launcher){.loop = loop,
                                  .settings = settings,
                                  .workspace = workspace,
                                  .events = events,
                                  .context = context};
    return launcher;
}

void launcher_destroy(struct launcher *launcher)
{
    loop_timer_stop(launcher->loop, &launcher->reminder);
    clear_job(launcher);
    free(launcher);
}
