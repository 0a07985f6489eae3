/* What the supervisor holds in place of a runner that the far end has started. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "launcher/internal.h"

struct stand_in {
    struct far_runner runner; /* first, so that the rest is found from it and from its handle */
    struct launcher *launcher;
    enum language language;
    json_int_t number;
    bool is_busy; /* until its next vitals */
    char *offence;
    struct process_end end;
    struct rusage usage;
};

static struct launched *job_of(const struct stand_in *stand_in)
{
    return &stand_in->launcher->job;
}

static json_t *members_for(const struct stand_in *stand_in, const char *type, const char *key,
                           json_t *value)
{
    return json_pack("{ss sI so}", "type", type, "runner", stand_in->number, key, value);
}

static void send_signal(struct handle *handle, int number)
{
    const struct stand_in *stand_in = (struct stand_in *)handle;
    duplex_send(&job_of(stand_in)->duplex,
                members_for(stand_in, "signal", "number", json_integer(number)), NULL, 0);
}

static void destroy(struct handle *handle)
{
    struct stand_in *stand_in = (struct stand_in *)handle;
    if (!stand_in->runner.is_heard_out) {
        send_signal(handle, SIGKILL);
        trace_receiver_note_loss(job_of(stand_in)->trace, stand_in->language);
    }
    stand_in->launcher->runners[stand_in->language] = NULL;
    duplex_hold(&job_of(stand_in)->duplex, HOLD_FOR_OUTPUT, false);
    free(stand_in->runner.folder);
    free(stand_in->runner.last_words);
    free(stand_in->offence);
    free(stand_in);
}

static void write_input(struct far_runner *runner, bool on_control, const char *bytes, size_t size)
{
    const struct stand_in *stand_in = (struct stand_in *)runner;
    struct launched *job = job_of(stand_in);
    json_t *members = members_for(stand_in, "write", "control", json_boolean(on_control));
    duplex_send_bytes(&job->duplex, trace_receiver_stamp(job->trace, members), bytes, size);
    duplex_flush(&job->duplex);
}

static bool pass_socket(struct far_runner *runner, int socket)
{
    const struct stand_in *stand_in = (struct stand_in *)runner;
    struct launched *job = job_of(stand_in);
    json_int_t id = ++stand_in->launcher->last_number;
    duplex_send(&job->duplex, members_for(stand_in, "socket", "tunnel", json_integer(id)), NULL, 0);
    tunnels_add(&job->tunnels, id, fcntl(socket, F_DUPFD_CLOEXEC, 0));
    return true;
}

static void hold(struct far_runner *runner, bool held)
{
    struct launched *job = job_of((struct stand_in *)runner);
    duplex_hold(&job->duplex, HOLD_FOR_OUTPUT, held && job->phase == JOB_UP);
}

static void watch(struct far_runner *runner, unsigned long id)
{
    struct stand_in *stand_in = (struct stand_in *)runner;
    stand_in->is_busy = true;
    runner->reading.cpu_seconds = -1;
    runner->reading.peak_kb = -1;
    duplex_send(&job_of(stand_in)->duplex,
                members_for(stand_in, "watch", "id", json_sprintf("%lu", id)), NULL, 0);
}

static void interrupt(struct far_runner *runner, bool may_echo, bool by_frame)
{
    const struct stand_in *stand_in = (struct stand_in *)runner;
    json_t *members = members_for(stand_in, "interrupt", "may_echo", json_boolean(may_echo));
    json_object_set_new(members, "by_frame", json_boolean(by_frame));
    duplex_send(&job_of(stand_in)->duplex, members, NULL, 0);
}

static void add_string(struct buf *list, const char *text, size_t size)
{
    buf_add(list, text, size);
    buf_putc(list, '\0');
}

/* NAME=value for what the launch has set, and NAME for what it has removed. */
static void list_changes(struct buf *list, const struct launch *launch)
{
    struct launch plain;
    launch_init(&plain);
    for (size_t i = 0; i < plain.env.count; i++)
        if (!strv_contains(&launch->env, plain.env.items[i]))
            add_string(list, plain.env.items[i], strcspn(plain.env.items[i], "="));
    for (size_t i = 0; i < launch->env.count; i++) {
        const char *entry = launch->env.items[i];
        if (!strv_contains(&plain.env, entry) || text_starts_with(entry, "JPY_SESSION_NAME="))
            add_string(list, entry, strlen(entry));
    }
    launch_free(&plain);
}

static void send_start(const struct stand_in *stand_in, const struct runner_spec *spec,
                       const struct launch *launch)
{
    struct buf words = {0};
    struct buf changes = {0};
    for (size_t i = 0; i < launch->argv.count; i++)
        add_string(&words, launch->argv.items[i], strlen(launch->argv.items[i]));
    list_changes(&changes, launch);
    const struct blob *parts[] = {&(struct blob){.data = words.data, .size = words.size},
                                  &(struct blob){.data = changes.data, .size = changes.size}};
    duplex_send(&job_of(stand_in)->duplex,
                json_pack("{ss sI si sb sb}", "type", "start", "runner", stand_in->number,
                          "language", spec->language, "own_channels", spec->traits.has_own_channels,
                          "ignore_sigint", launch->ignore_sigint),
                parts, COUNT_OF(parts));
    buf_free(&words);
    buf_free(&changes);
}

struct far_runner *launcher_start(struct launcher *launcher, const struct runner_spec *spec,
                                  const struct launch *launch, struct trace_area *area)
{
    static const struct handle_kind handle_kind = {send_signal, destroy};
    static const struct far_runner_kind kind = {write_input, pass_socket, hold, watch, interrupt};
    struct launched *job = &launcher->job;
    if (job->trace == NULL && area != NULL)
        job->trace = trace_receiver_new(&job->duplex, HOLD_FOR_EVENTS, area);
    struct stand_in *stand_in = launcher->runners[spec->language] = xmalloc(sizeof *stand_in);
    *stand_in = (struct stand_in){.runner = {.handle.kind = &handle_kind,
                                             .kind = &kind,
                                             .host = job->host,
                                             .reading = {-1, -1, -1},
                                             .headroom = INT64_MAX},
                                  .launcher = launcher,
                                  .language = spec->language,
                                  .number = ++launcher->last_number,
                                  .is_busy = true,
                                  .end.status = SIGKILL};
    send_start(stand_in, spec, launch);
    return &stand_in->runner;
}

/* Within bounds, so that no sum or product of them overflows. */
static int64_t kb_of(const json_t *members, const char *key)
{
    json_int_t kb = json_count(members, key, -1);
    return kb >= 0 && kb < INT64_C(1) << 48 ? kb : -1;
}

static void take_vitals(struct far_runner *runner, const struct frame *frame)
{
    const json_t *members = frame->members;
    const struct blob *folder = frame_part(frame, 0);
    runner->reading = (struct reading){json_number_value(json_object_get(members, "cpu_seconds")),
                                       kb_of(members, "peak_kb"), kb_of(members, "resident_kb")};
    runner->children_peak_kb = kb_of(members, "children_peak_kb");
    runner->headroom = json_count(members, "headroom", INT64_MAX);
    replace_string(&runner->folder, folder->size > 0 ? xstrdup(folder->data) : NULL);
}

/* A runner that goes with its job is reported with the job's end, which says why. */
static void take_end(struct stand_in *stand_in, const json_t *members)
{
    struct far_runner *runner = &stand_in->runner;
    runner->is_heard_out = true;
    runner->reading.cpu_seconds = json_number_value(json_object_get(members, "cpu_seconds"));
    runner->oom_kill_seen = json_flag(members, "oom_kill_seen", false);
    replace_string(&runner->last_words, xstrdup(json_text(members, "last_words")));
    stand_in->usage.ru_maxrss = kb_of(members, "peak_kb");
    stand_in->end = (struct process_end){.start_error = (int)json_count(members, "start_error", 0),
                                         .status = (int)json_count(members, "status", 0),
                                         .usage = &stand_in->usage,
                                         .is_certain = true};
    if (runner->oom_kill_seen && job_of(stand_in)->id != NULL && stand_in->end.status == SIGKILL)
        stand_in->end.cause = "The job reached its memory limit, and the runner was killed.";
    if (!job_of(stand_in)->was_terminated)
        runner->handle.ended(runner->handle.context, &stand_in->end);
}

static void take(struct stand_in *stand_in, const struct frame *frame)
{
    struct far_runner *runner = &stand_in->runner;
    void *context = runner->handle.context;
    const json_t *members = frame->members;
    if (json_object_get(members, "from") != NULL) {
        runner->events->frame(context, frame);
    } else if (text_is(frame->type, "text")) {
        runner->events->text(context, json_flag(members, "stderr", false),
                             frame_part(frame, 0)->data, frame_part(frame, 0)->size);
    } else if (text_is(frame->type, "sample")) {
        runner->sampled(context, kb_of(members, "kb"));
    } else if (text_is(frame->type, "vitals")) {
        stand_in->is_busy = false;
        take_vitals(runner, frame);
    } else if (text_is(frame->type, "closed") && !job_of(stand_in)->was_terminated) {
        runner->events->closed(context);
    } else if (text_is(frame->type, "broken") && stand_in->offence == NULL &&
               json_text(members, "offence") != NULL) {
        stand_in->offence = xstrdup(json_text(members, "offence"));
        runner->events->broken(context, stand_in->offence);
    } else if (text_is(frame->type, "ended")) {
        take_end(stand_in, members);
    }
}

bool stand_ins_take(struct launcher *launcher, const struct frame *frame)
{
    json_int_t number = json_count(frame->members, "from", json_count(frame->members, "runner", 0));
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        if (launcher->runners[i] != NULL && launcher->runners[i]->number == number)
            take(launcher->runners[i], frame);
    return number != 0;
}

bool stand_ins_are_busy(const struct launcher *launcher)
{
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        if (launcher->runners[i] != NULL && launcher->runners[i]->is_busy)
            return true;
    return false;
}

void stand_ins_end(struct launcher *launcher, const char *cause, bool is_certain)
{
    for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
        struct stand_in *stand_in = launcher->runners[i];
        if (stand_in == NULL)
            continue;
        stand_in->end.cause = cause;
        stand_in->end.start_error = 0;
        stand_in->end.is_certain |= is_certain;
        stand_in->runner.handle.ended(stand_in->runner.handle.context, &stand_in->end);
    }
}
