/* Requests other than cells that a runner answers, and the gateway's answers when none can. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cell/source.h"
#include "kernel/internal.h"

static void add_empty_completion(struct buf *content, const json_t *asked)
{
    json_int_t cursor = json_count(asked, "cursor_pos", 0);
    buf_puts(content, "{\"status\":\"ok\",\"matches\":[],\"metadata\":{}");
    json_add_count_member(content, "cursor_start", cursor);
    json_add_count_member(content, "cursor_end", cursor);
    buf_putc(content, '}');
}

/* A client that gets no answer would wait for its debugger for ever. */
static void add_debug_failure(struct buf *content, const json_t *asked)
{
    buf_puts(content, "{\"type\":\"response\",\"seq\":0,\"success\":false,\"body\":{}");
    json_add_count_member(content, "request_seq", json_count(asked, "seq", 0));
    json_add_text_member(content, "command", json_text(asked, "command"));
    json_add_text_member(content, "message",
                         "This kernel has no debugger. It takes a Python runner with debugpy "
                         "installed, in a kernel that is not an agent's.");
    buf_putc(content, '}');
}

static void decline_comm(struct request *request)
{
    if (message_decode(request->message) != NULL)
        return;
    struct buf content = {0};
    buf_puts(&content, "{\"data\":{}");
    json_add_text_member(&content, "comm_id", json_text(request->message->content, "comm_id"));
    buf_putc(&content, '}');
    request_publish(request, "comm_close", &content);
}

static void answer_for_runner(struct request *request)
{
    const char *type = request->message->type;
    struct buf content = {0};
    if (text_is(type, "complete_request"))
        add_empty_completion(&content, request->message->content);
    else if (text_is(type, "inspect_request"))
        buf_puts(&content, "{\"status\":\"ok\",\"found\":false,\"data\":{},\"metadata\":{}}");
    else if (text_is(type, "is_complete_request"))
        buf_puts(&content, "{\"status\":\"unknown\"}");
    else if (text_is(type, "comm_info_request"))
        buf_puts(&content, "{\"status\":\"ok\",\"comms\":{}}");
    else if (text_is(type, "history_request"))
        buf_puts(&content, request->message->body[BODY_CONTENT]->data);
    else if (text_is(type, "debug_request"))
        add_debug_failure(&content, request->message->content);
    else if (text_is(type, "comm_open"))
        decline_comm(request);
    request_answer(request, &content);
}

/* No cell carries the news when a widget's callback or a completion ends badly. */
static bool ended_badly_unseen(const struct request *request, const struct outcome *outcome)
{
    bool ended_badly = outcome->frame == NULL || outcome->state == STATE_TIMED_OUT ||
                       outcome->state == STATE_MEMORY_EXCEEDED;
    return ended_badly && any_running_execution(request->runner) == NULL &&
           !text_is(request->message->type, "debug_request");
}

static void on_answered(void *context, const struct outcome *outcome)
{
    struct request *request = context;
    const struct frame *frame = outcome->frame;
    if (ended_badly_unseen(request, outcome))
        keep_notice_of_ending(request->runner, request->message->type, outcome);
    /* A cell of another shell may have been saved while it ran. */
    if (request->subshell != NULL && text_is(request->message->type, "comm_msg"))
        saving_note_callback(request->runner);
    bool has_reply = frame != NULL && frame->part_count > 0 && part_is_object(frame->parts[0]);
    if (frame == NULL || (!has_reply && text_ends_with(request->message->type, "_request"))) {
        answer_for_runner(request);
        return;
    }
    if (has_reply)
        request_reply(request, blob_ref(frame->parts[0]), NULL);
    request_end(request);
}

static const char *capability_for(const char *type)
{
    static const char *const capabilities[] = {"complete", "inspect", "is_complete", "debug",
                                               "history"};
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        if (text_starts_with(type, capabilities[i]))
            return capabilities[i];
    return "comms";
}

static void forward(struct request *request)
{
    struct kernel *kernel = request->kernel;
    const struct message *message = request->message;
    struct supervisor *supervisor = request->runner->supervisor;
    if (!supervisor_is_ready(supervisor) || kernel->closing ||
        !supervisor_can(supervisor, capability_for(message->type))) {
        answer_for_runner(request);
        return;
    }
    if (request->shell != NULL && request != kernel->shell.aside &&
        supervisor_can(supervisor, "subshells"))
        request->subshell = request->shell->id;
    struct buf members = {0};
    json_add_text_member(&members, "msg_type", message->type);
    const struct task task = {.kind = text_is(message->type, "debug_request") ? TASK_DEBUG
                                                                              : TASK_REQUEST,
                              .subshell = request->subshell,
                              .members = members.data,
                              .parts = message->body,
                              .part_count = message->body_count,
                              .timeout = kernel->settings->cell_timeout,
                              .for_agent = kernel->runner_options.for_agent};
    output_target_open(&request->target, kernel->output, message->body[BODY_HEADER],
                       live_output_limit(kernel, false));
    supervisor_run(supervisor, &task, on_answered, request);
    buf_free(&members);
}

static void on_prepared(void *context, enum readiness readiness, const char *detail)
{
    forward(context);
}

/* An outside runner may take long to start and then not know the request, so it is not awaited. */
static void forward_when_ready(struct request *request, enum language language)
{
    request->runner = &request->kernel->runners[language];
    if (request->runner->spec.traits.is_worth_awaiting && !launching_lacks_job(request->runner))
        supervisor_prepare(request->runner->supervisor, on_prepared, request);
    else
        forward(request);
}

/* Blanks a `%%r` line, which keeps the cursor's position, and returns the code's language. */
static enum language route_by_language_line(struct message *message, enum language otherwise)
{
    const json_t *code = json_object_get(message->content, "code");
    if (!json_is_string(code))
        return otherwise;
    size_t size = json_string_length(code);
    struct language_line line = source_language_line(json_string_value(code), size);
    if (line.size == 0)
        return otherwise;
    char *blanked = xmemdup(json_string_value(code), size);
    memset(blanked + line.start, ' ', line.size);
    json_object_set_new(message->content, "code", json_from_bytes(blanked, size));
    free(blanked);
    struct buf content = {0};
    json_add_value(&content, message->content);
    blob_unref(message->body[BODY_CONTENT]);
    message->body[BODY_CONTENT] = blob_from_buf(&content);
    return line.language;
}

void handle_code_request(struct request *request)
{
    forward_when_ready(request,
                       route_by_language_line(request->message, request->kernel->session.language));
}

void forward_history(struct request *request, struct buf *reply)
{
    blob_unref(request->message->body[BODY_CONTENT]);
    request->message->body[BODY_CONTENT] = blob_from_buf(reply);
    forward_when_ready(request, request->kernel->session.language);
}

/* Widgets are Python's, also in an R kernel once a %%py cell has made one. */
static enum language comm_language(const struct kernel *kernel)
{
    return supervisor_can(kernel->runners[LANGUAGE_PYTHON].supervisor, "comms")
               ? LANGUAGE_PYTHON
               : kernel->session.language;
}

void handle_comm_info(struct request *request)
{
    forward_when_ready(request, comm_language(request->kernel));
}

void handle_comm(struct request *request)
{
    struct kernel *kernel = request->kernel;
    enum language language = comm_language(kernel);
    struct supervisor *supervisor = kernel->runners[language].supervisor;
    /* One mark between two cells says all that lineage can use, however far a slider is dragged. */
    if (text_is(request->message->type, "comm_msg") && supervisor_can(supervisor, "comms") &&
        kernel->last_callback_index != kernel->session.last_index) {
        kernel->last_callback_index = kernel->session.last_index;
        recorder_background(kernel->recorder, "callback", supervisor_generation(supervisor)->id,
                            NULL);
    }
    if (text_is(request->message->type, "comm_msg"))
        saving_note_callback(&kernel->runners[language]);
    forward_when_ready(request, language);
}

bool debugger_is_settled(const struct request *request)
{
    const struct runner *python = &request->kernel->runners[LANGUAGE_PYTHON];
    return !python->spec.traits.is_worth_awaiting || !supervisor_is_starting(python->supervisor) ||
           launching_lacks_job(python);
}

void handle_debug(struct request *request)
{
    request->runner = &request->kernel->runners[LANGUAGE_PYTHON];
    if (request->kernel->runner_options.for_agent)
        answer_for_runner(request);
    else
        forward(request);
}
