/* A shell: the requests that wait their turn. */
#include "base/clock.h"
#include "base/text.h"
#include "kernel/internal.h"

/* Past this many waiting requests the rest stay in ZeroMQ, which slows their senders. */
enum { QUEUE_LIMIT = 10000 };

void shell_init(struct shell *shell, struct kernel *kernel)
{
    *shell = (struct shell){.kernel = kernel};
    queue_init(&shell->queue);
}

static bool is_cell(const struct request *request)
{
    return text_is(request->message->type, "execute_request");
}

void shell_accept(struct shell *shell, struct message *message)
{
    if (comm_take(shell->kernel, message))
        return;
    struct request *request = request_new(shell->kernel, message);
    request->shell = shell;
    request->aborted = shell->kernel->closing && is_cell(request);
    shell->last_arrival = clock_monotonic();
    queue_add(&shell->queue, request);
}

void shell_receive(struct shell *shell)
{
    struct wire *wire = shell->kernel->wire;
    for (struct message *message;
         shell->queue.count < QUEUE_LIMIT && (message = wire_receive(wire, CHANNEL_SHELL)) != NULL;)
        shell_accept(shell, message);
    bool full = shell->queue.count >= QUEUE_LIMIT;
    if (full != shell->muted)
        wire_mute(wire, CHANNEL_SHELL, full);
    shell->muted = full;
}

void shell_receive_control(struct shell *shell)
{
    struct kernel *kernel = shell->kernel;
    for (struct message *message; (message = wire_receive(kernel->wire, CHANNEL_CONTROL)) != NULL;)
        queue_add(&kernel->control, request_new(kernel, message));
}

void shell_abort_queued(struct shell *shell)
{
    shell_receive(shell);
    for (struct request *request = shell->queue.first; request != NULL; request = request->next)
        request->aborted |= is_cell(request);
}

bool shell_is_busy(const struct shell *shell)
{
    return shell->current != NULL || shell->aside != NULL;
}
