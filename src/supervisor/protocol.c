/* What a runner may say, and when. Everything here comes from a process that runs users' code. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "supervisor/internal.h"

enum { EARLY_OUTPUT_LIMIT = 8192, EARLY_STRAY_LIMIT = 1 << 20, FACTS_LIMIT = 4 << 20 };

/* `task` is the unfinished one that the frame's id names, or NULL. */
typedef void handler_fn(struct supervisor *supervisor, const struct frame *frame,
                        struct pending *task);

static void pass_text(struct supervisor *supervisor, bool is_stderr, const char *bytes, size_t size,
                      const struct frame *frame, bool of_task)
{
    struct buf *early = &supervisor->process.early_output;
    if (supervisor->process.was_ready) {
        supervisor->config.events->text(supervisor->config.context, is_stderr, bytes, size, frame,
                                        of_task);
        return;
    }
    buf_add(early, bytes, size);
    if (early->size > EARLY_OUTPUT_LIMIT)
        buf_consume(early, early->size - EARLY_OUTPUT_LIMIT);
}

static bool has_started_task(const struct supervisor *supervisor)
{
    return supervisor->main.watched != NULL && supervisor->main.watched->started;
}

/* Our own runners leave the id out of output, which then goes to whatever is running. */
static bool is_of_task(const struct supervisor *supervisor, const struct frame *frame,
                       const struct pending *task)
{
    if (json_object_get(frame->members, "id") == NULL && supervisor_can(supervisor, "execute"))
        return has_started_task(supervisor);
    return task != NULL;
}

static void pass_on(struct supervisor *supervisor, const struct frame *frame, struct pending *task)
{
    if (supervisor->config.events->frame != NULL)
        supervisor->config.events->frame(supervisor->config.context, frame,
                                         is_of_task(supervisor, frame, task));
}

static void on_ready(struct supervisor *supervisor, const struct frame *frame, struct pending *task)
{
    struct strv *capabilities = &supervisor->process.capabilities;
    const json_t *listed = json_object_get(frame->members, "capabilities");
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (json_is_string(json_array_get(listed, i)))
            strv_add(capabilities, json_string_value(json_array_get(listed, i)));
    pass_on(supervisor, frame, task);
    supervisor_became_ready(supervisor);
}

static void on_environment(struct supervisor *supervisor, const struct frame *frame,
                           struct pending *task)
{
    struct buf facts = {0};
    buf_putc(&facts, '{');
    json_add_text_member(&facts, "interpreter", json_text(frame->members, "interpreter"));
    json_add_text_member(&facts, "version", json_text(frame->members, "version"));
    json_add_value_member(&facts, "packages", json_object_get(frame->members, "packages"));
    json_add_value_member(&facts, "variables", json_object_get(frame->members, "variables"));
    static const char *const optional[] = {"history", "package_path"};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (json_text(frame->members, optional[i]) != NULL)
            json_add_text_member(&facts, optional[i], json_text(frame->members, optional[i]));
    buf_putc(&facts, '}');
    if (facts.size <= FACTS_LIMIT) {
        replace_string(&supervisor->generation.environment, buf_take(&facts));
        supervisor_note_generation(supervisor);
    }
    buf_free(&facts);
}

static void on_started(struct supervisor *supervisor, const struct frame *frame,
                       struct pending *task)
{
    tasks_started(supervisor, task, frame->members);
}

/* An exit_code of "1" must not pass for success. */
static bool has_readable_ending(const json_t *done)
{
    const json_t *exit_code = json_object_get(done, "exit_code");
    const json_t *cancelled = json_object_get(done, "cancelled");
    return (exit_code == NULL || json_is_null(exit_code) || json_is_number(exit_code)) &&
           (cancelled == NULL || json_is_null(cancelled) || json_is_boolean(cancelled));
}

static void on_end_of_task(struct supervisor *supervisor, const struct frame *frame,
                           struct pending *task)
{
    if ((task->kind == TASK_CELL) != text_is(frame->type, "done"))
        supervisor_reject(supervisor, "answered a request with the wrong kind of frame");
    else if (!has_readable_ending(frame->members))
        supervisor_reject(supervisor, "sent an exit_code or a cancelled of the wrong type");
    else
        tasks_finish(supervisor, task, frame);
}

static void on_stream(struct supervisor *supervisor, const struct frame *frame,
                      struct pending *task)
{
    const json_t *data = json_object_get(frame->members, "data");
    if (!json_is_string(data)) {
        supervisor_reject(supervisor, "sent a stream frame whose data is not a string");
        return;
    }
    pass_text(supervisor, text_is(json_text(frame->members, "stream"), "stderr"),
              json_string_value(data), json_string_length(data), frame,
              is_of_task(supervisor, frame, task));
}

static void on_paused(struct supervisor *supervisor, const struct frame *frame,
                      struct pending *task)
{
    /* Without a debugger there are no breakpoints, and a cell could stop its own clock. */
    if (supervisor_can(supervisor, "debug") && supervisor->main.watched != NULL &&
        !supervisor->main.watched->for_agent)
        watchdog_pause(supervisor->main.watchdog, PAUSE_AT_BREAKPOINT,
                       json_flag(frame->members, "paused", false));
}

static void on_leaving(struct supervisor *supervisor, const struct frame *frame,
                       struct pending *task)
{
    supervisor->process.leaving = true;
}

static const struct rule {
    const char *type;
    handler_fn *handle;
    unsigned phases;
    bool needs_task;
} rules[] = {
    {"started", on_started, PHASE_READY, true},
    {"done", on_end_of_task, PHASE_READY, true},
    {"reply", on_end_of_task, PHASE_READY, true},
    {"stream", on_stream, PHASE_STARTING | PHASE_READY, false},
    {"publish", pass_on, PHASE_STARTING | PHASE_READY, false},
    {"display", pass_on, PHASE_STARTING | PHASE_READY, false},
    {"input", pass_on, PHASE_READY, false},
    {"call", pass_on, PHASE_READY, false},
    {"awaiting", pass_on, PHASE_READY, false},
    {"saving", pass_on, PHASE_READY, false},
    {"paused", on_paused, PHASE_READY, false},
    {"leaving", on_leaving, PHASE_READY, false},
    {"hello", pass_on, PHASE_STARTING, false},
    {"ready", on_ready, PHASE_STARTING, false},
    {"environment", on_environment, PHASE_STARTING | PHASE_READY, false},
};

static const struct rule *find_rule(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcmp(rules[i].type, type) == 0)
            return &rules[i];
    return NULL;
}

/* False for an id that was never issued. Ids count up from 1, and none or an empty one is 0. */
static bool read_id(const struct supervisor *supervisor, const json_t *value, unsigned long *id)
{
    *id = 0;
    if (value == NULL || json_is_null(value))
        return true;
    const char *text = json_string_value(value);
    if (text == NULL || strspn(text, "0123456789") != json_string_length(value) || *text == '0')
        return false;
    *id = strtoul(text, NULL, 10);
    return *id <= supervisor->last_id;
}

/* That a cell began, and what it printed, stay true when its runner has since been killed. */
static bool tells_of_work(const struct rule *rule, const struct pending *task)
{
    return (rule->handle == on_started && task != NULL) || rule->handle == on_stream ||
           text_is(rule->type, "publish") || text_is(rule->type, "display");
}

static void on_frame(void *context, const struct frame *frame)
{
    struct supervisor *supervisor = context;
    const struct rule *rule = find_rule(frame->type);
    if (rule == NULL)
        return;
    unsigned long id = 0;
    bool issued = read_id(supervisor, json_object_get(frame->members, "id"), &id);
    struct pending *task = tasks_find(supervisor, id);
    if (supervisor->phase == PHASE_KILLED) {
        if (issued && tells_of_work(rule, task) && supervisor->process.offence == NULL)
            rule->handle(supervisor, frame, task);
    } else if (!issued) {
        supervisor_reject(supervisor, "sent a frame with an id that was never issued");
    } else if (!(rule->phases & supervisor->phase) || (rule->needs_task && task == NULL)) {
        supervisor_reject(supervisor, "sent a frame out of turn");
    } else {
        rule->handle(supervisor, frame, task);
    }
}

static void on_text(void *context, bool is_stderr, const char *bytes, size_t size)
{
    struct supervisor *supervisor = context;
    /* An outside runner's stderr is not ordered against its frames. */
    bool of_task = supervisor->config.spec->traits.tells_start_first
                       ? has_started_task(supervisor)
                       : supervisor->main.watched != NULL;
    pass_text(supervisor, is_stderr, bytes, size, NULL, of_task);
    /* A login's banner is let pass, but a program that is no runner is not listened to for a
     * minute. */
    if (supervisor->phase != PHASE_STARTING || is_stderr ||
        supervisor->config.spec->traits.has_own_channels)
        return;
    supervisor->process.early_stray_size += size;
    if (supervisor->process.early_stray_size > EARLY_STRAY_LIMIT)
        supervisor_reject(supervisor,
                          "wrote more than 1 MB of text before it said that it was ready");
}

static void on_broken(void *context, const char *offence)
{
    supervisor_reject(context, offence);
}

static void on_closed(void *context)
{
    supervisor_expect_end(context);
}

const struct link_events protocol_events = {on_text, on_frame, on_broken, on_closed};
