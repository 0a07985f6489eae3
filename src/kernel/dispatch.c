/* Takes requests off the sockets, and gives each to its handler when its turn has come. */
#include <string.h>

#include "kernel/internal.h"

enum { REQUESTS_A_TURN = 64 };

enum {
    AT_ONCE = 1,   /* on control, it does not wait for the shell's work */
    UNPARSED = 2,  /* its content goes to the runner as bytes */
    MID_AWAIT = 4, /* it may be served while a cell awaits or polls */
};

static const struct handler {
    const char *type;
    void (*handle)(struct request *request);
    unsigned flags;
    bool (*can_start)(const struct request *request);
} handlers[] = {
    {"execute_request", handle_execute, 0, saves_let_cell_start},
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
    {"create_subshell_request", handle_create_subshell, AT_ONCE, NULL},
    {"delete_subshell_request", handle_delete_subshell, AT_ONCE, NULL},
    {"list_subshell_request", handle_list_subshell, AT_ONCE, NULL},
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

static void start(struct request *request)
{
    struct message *message = request->message;
    const struct handler *handler = find_handler(message);
    request_begin(request);
    if (handler == NULL) {
        request_refuse(request, "UnknownRequest",
                       "This kernel does not know that type of message.");
        return;
    }
    const char *problem = handler->flags & UNPARSED ? NULL : message_decode(message);
    if (problem != NULL)
        request_refuse(request, "BadRequest", problem);
    else if (request->is_astray)
        request_refuse(request, "UnknownSubshellError", "There is no subshell with that id.");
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
    if (handler == NULL || request->kernel->closing || request->is_astray)
        return true;
    /* A cell waits in admission, where an interrupt can reach it. */
    if (request->shell != NULL && !(handler->flags & AT_ONCE) &&
        handler->handle != handle_execute && turn_is_withheld(request->shell))
        return false;
    return handler->can_start == NULL || handler->can_start(request);
}

/* Whether the Python runner's main thread is in a cell that will not look up from its work. */
static bool is_engrossed(const struct shell *main)
{
    const struct execution *execution = main->execution;
    return execution != NULL && execution->turn == TURN_TAKEN && !execution->awaiting &&
           !execution->needs_all_shells && !execution->cell.record->is_command;
}

/*
 * A widget's code shares objects with the cells, such as futures and connections, that only the
 * main thread may use. So it gets a subshell's thread only when it would have to wait for that one.
 */
static bool serve_subshell(struct shell *shell)
{
    struct shell *main = &shell->kernel->shell;
    struct request *next = shell->queue.first;
    if (next == NULL || shell->current != NULL || !can_start(next))
        return false;
    if (has_flag(next->message, MID_AWAIT) && !is_engrossed(main)) {
        if (main->aside != NULL)
            return false;
        main->aside = next;
    }
    shell->current = queue_take(&shell->queue, &shell->queue.first);
    start(shell->current);
    return true;
}

/* Starts the next request if it is its turn, and says whether it did. */
static bool serve_main_shell(struct shell *shell)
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

static bool serve_shells(struct kernel *kernel)
{
    bool has_served = execute_admit_waiting(kernel);
    has_served |= serve_main_shell(&kernel->shell);
    for (struct shell *shell = kernel->shell.next; shell != NULL; shell = shell->next)
        has_served |= serve_subshell(shell);
    subshells_drop_deleted(kernel);
    return has_served;
}

/* ipykernel takes any request on control. Those that need the runner wait their turn. */
static bool serve_control(struct kernel *kernel)
{
    shell_receive_control(kernel);
    size_t waiting = kernel->control.count;
    for (struct request **link = &kernel->control.first; *link != NULL;) {
        if (find_handler((*link)->message) != NULL && !has_flag((*link)->message, AT_ONCE) &&
            !(*link)->is_astray)
            shell_accept(kernel, request_unwrap(queue_take(&kernel->control, link)));
        else if (can_start(*link))
            start(queue_take(&kernel->control, link));
        else
            link = &(*link)->next;
    }
    return kernel->control.count != waiting;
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
    int turns = 0;
    for (bool busy = true; busy;) {
        if (++turns > REQUESTS_A_TURN) {
            loop_post(kernel->loop, wake, NULL);
            break;
        }
        wire_take_activity(kernel->wire);
        iopub_poll(wire_iopub(kernel->wire));
        shell_receive(kernel);
        /* A SIGINT that was sent before a request must not land on it. */
        loop_take_signals(kernel->loop);
        busy = serve_shells(kernel);
        busy |= serve_control(kernel);
        for (struct message *reply; (reply = wire_receive(kernel->wire, CHANNEL_STDIN)) != NULL;)
            prompt_take_reply(kernel, reply);
        iopub_flush(wire_iopub(kernel->wire));
        busy |= wire_take_activity(kernel->wire);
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
    subshells_free(kernel);
    queue_free(&kernel->control);
    comm_free(kernel);
    loop_before_sleep(kernel->loop, NULL, NULL);
}
