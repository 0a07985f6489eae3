/* Where what a runner says goes: to a cell, to another request, or to the background. */
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "kernel/internal.h"

/* Of the work on the runner's main thread. */
static struct output_target *task_target(const struct runner *runner)
{
    struct kernel *kernel = runner->kernel;
    struct execution *execution = running_execution(runner, NULL);
    if (execution != NULL)
        return &execution->target;
    if (runner->load_target != NULL)
        return runner->load_target;
    struct request *request = kernel->shell.aside ? kernel->shell.aside : kernel->shell.current;
    return request != NULL && request->runner == runner && request->target.output != NULL
               ? &request->target
               : &kernel->background;
}

/* What C code, a child or a thread prints names no request, and may be a subshell's. */
static struct output_target *unnamed_target(const struct runner *runner, bool of_task)
{
    if (of_task)
        return task_target(runner);
    struct execution *execution = any_running_execution(runner);
    return execution != NULL && execution_subshell(execution) != NULL ? &execution->target
                                                                      : &runner->kernel->background;
}

/* NULL unless that request is being served. */
static struct output_target *named_target(const struct runner *runner, const char *id, bool of_task)
{
    for (struct shell *shell = &runner->kernel->shell; shell != NULL; shell = shell->next) {
        struct request *request = shell->aside != NULL && text_is(id, shell->aside->message->id)
                                      ? shell->aside
                                      : shell->current;
        struct execution *execution = shell->execution;
        if (request == NULL || !text_is(id, request->message->id))
            continue;
        if (request->target.output != NULL)
            return &request->target;
        if (execution != NULL && execution_subshell(execution) != NULL)
            return execution->running ? &execution->target : NULL;
        return of_task ? task_target(runner) : NULL;
    }
    return NULL;
}

/*
 * Picks the target, and sets `parent` when the frame names another request than that
 * target's own. Such output is not the running cell's, so it is recorded as background.
 */
static struct output_target *find_target(const struct runner *runner, const struct frame *frame,
                                         bool of_task, struct blob **parent)
{
    struct kernel *kernel = runner->kernel;
    const json_t *named = frame ? json_object_get(frame->members, "parent") : NULL;
    const char *id = json_text(named, "msg_id");
    *parent = NULL;
    if (!json_is_object(named))
        return unnamed_target(runner, of_task);
    struct output_target *target = named_target(runner, id, of_task);
    if (target != NULL)
        return target;
    if (catchup_is_forgotten(kernel, named))
        return &kernel->background;
    struct buf header = {0};
    json_add_value(&header, named);
    *parent = blob_from_buf(&header);
    return &kernel->background;
}

static void on_text(void *context, bool is_stderr, const char *bytes, size_t size,
                    const struct frame *frame, bool of_task)
{
    struct blob *parent = NULL;
    struct output_target *target = find_target(context, frame, of_task, &parent);
    output_text(target, parent, is_stderr, bytes, size);
    blob_unref(parent);
}

/* One message that a client cannot parse can cost it the connection, or the saved notebook. */
static bool is_readable(const struct runner *runner, const struct outgoing *message)
{
    return runner->spec.traits.encodes_with_care ||
           (part_is_object(message->content) &&
            (message->metadata == NULL || part_is_object(message->metadata)));
}

static void report_unreadable(struct output_target *target, const char *type)
{
    char *sentence =
        xasprintf("The runner's %s message was dropped: it is not a valid JSON object, "
                  "nested at most 2,048 deep.",
                  type);
    output_notice(target, sentence);
    free(sentence);
}

/* The cell whose output that is, or else the one on the runner's main thread. */
static struct execution *execution_behind(const struct runner *runner,
                                          const struct output_target *target)
{
    for (const struct shell *shell = runner->kernel->shell.next; shell; shell = shell->next)
        if (shell->execution != NULL && &shell->execution->target == target)
            return shell->execution;
    return running_execution(runner, NULL);
}

static void publish_frame(struct runner *runner, const struct frame *frame, bool of_task)
{
    static const char *const types[] = {"display_data", "update_display_data", "execute_result",
                                        "error",        "clear_output",        "comm_open",
                                        "comm_msg",     "comm_close",          "debug_event"};
    int type = text_choice(json_text(frame->members, "msg_type"), types, COUNT_OF(types));
    if (type < 0 || frame->part_count == 0)
        return;
    struct blob *parent = NULL;
    struct output_target *target = find_target(runner, frame, of_task, &parent);
    struct outgoing message = {.type = types[type], .parent = parent, .content = frame->parts[0]};
    if (frame->part_count > 1) {
        message.metadata = frame->parts[1]->size > 0 ? frame->parts[1] : NULL;
        message.buffers = frame->parts + 2;
        message.buffer_count = frame->part_count - 2;
    }
    struct execution *execution = execution_behind(runner, target);
    if (!is_readable(runner, &message)) {
        report_unreadable(target, message.type);
    } else if (text_is(message.type, "error") && target->record != NULL &&
               supervisor_is_past_limit(runner->supervisor, execution_subshell(execution))) {
        execution_withhold_error(execution, message.content);
    } else {
        if (text_is(message.type, "comm_open") && execution != NULL)
            execution->opened_comm = true;
        if (text_starts_with(message.type, "comm_") && execution != NULL)
            execution->is_interactive = true;
        if (target->record != NULL && json_flag(frame->members, "figure", false))
            observer_figure(runner->kernel->observer, target->record, message.content);
        output_message(target, message);
    }
    blob_unref(parent);
}

/* The base frames have one plain-text display, which is how they show a cell's value. */
static void publish_plain_display(struct runner *runner, const struct frame *frame, bool of_task)
{
    const json_t *text = json_object_get(frame->members, "data");
    struct buf content = {0};
    buf_puts(&content, "{\"metadata\":{},\"data\":{\"text/plain\":");
    json_add_string(&content, json_string_value(text), json_string_length(text));
    buf_puts(&content, "}}");
    struct outgoing message = {.type = "display_data", .content = blob_from_buf(&content)};
    output_message(of_task ? task_target(runner) : &runner->kernel->background, message);
    blob_unref(message.content);
}

static void on_frame(void *context, const struct frame *frame, bool of_task)
{
    struct runner *runner = context;
    struct execution *execution = running_execution(runner, NULL);
    if (text_is(frame->type, "publish"))
        publish_frame(runner, frame, of_task);
    else if (text_is(frame->type, "display"))
        publish_plain_display(runner, frame, of_task);
    else if (text_is(frame->type, "input"))
        prompt_ask(runner, frame);
    else if (text_is(frame->type, "call"))
        host_call(runner, frame);
    else if (text_is(frame->type, "saving"))
        saves_note_copy(runner);
    else if (text_is(frame->type, "awaiting") && execution != NULL)
        execution->awaiting = true;
    else if (json_object_get(frame->members, "language_info") != NULL &&
             runner->spec.language == runner->kernel->session.language)
        info_take_hello(runner->kernel, frame->members);
}

static void on_generation_changed(void *context, const struct generation *generation)
{
    const struct runner *runner = context;
    recorder_generation(runner->kernel->recorder, generation);
}

static void tell(void *context, const char *subshell, const char *sentence)
{
    struct execution *execution = running_execution(context, subshell);
    output_notice(execution ? &execution->target : task_target(context), sentence);
}

static void on_noisy_start(void *context, const struct buf *output)
{
    const struct runner *runner = context;
    struct buf text = {0};
    text_add_utf8(&text, output->data, output->size);
    recorder_stream(runner->kernel->recorder, NULL, true, text.data, text.size);
    log_diagnostic(runner->kernel->session.id, "the runner wrote as it started: %s", text.data);
    buf_free(&text);
}

static void on_ended_idle(void *context, const char *explanation)
{
    const struct runner *runner = context;
    keep_notice_of_idle_death(runner, explanation);
}

const struct runner_events routing_events = {.text = on_text,
                                             .frame = on_frame,
                                             .generation_changed = on_generation_changed,
                                             .tell = tell,
                                             .started_noisily = on_noisy_start,
                                             .ended_idle = on_ended_idle};
