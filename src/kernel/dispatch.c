/* Takes requests off the sockets, queues them, and brackets each handler with busy and idle. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/internal.h"

/* Past this many waiting requests the rest stay in ZeroMQ, which slows their senders. */
enum { QUEUE_LIMIT = 10000, REQUESTS_A_TURN = 64 };

enum {
    AT_ONCE = 1,   /* on control, it does not wait for the shell's work */
    UNPARSED = 2,  /* its content goes to the runner as bytes */
    MID_AWAIT = 4, /* it may be served while a cell awaits */
};

static const struct handler {
    const char *type;
    void (*handle)(struct request *request);
    unsigned flags;
    bool (*can_start)(struct kernel *kernel);
} handlers[] = {
    {"execute_request", handle_execute, 0, NULL},
    {"comm_msg", handle_comm, UNPARSED | MID_AWAIT, NULL},
    {"comm_open", handle_comm, UNPARSED | MID_AWAIT, NULL},
    {"comm_close", handle_comm, UNPARSED | MID_AWAIT, NULL},
    {"complete_request", handle_code_request, 0, NULL},
    {"inspect_request", handle_code_request, 0, NULL},
    {"is_complete_request", handle_code_request, 0, NULL},
    {"comm_info_request", handle_comm_info, 0, NULL},
    {"history_request", handle_history, 0, NULL},
    {"connect_request", handle_connect, AT_ONCE, NULL},
    {"kernel_info_request", handle_kernel_info, AT_ONCE, info_is_known},
    {"debug_request", handle_debug, AT_ONCE, debugger_is_settled},
    {"interrupt_request", handle_interrupt, AT_ONCE, NULL},
    {"shutdown_request", handle_shutdown, AT_ONCE, NULL},
};

static const struct handler *find_handler(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (strcmp(handlers[i].type, type) == 0)
            return &handlers[i];
    return NULL;
}

static bool has_flag(const struct request *request, unsigned flag)
{
    return request->handler != NULL && (request->handler->flags & flag);
}

static void enqueue(struct request_queue *queue, struct request *request)
{
    *queue->last = request;
    queue->last = &request->next;
    queue->count++;
}

static struct request *dequeue(struct request_queue *queue, struct request **link)
{
    struct request *request = *link;
    *link = request->next;
    if (*link == NULL)
        queue->last = link;
    queue->count--;
    request->next = NULL;
    return request;
}

static void request_free(struct request *request)
{
    output_target_close(&request->target);
    message_destroy(request->message);
    free(request);
}

static void publish(struct kernel *kernel, const struct blob *parent, const char *type,
                    struct buf *content)
{
    struct outgoing message = {.type = type, .parent = parent, .content = blob_from_buf(content)};
    iopub_publish(wire_iopub(kernel->wire), &message);
    blob_unref(message.content);
}

static struct buf status_content(const char *state)
{
    struct buf content = {0};
    buf_putc(&content, '{');
    json_add_text_member(&content, "execution_state", state);
    buf_putc(&content, '}');
    return content;
}

void publish_status(struct kernel *kernel, const struct blob *parent, const char *state)
{
    struct buf content = status_content(state);
    publish(kernel, parent, "status", &content);
}

void request_announce(struct request *request, const char *type, struct buf *content)
{
    iopub_publish_soon(wire_iopub(request->kernel->wire), type, request->message->body[BODY_HEADER],
                       content);
}

void request_publish(struct request *request, const char *type, struct buf *content)
{
    publish(request->kernel, request->message->body[BODY_HEADER], type, content);
}

void request_reply(struct request *request, struct blob *content, const struct blob *metadata)
{
    const struct message *message = request->message;
    if (text_ends_with(message->type, "_request")) {
        char *type = xstrdup(message->type);
        memcpy(type + strlen(type) - strlen("request"), "reply", sizeof "reply");
        const struct outgoing reply = {.type = type,
                                       .parent = message->body[BODY_HEADER],
                                       .metadata = metadata,
                                       .content = content};
        wire_send(request->kernel->wire, message->channel, message, &reply);
        free(type);
    }
    blob_unref(content);
}

void request_end(struct request *request)
{
    struct kernel *kernel = request->kernel;
    output_target_close(&request->target);
    publish_status(kernel, request->message->body[BODY_HEADER], "idle");
    if (kernel->current == request)
        kernel->current = NULL;
    if (kernel->aside == request)
        kernel->aside = NULL;
    request_free(request);
}

void request_answer(struct request *request, struct buf *content)
{
    request_reply(request, blob_from_buf(content), NULL);
    request_end(request);
}

static void refuse(struct request *request, const char *name, const char *sentence)
{
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"error\",\"traceback\":[]");
    json_add_text_member(&content, "ename", name);
    json_add_text_member(&content, "evalue", sentence);
    json_add_count_member(&content, "execution_count", request->kernel->session.execution_count);
    buf_putc(&content, '}');
    request_answer(request, &content);
}

static void start(struct request *request)
{
    struct message *message = request->message;
    struct buf busy = status_content("busy");
    request_announce(request, "status", &busy);
    if (request->handler == NULL) {
        refuse(request, "UnknownRequest", "This kernel does not know that type of message.");
        return;
    }
    const char *problem = has_flag(request, UNPARSED) ? NULL : message_decode(message);
    if (problem != NULL)
        refuse(request, "BadRequest", problem);
    else if (request->aborted)
        reply_aborted(request);
    else
        request->handler->handle(request);
}

static bool can_start(const struct request *request)
{
    const struct handler *handler = request->handler;
    return handler == NULL || handler->can_start == NULL || request->kernel->closing ||
           handler->can_start(request->kernel);
}

static void accept(struct kernel *kernel, struct message *message)
{
    struct request *request = xmalloc(sizeof *request);
    *request = (struct request){
        .kernel = kernel, .message = message, .handler = find_handler(message->type)};
    request->aborted = kernel->closing && text_is(message->type, "execute_request");
    /* ipykernel takes any request on control. Those that need the runner wait their turn. */
    if (message->channel == CHANNEL_CONTROL &&
        (request->handler == NULL || has_flag(request, AT_ONCE))) {
        enqueue(&kernel->control, request);
        return;
    }
    kernel->last_shell_arrival = clock_monotonic();
    enqueue(&kernel->shell, request);
}

static void receive_shell(struct kernel *kernel)
{
    for (struct message *message; kernel->shell.count < QUEUE_LIMIT &&
                                  (message = wire_receive(kernel->wire, CHANNEL_SHELL)) != NULL;)
        accept(kernel, message);
    bool full = kernel->shell.count >= QUEUE_LIMIT;
    if (full != kernel->shell_muted)
        wire_mute(kernel->wire, CHANNEL_SHELL, full);
    kernel->shell_muted = full;
}

void dispatch_abort_queued(struct kernel *kernel)
{
    receive_shell(kernel);
    for (struct request *request = kernel->shell.first; request != NULL; request = request->next)
        request->aborted |= text_is(request->message->type, "execute_request");
}

/* Starts the next shell request if it is its turn, and says whether it did. */
static bool serve_shell(struct kernel *kernel)
{
    struct request *next = kernel->shell.first;
    if (next == NULL || kernel->aside != NULL || !can_start(next))
        return false;
    if (kernel->current == NULL) {
        kernel->current = dequeue(&kernel->shell, &kernel->shell.first);
        start(kernel->current);
        return true;
    }
    if (kernel->execution == NULL || !kernel->execution->awaiting)
        return false;
    /* The cell may be waiting for this very message, with Run All's cells queued before it. */
    struct request **link = &kernel->shell.first;
    while (*link != NULL && !has_flag(*link, MID_AWAIT))
        link = &(*link)->next;
    if (*link == NULL)
        return false;
    kernel->aside = dequeue(&kernel->shell, link);
    start(kernel->aside);
    return true;
}

static void serve_control(struct kernel *kernel)
{
    for (struct message *message; (message = wire_receive(kernel->wire, CHANNEL_CONTROL)) != NULL;)
        accept(kernel, message);
    for (struct request **link = &kernel->control.first; *link != NULL;) {
        if (can_start(*link))
            start(dequeue(&kernel->control, link));
        else
            link = &(*link)->next;
    }
}

static void wake(void *context)
{
}

/*
 * Runs before each sleep. ZeroMQ's descriptors signal only changes, and sending can swallow one, so
 * the sockets are read until a whole pass has sent nothing.
 */
void dispatch_pump(void *context)
{
    struct kernel *kernel = context;
    int turns = 0;
    for (bool busy = true; busy;) {
        if (++turns > REQUESTS_A_TURN) {
            loop_post(kernel->loop, wake, NULL);
            break;
        }
        wire_take_activity(kernel->wire);
        iopub_poll(wire_iopub(kernel->wire));
        receive_shell(kernel);
        /* A SIGINT that was sent before a request must not land on it. */
        loop_take_signals(kernel->loop);
        busy = serve_shell(kernel);
        serve_control(kernel);
        for (struct message *reply; (reply = wire_receive(kernel->wire, CHANNEL_STDIN)) != NULL;)
            prompt_take_reply(kernel, reply);
        iopub_flush(wire_iopub(kernel->wire));
        busy |= wire_take_activity(kernel->wire);
        busy |= kernel->current == NULL && kernel->aside == NULL && kernel->shell.first != NULL &&
                can_start(kernel->shell.first);
    }
    runners_apply_back_pressure(kernel);
    lifecycle_stop_if_done(kernel);
}

void dispatch_init(struct kernel *kernel)
{
    kernel->shell.last = &kernel->shell.first;
    kernel->control.last = &kernel->control.first;
    loop_before_sleep(kernel->loop, dispatch_pump, kernel);
}

void dispatch_free(struct kernel *kernel)
{
    while (kernel->shell.first != NULL)
        request_free(dequeue(&kernel->shell, &kernel->shell.first));
    while (kernel->control.first != NULL)
        request_free(dequeue(&kernel->control, &kernel->control.first));
}
