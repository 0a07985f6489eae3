/* Where what a runner says goes: to a cell, to another request, or to the background. */
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "kernel/internal.h"

static struct output_target *task_target(const struct runner *runner)
{
    struct kernel *kernel = runner->kernel;
    const struct shell *shell = runner->shell;
    struct execution *execution = running_execution(runner);
    if (execution != NULL)
        return &execution->target;
    if (runner->load_target != NULL)
        return runner->load_target;
    struct request *request = shell->aside ? shell->aside : shell->current;
    return request != NULL && request->runner == runner && request->target.output != NULL
               ? &request->target
               : &kernel->background;
}

/*
 * Picks the target, and sets `parent` when the frame names another request than that
 * target's own. Such output is not the running cell's, so it is recorded as background.
 */
static struct output_target *find_target(const struct runner *runner, const struct frame *frame,
                                         bool of_task, struct blob **parent)
{
    struct kernel *kernel = runner->kernel;
    const struct shell *shell = runner->shell;
    const json_t *named = frame ? json_object_get(frame->members, "parent") : NULL;
    const char *id = json_text(named, "msg_id");
    *parent = NULL;
    if (!json_is_object(named))
        return of_task ? task_target(runner) : &kernel->background;
    if (shell->aside != NULL && text_is(id, shell->aside->message->id) &&
        shell->aside->target.output != NULL)
        return &shell->aside->target;
    if (shell->current != NULL && text_is(id, shell->current->message->id) && of_task)
        return task_target(runner);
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
    if (!is_readable(runner, &message)) {
        report_unreadable(target, message.type);
    } else if (text_is(message.type, "error") && target->record != NULL &&
               supervisor_is_past_limit(runner->supervisor)) {
        execution_withhold_error(running_execution(runner), message.content);
    } else {
        if (text_is(message.type, "comm_open") && running_execution(runner) != NULL)
            running_execution(runner)->opened_comm = true;
        if (text_starts_with(message.type, "comm_") && running_execution(runner) != NULL)
            running_execution(runner)->is_interactive = true;
        if (target->record != NULL && json_flag(frame->members, "figure", false))
            observer_figure(runner->kernel->observer, message.content);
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
    struct execution *execution = running_execution(runner);
    if (text_is(frame->type, "publish"))
        publish_frame(runner, frame, of_task);
    else if (text_is(frame->type, "display"))
        publish_plain_display(runner, frame, of_task);
    else if (text_is(frame->type, "input"))
        prompt_ask(runner, frame);
    else if (text_is(frame->type, "call"))
        host_call(runner, frame);
    else if (text_is(frame->type, "saving"))
        saving_note_copy(runner->kernel);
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

static void tell(void *context, const char *sentence)
{
    output_notice(task_target(context), sentence);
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
