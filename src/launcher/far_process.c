/* A runner as the far end holds it: with the link, meter and sampling that it would have at home.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "launcher/far_end.h"
#include "process/child.h"
#include "process/mailbox.h"
#include "process/memory.h"
#include "supervisor/link.h"
#include "supervisor/meter.h"
#include "supervisor/watchdog.h"

/* A scheduler signals a job's processes one by one, and the runner's end may be seen first. */
static const double job_end_seconds = 0.2;

struct far_process {
    struct far_end *far;
    json_int_t number;
    enum language language;
    struct child *child;
    struct link *link;
    struct meter *meter;
    struct watchdog *sampler;
    char *watched;       /* a task's id */
    uint32_t interrupts; /* in that task */
    bool was_killed;
    int64_t headroom;
    double headroom_read_at;
    json_t *end; /* while it waits to be sent */
    struct timer end_due;
};

static json_t *members_for(const struct far_process *process, const char *type)
{
    return json_pack("{ss sI}", "type", type, "runner", process->number);
}

static void send_with(struct far_process *process, const char *type, const char *key, json_t *value)
{
    json_t *members = members_for(process, type);
    json_object_set_new(members, key, value);
    duplex_send(&process->far->duplex, members, NULL, 0);
}

static void send_vitals(struct far_process *process)
{
    if (clock_monotonic() - process->headroom_read_at > 1) {
        process->headroom = memory_headroom();
        process->headroom_read_at = clock_monotonic();
    }
    struct reading reading = meter_read(process->meter);
    json_t *members =
        json_pack("{ss sI sf sI sI sI sI}", "type", "vitals", "runner", process->number,
                  "cpu_seconds", reading.cpu_seconds, "peak_kb", (json_int_t)reading.peak_kb,
                  "resident_kb", (json_int_t)reading.resident_kb, "children_peak_kb",
                  (json_int_t)link_children_peak_kb(process->link), "headroom",
                  (json_int_t)process->headroom);
    char *folder = meter_folder(process->meter);
    duplex_send_bytes(&process->far->duplex, members, folder, folder ? strlen(folder) : 0);
    free(folder);
}

static void on_text(void *context, bool is_stderr, const char *bytes, size_t size)
{
    struct far_process *process = context;
    json_t *members = members_for(process, "text");
    json_object_set_new(members, "stderr", json_boolean(is_stderr));
    duplex_send_bytes(&process->far->duplex, members, bytes, size);
}

/* What the gateway looks at when such a frame comes must be there before it. */
static void send_ahead_of(struct far_process *process, const struct frame *frame)
{
    bool is_done = text_is(frame->type, "done");
    bool ends_task = is_done || text_is(frame->type, "reply");
    bool is_ready = text_is(frame->type, "ready");
    if (is_done)
        trace_sender_end_cell(process->far->trace, process->language);
    else if (ends_task || is_ready)
        trace_sender_catch_up(process->far->trace);
    if (is_ready && process->meter == NULL) {
        process->meter = meter_new(child_pid(process->child), false);
        send_vitals(process);
    } else if (ends_task && process->watched != NULL &&
               text_is(json_text(frame->members, "id"), process->watched)) {
        replace_string(&process->watched, NULL);
        watchdog_stop(process->sampler, 0);
        send_vitals(process);
    }
}

static void on_frame(void *context, const struct frame *frame)
{
    struct far_process *process = context;
    send_ahead_of(process, frame);
    json_t *members = json_copy(frame->members);
    json_object_del(members, "parts");
    json_object_set_new(members, "from", json_integer(process->number));
    duplex_send(&process->far->duplex, members, (const struct blob *const *)frame->parts,
                frame->part_count);
}

static void on_broken(void *context, const char *offence)
{
    send_with(context, "broken", "offence", json_string(offence));
}

static void send_closed(void *context)
{
    struct far_process *process = context;
    duplex_send(&process->far->duplex, members_for(process, "closed"), NULL, 0);
}

/* It is news only if the runner lives on. */
static void on_closed(void *context)
{
    struct far_process *process = context;
    if (process->end == NULL)
        loop_timer_start(process->far->loop, &process->end_due, job_end_seconds, send_closed,
                         process);
}

static void on_sampled(void *context, int64_t kb)
{
    send_with(context, "sample", "kb", json_integer(kb));
}

static void send_end(void *context)
{
    struct far_process *process = context;
    duplex_send(&process->far->duplex, json_incref(process->end), NULL, 0);
    far_process_destroy(process);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void on_ended(void *context, int status, const struct rusage *usage)
{
    struct far_process *process = context;
    const struct meter *meter = process->meter;
    link_drain(process->link);
    if (process->watched != NULL)
        trace_sender_end_cell(process->far->trace, process->language);
    else
        trace_sender_catch_up(process->far->trace);
    double cpu_seconds = seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime) -
                         (meter ? meter_cpu_at_start(meter) : 0);
    process->end = json_pack(
        "{ss sI si si sf sI sb so}", "type", "ended", "runner", process->number, "status", status,
        "start_error", child_start_error(process->child), "cpu_seconds", cpu_seconds, "peak_kb",
        (json_int_t)usage->ru_maxrss, "oom_kill_seen", meter != NULL && meter_saw_oom_kill(meter),
        "last_words", json_from_text(link_last_words(process->link)));
    bool may_be_jobs_end = WIFSIGNALED(status) && !process->was_killed &&
                           (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGKILL);
    loop_timer_start(process->far->loop, &process->end_due, may_be_jobs_end ? job_end_seconds : 0,
                     send_end, process);
}

/* The part holds strings, each ended by a NUL. */
static void add_strings(struct strv *list, const struct blob *part)
{
    for (size_t at = 0; at < part->size; at += strlen(part->data + at) + 1)
        strv_add(list, part->data + at);
}

/* The rest of the environment is the job's own, such as the GPUs that it was given. */
static void change_variables(struct launch *launch, const struct blob *part)
{
    struct strv changes = {0};
    add_strings(&changes, part);
    for (size_t i = 0; i < changes.count; i++) {
        char *equals = strchr(changes.items[i], '=');
        if (equals != NULL)
            *equals = '\0';
        launch_setenv(launch, changes.items[i], equals ? equals + 1 : NULL);
    }
    strv_free(&changes);
}

/* Returns 0 or an errno. */
static int start_child(struct far_process *process, const struct frame *frame)
{
    static const struct link_events events = {on_text, on_frame, on_broken, on_closed};
    struct far_end *far = process->far;
    struct launch launch;
    launch_init(&launch);
    add_strings(&launch.argv, frame_part(frame, 0));
    change_variables(&launch, frame_part(frame, 1));
    launch_setenv(&launch, "_CELLGATE_FAR", "1");
    launch.ignore_sigint = json_flag(frame->members, "ignore_sigint", false);
    launch.ignore_warnings = true;
    trace_sender_attach(far->trace, process->language, &launch);
    process->link = link_new(far->loop, &launch, json_flag(frame->members, "own_channels", false),
                             &events, process);
    if (process->link != NULL && launch.argv.count > 0 && !far->is_ending)
        process->child = child_start(far->loop, &launch, on_ended, process);
    int error = process->child ? 0 : far->is_ending ? ECANCELED : errno;
    launch_free(&launch);
    return error;
}

static void start(struct far_end *far, const struct frame *frame)
{
    static const struct watchdog_actions sampling = {.sampled = on_sampled};
    enum language language =
        json_count(frame->members, "language", 0) == LANGUAGE_R ? LANGUAGE_R : LANGUAGE_PYTHON;
    far_process_destroy(far->processes[language]);
    struct far_process *process = far->processes[language] = xmalloc(sizeof *process);
    *process = (struct far_process){
        .far = far, .number = json_count(frame->members, "runner", 0), .language = language};
    process->sampler = watchdog_new(far->loop, &far->settings, &sampling, process);
    int error = start_child(process, frame);
    if (process->child != NULL) {
        far_process_hold(process, far->is_congested);
        return;
    }
    send_with(process, "ended", "start_error", json_integer(error));
    far_process_destroy(process);
}

static void watch(struct far_process *process, const struct frame *frame)
{
    if (process->meter == NULL)
        return;
    replace_string(&process->watched, xstrdup(json_text(frame->members, "id")));
    process->interrupts = 0;
    meter_start(process->meter);
    watchdog_start(process->sampler, child_pid(process->child), 0, false);
    trace_sender_begin_task(process->far->trace, process->language);
}

static void interrupt(struct far_process *process, bool may_echo, bool by_frame)
{
    if (!link_interrupt(process->link, may_echo, by_frame, &process->interrupts))
        far_process_signal(process, SIGINT);
}

/* Without a runner to take it, the socket closes at once, and so does its tunnel. */
static void pass_socket(struct far_end *far, struct far_process *process, const struct frame *frame)
{
    int ends[2];
    if (mailbox_pair(ends) && process != NULL)
        link_pass_socket(process->link, ends[1]);
    close(ends[1]);
    tunnels_add(&far->tunnels, json_count(frame->members, "tunnel", 0), ends[0]);
}

void far_process_take(struct far_end *far, const struct frame *frame)
{
    struct far_process *process = NULL;
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        if (far->processes[i] != NULL && far->processes[i]->end == NULL &&
            far->processes[i]->number == json_count(frame->members, "runner", 0))
            process = far->processes[i];
    if (text_is(frame->type, "start"))
        start(far, frame);
    else if (text_is(frame->type, "socket"))
        pass_socket(far, process, frame);
    else if (text_is(frame->type, "signal"))
        far_process_signal(process, (int)json_count(frame->members, "number", 0));
    else if (process != NULL && text_is(frame->type, "interrupt"))
        interrupt(process, json_flag(frame->members, "may_echo", false),
                  json_flag(frame->members, "by_frame", false));
    else if (process != NULL && text_is(frame->type, "watch"))
        watch(process, frame);
    else if (process != NULL && text_is(frame->type, "write"))
        link_write(process->link, json_flag(frame->members, "control", false),
                   frame_part(frame, 0)->data, frame_part(frame, 0)->size);
}

void far_process_hold(struct far_process *process, bool held)
{
    if (process != NULL)
        link_hold(process->link, held);
}

void far_process_signal(struct far_process *process, int number)
{
    if (process == NULL)
        return;
    process->was_killed |= number == SIGKILL;
    child_signal(process->child, number);
}

void far_process_destroy(struct far_process *process)
{
    if (process == NULL)
        return;
    process->far->processes[process->language] = NULL;
    loop_timer_stop(process->far->loop, &process->end_due);
    child_destroy(process->child);
    watchdog_destroy(process->sampler);
    link_destroy(process->link);
    meter_destroy(process->meter);
    json_decref(process->end);
    free(process->watched);
    free(process);
}
