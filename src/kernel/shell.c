/* The shells: the requests that wait their turn. */
#include "base/clock.h"
#include "base/text.h"
#include "kernel/internal.h"

/* Past this many waiting requests the rest stay in ZeroMQ, which slows their senders. */
enum { QUEUE_LIMIT = 10000 };
enum { MOST_SUBSHELLS = 1000 };

void shell_init(struct shell *shell, struct kernel *kernel)
{
    *shell = (struct shell){.kernel = kernel};
    queue_init(&shell->queue);
}

static bool is_cell(const struct request *request)
{
    return text_is(request->message->type, "execute_request");
}

struct shell *shell_add(struct kernel *kernel, const char *id)
{
    struct shell **link = &kernel->shell.next;
    for (size_t count = 1; *link != NULL; link = &(*link)->next)
        if (count++ == MOST_SUBSHELLS)
            return NULL;
    *link = xmalloc(sizeof **link);
    shell_init(*link, kernel);
    (*link)->id = xstrdup(id);
    return *link;
}

struct shell *shell_find(struct kernel *kernel, const char *id)
{
    struct shell *shell = kernel->shell.next;
    while (shell != NULL && (shell->is_deleted || !text_is(shell->id, id)))
        shell = shell->next;
    return shell;
}

static struct shell *shell_for(struct kernel *kernel, const struct message *message)
{
    if (message->subshell == NULL)
        return &kernel->shell;
    struct shell *shell = shell_find(kernel, message->subshell);
    /* A client that has attached made its subshells in the kernel that it came through. */
    if (shell == NULL && kernel->catchup.client != NULL)
        shell = shell_add(kernel, message->subshell);
    /* A comm has no reply in which to hear of the mistake. */
    return shell == NULL && text_starts_with(message->type, "comm_") &&
                   !text_ends_with(message->type, "_request")
               ? &kernel->shell
               : shell;
}

void shell_accept(struct kernel *kernel, struct message *message)
{
    if (comm_take(kernel, message))
        return;
    struct request *request = request_new(kernel, message);
    struct shell *shell = request->shell = shell_for(kernel, message);
    request->aborted = kernel->closing && is_cell(request);
    request->is_astray = shell == NULL;
    if (shell != NULL)
        shell->last_arrival = clock_monotonic();
    queue_add(shell ? &shell->queue : &kernel->control, request);
}

static size_t count_queued(const struct kernel *kernel)
{
    size_t count = kernel->control.count;
    for (const struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next)
        count += shell->queue.count;
    return count;
}

void shell_receive(struct kernel *kernel)
{
    for (struct message *message; count_queued(kernel) < QUEUE_LIMIT &&
                                  (message = wire_receive(kernel->wire, CHANNEL_SHELL)) != NULL;)
        shell_accept(kernel, message);
    bool full = count_queued(kernel) >= QUEUE_LIMIT;
    if (full != kernel->is_muted)
        wire_mute(kernel->wire, CHANNEL_SHELL, full);
    kernel->is_muted = full;
}

void shell_receive_control(struct kernel *kernel)
{
    for (struct message *message; (message = wire_receive(kernel->wire, CHANNEL_CONTROL)) != NULL;)
        queue_add(&kernel->control, request_new(kernel, message));
}

void shell_abort_queued(struct shell *shell)
{
    shell_receive(shell->kernel);
    for (struct request *request = shell->queue.first; request != NULL; request = request->next)
        request->aborted |= is_cell(request);
}

bool shell_is_busy(const struct shell *shell)
{
    return shell->current != NULL || shell->aside != NULL;
}

bool shells_are_busy(const struct kernel *kernel)
{
    const struct shell *shell = &kernel->shell;
    while (shell != NULL && !shell_is_busy(shell))
        shell = shell->next;
    return shell != NULL;
}

bool shells_have_work(const struct kernel *kernel)
{
    return shells_are_busy(kernel) || count_queued(kernel) > kernel->control.count;
}
