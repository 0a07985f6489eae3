/*
 * The new kernel's part in an attach. Its command has claimed the kernel that lingers, and left it
 * that socket. Once the cell is recorded, this kernel closes its ports, and sends on all that the
 * other needs to take its place: the connection, the unanswered requests and the tether.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "kernel/internal.h"

/* What is on its way as the ports close is lost, so the client must have fallen silent. */
static const double quiet_seconds = 0.05;
static const double longest_wait_seconds = 2;

/* ZeroMQ names a client that gave no name, and names it anew when it reconnects. */
static bool is_nameless(const struct message *message)
{
    return message->identity_count > 0 && message->identities[0]->data[0] == '\0';
}

static void take_queue(json_t *requests, struct request_queue *queue)
{
    for (const struct request *each = queue->first; each != NULL; each = each->next)
        json_array_append_new(requests, message_to_json(each->message));
    queue_free(queue);
}

static json_t *take_requests(struct kernel *kernel)
{
    json_t *requests = json_array();
    for (struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next)
        take_queue(requests, &shell->queue);
    take_queue(requests, &kernel->control);
    return requests;
}

/* A kernel without linger is the very process that the client started, and becomes the tether. */
static int take_tether(struct kernel *kernel)
{
    if (kernel->settings->linger > 0)
        return dup(kernel->linger.tether.fd);
    int ends[2];
    if (mailbox_pair(ends))
        kernel->tether = tether_new(kernel->loop, ends[0]);
    return ends[1];
}

static void hand_over(struct execution *execution, int tether)
{
    struct kernel *kernel = execution->kernel;
    struct request *request = execution->request;
    struct mailbox other = {.fd = execution->claim};
    struct blob *metadata = execution_reply_metadata(execution);
    bool is_answered_here = is_nameless(request->message);
    execution->claim = -1;
    output_target_flush(&execution->target);
    if (is_answered_here)
        catchup_reply(request, metadata);
    size_t subscribers = iopub_count_subscribers(wire_iopub(kernel->wire));
    /* Nothing comes between the last look and the closing. */
    shell_receive(kernel);
    shell_receive_control(kernel);
    wire_close(kernel->wire, true);
    json_t *letter =
        json_pack("{so so so so sI}", "connection", connection_to_json(&kernel->connection),
                  "attach", message_to_json(request->message), "reply_metadata",
                  json_from_text(is_answered_here ? NULL : metadata->data), "requests",
                  take_requests(kernel), "subscribers", (json_int_t)subscribers);
    if (!mailbox_send(&other, letter, tether))
        tether_release(&(struct mailbox){.fd = tether},
                       "the kernel that was being attached has ended; in a new kernel, %cellgate "
                       "recover brings its variables back");
    close(tether);
    mailbox_close(&other);
    blob_unref(metadata);
    request_end(request);
    execution_free(execution);

    /* One that was worth attaching to is kept. Any other was only the way in. */
    if (kernel->catchup.client != NULL) {
        linger_begin(kernel);
        return;
    }
    linger_drop_tether(kernel);
    recorder_background(kernel->recorder, "attach", NULL, NULL);
    lifecycle_close(kernel);
}

static void hand_over_once_quiet(void *context)
{
    struct execution *execution = context;
    struct kernel *kernel = execution->kernel;
    double now = clock_monotonic();
    bool is_quiet =
        now >= kernel->shell.last_arrival + quiet_seconds && kernel->question_count == 0;
    if (!is_quiet && now < execution->settle_by) {
        loop_timer_start(kernel->loop, &execution->settling, quiet_seconds / 5,
                         hand_over_once_quiet, execution);
        return;
    }
    int tether = kernel->closing || kernel->linger.left != 0 ? -1 : take_tether(kernel);
    if (tether >= 0) {
        hand_over(execution, tether);
        return;
    }
    output_notice(&execution->target, "Not attached after all. The other kernel is still there.");
    execution_reply(execution);
}

void handover_or_reply(struct execution *execution)
{
    if (execution->claim < 0 || execution->cell.record->state != STATE_COMPLETED) {
        execution_reply(execution);
        return;
    }
    execution->settle_by = clock_monotonic() + longest_wait_seconds;
    loop_timer_start(execution->kernel->loop, &execution->settling, 0, hand_over_once_quiet,
                     execution);
}
