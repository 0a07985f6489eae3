/*
 * What a client that attaches is shown. It knows no request of the client before it, so its attach
 * cell stands in for them all: that cell gets the output that nobody saw, then the output of the
 * work that is left, and is answered in its turn, when that work is done.
 */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/time_text.h"
#include "kernel/internal.h"

/* It is sent at once, and Jupyter's server drops what passes 3,000 messages or 3 MB of text. */
enum { UNSEEN_ROOM = 2 << 20, RECONNECT_SECONDS = 10 };

static const double retry_seconds = 0.01;

static bool is_output(const struct outgoing *message)
{
    return !text_starts_with(message->type, "comm_") && !text_is(message->type, "debug_event");
}

void catchup_publish(void *context, const struct outgoing *message)
{
    struct kernel *kernel = context;
    struct catchup *catchup = &kernel->catchup;
    struct outgoing shown = *message;
    if (catchup->request != NULL && is_output(message))
        shown.parent = catchup->request->message->body[BODY_HEADER];
    if (!catchup->is_keeping)
        iopub_publish(wire_iopub(kernel->wire), &shown);
    else if (is_output(message))
        outbox_add(&catchup->unseen, message);
}

/* Takes the line. It is no cell's output, so it is not recorded. */
static void say(struct kernel *kernel, struct buf *line)
{
    struct buf content = {0};
    buf_putc(line, '\n');
    buf_puts(&content, "{\"name\":\"stdout\"");
    json_add_text_member(&content, "text", line->data);
    buf_putc(&content, '}');
    const struct outgoing message = {.type = "stream", .content = blob_from_buf(&content)};
    catchup_publish(kernel, &message);
    blob_unref(message.content);
    buf_free(line);
}

static void head_cell(const struct execution *execution, bool has_begun)
{
    const struct record *record = execution->cell.record;
    struct buf line = {0};
    buf_printf(&line, "--- [%lld] ", (long long)execution->cell.count);
    text_add_one_line(&line, record->title, strlen(record->title));
    if (has_begun)
        buf_printf(&line, ", continued (%%cellgate show %s has all of it)", record->cell_id);
    output_flush(execution->kernel->output);
    say(execution->kernel, &line);
}

void catchup_note_cell(const struct execution *execution)
{
    const struct catchup *catchup = &execution->kernel->catchup;
    if (catchup->is_keeping || catchup->request != NULL)
        head_cell(execution, false);
}

void catchup_keep(struct kernel *kernel)
{
    const struct execution *execution = kernel->shell.execution;
    kernel->catchup.is_keeping = true;
    kernel->catchup.request = NULL;
    kernel->catchup.unseen.room = UNSEEN_ROOM;
    if (execution != NULL && execution->cell.record->executed && execution->cell.store_history)
        head_cell(execution, true);
}

static void greet(struct kernel *kernel, size_t cells_ahead)
{
    struct buf line = {0};
    buf_printf(&line, "Attached to session %.8s, which had no client for ", kernel->session.id);
    format_duration(&line, clock_wall() - kernel->linger.left);
    buf_putc(&line, '.');
    if (cells_ahead > 0)
        buf_printf(&line, " It has %zu cell%s to finish, and this cell lasts until then.",
                   cells_ahead, cells_ahead == 1 ? "" : "s");
    if (kernel->catchup.unseen.has_dropped)
        buf_puts(&line, " Not all of its output is repeated here; see %cellgate log.");
    say(kernel, &line);
}

void catchup_begin(struct kernel *kernel, struct message *message, struct blob *reply_metadata)
{
    struct catchup *catchup = &kernel->catchup;
    struct shell *shell = &kernel->shell;
    size_t cells_ahead = shell->execution != NULL;
    for (const struct request *each = shell->queue.first; each != NULL; each = each->next)
        cells_ahead +=
            text_is(each->message->type, "execute_request") && !each->aborted && !each->is_attach;
    output_flush(kernel->output);

    struct request *request = request_new(kernel, message);
    request->shell = shell;
    request->is_attach = true;
    request->reply_metadata = reply_metadata;
    queue_add(&shell->queue, request);
    replace_string(&catchup->client, xstrdup(message->client));
    catchup->request = request;
    catchup->is_keeping = false;
    catchup->reconnect_by = clock_monotonic() + RECONNECT_SECONDS;

    publish_status(kernel, message->body[BODY_HEADER], "busy");
    greet(kernel, cells_ahead);
    outbox_empty(&catchup->unseen, catchup_publish, kernel);
}

bool catchup_reply(struct request *request, const struct blob *metadata)
{
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"ok\",\"payload\":[],\"user_expressions\":{}");
    json_add_count_member(&content, "execution_count", request->kernel->session.execution_count);
    buf_putc(&content, '}');
    return request_reply(request, blob_from_buf(&content), metadata);
}

void catchup_end(void *context)
{
    struct request *request = context;
    struct kernel *kernel = request->kernel;
    struct catchup *catchup = &kernel->catchup;
    /* Any other is of a client that has gone as well. */
    if (request == catchup->request) {
        output_flush(kernel->output);
        if (request->reply_metadata != NULL && !catchup_reply(request, request->reply_metadata) &&
            clock_monotonic() < catchup->reconnect_by) {
            loop_timer_start(kernel->loop, &catchup->retry, retry_seconds, catchup_end, request);
            return;
        }
        output_target_close(&kernel->background);
        output_target_open(&kernel->background, kernel->output, request->message->body[BODY_HEADER],
                           live_output_limit(kernel, false));
        catchup->request = NULL;
    }
    request_end(request);
}

bool catchup_is_forgotten(const struct kernel *kernel, const json_t *header)
{
    return kernel->catchup.client != NULL &&
           !text_is(json_text(header, "session"), kernel->catchup.client);
}

void catchup_free(struct kernel *kernel)
{
    outbox_empty(&kernel->catchup.unseen, NULL, NULL);
    free(kernel->catchup.client);
}
