/* Takes requests off the sockets, and gives each to its handler when its turn has come. */
#include <string.h>

#include "kernel/internal.h"

enum { REQUESTS_A_TURN = 64 };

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
    {"execute_request", handle_execute, 0, saving_lets_cell_start},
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

/* NULL for an unknown type. */
static const struct handler *find_handler(const struct message *message)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (strcmp(handlers[i].type, message->type) == 0)
            return &handlers[i];
    return NULL;
}

static bool has_flag(const struct message *message, unsigned flag)
{
    const struct handler *handler = find_handler(message);
    return handler != NULL && (handler->flags & flag);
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
    const struct handler *handler = find_handler(message);
    request_begin(request);
    if (handler == NULL) {
        refuse(request, "UnknownRequest", "This kernel does not know that type of message.");
        return;
    }
    const char *problem = handler->flags & UNPARSED ? NULL : message_decode(message);
    if (problem != NULL)
        refuse(request, "BadRequest", problem);
    else if (request->is_attach)
        catchup_end(request);
    else if (request->aborted)
        reply_aborted(request);
    else
        handler->handle(request);
}

static bool can_start(const struct request *request)
{
    const struct handler *handler = find_handler(request->message);
    return handler == NULL || handler->can_start == NULL || request->kernel->closing ||
           handler->can_start(request->kernel);
}

/* Starts the next shell request if it is its turn, and says whether it did. */
static bool serve_shell(struct shell *shell)
{
    struct request *next = shell->queue.first;
    if (next == NULL || shell->aside != NULL || !can_start(next))
        return false;
    if (shell->current == NULL) {
        shell->current = queue_take(&shell->queue, &shell->queue.first);
        start(shell->current);
        return true;
    }
    if (shell->execution == NULL || !shell->execution->awaiting)
        return false;
    /* The cell may be waiting for this very message, with Run All's cells queued before it. */
    struct request **link = &shell->queue.first;
    while (*link != NULL && !has_flag((*link)->message, MID_AWAIT))
        link = &(*link)->next;
    if (*link == NULL)
        return false;
    shell->aside = queue_take(&shell->queue, link);
    start(shell->aside);
    return true;
}

/* ipykernel takes any request on control. Those that need the runner wait their turn. */
static void serve_control(struct kernel *kernel)
{
    shell_receive_control(&kernel->shell);
    for (struct request **link = &kernel->control.first; *link != NULL;) {
        if (find_handler((*link)->message) != NULL && !has_flag((*link)->message, AT_ONCE))
            shell_accept(&kernel->shell, request_unwrap(queue_take(&kernel->control, link)));
        else if (can_start(*link))
            start(queue_take(&kernel->control, link));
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
static void pump(void *context)
{
    struct kernel *kernel = context;
    struct shell *shell = &kernel->shell;
    int turns = 0;
    for (bool busy = true; busy;) {
        if (++turns > REQUESTS_A_TURN) {
            loop_post(kernel->loop, wake, NULL);
            break;
        }
        wire_take_activity(kernel->wire);
        iopub_poll(wire_iopub(kernel->wire));
        shell_receive(shell);
        /* A SIGINT that was sent before a request must not land on it. */
        loop_take_signals(kernel->loop);
        busy = serve_shell(shell);
        serve_control(kernel);
        for (struct message *reply; (reply = wire_receive(kernel->wire, CHANNEL_STDIN)) != NULL;)
            prompt_take_reply(shell, reply);
        iopub_flush(wire_iopub(kernel->wire));
        busy |= wire_take_activity(kernel->wire);
        busy |=
            !shell_is_busy(shell) && shell->queue.first != NULL && can_start(shell->queue.first);
    }
    runners_apply_back_pressure(kernel);
    listing_update(kernel);
    lifecycle_stop_if_done(kernel);
}

void dispatch_init(struct kernel *kernel)
{
    shell_init(&kernel->shell, kernel);
    queue_init(&kernel->control);
    loop_before_sleep(kernel->loop, pump, kernel);
}

void dispatch_free(struct kernel *kernel)
{
    queue_free(&kernel->shell.queue);
    queue_free(&kernel->control);
    comm_free(kernel);
    loop_before_sleep(kernel->loop, NULL, NULL);
}
