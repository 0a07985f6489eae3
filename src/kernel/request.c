/* A request from its arrival to its idle, the queue that it waits in, and what answers it. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kernel/internal.h"

struct request *request_new(struct kernel *kernel, struct message *message)
{
    struct request *request = xmalloc(sizeof *request);
    *request = (struct request){.kernel = kernel, .message = message};
    return request;
}

void queue_init(struct request_queue *queue)
{
    *queue = (struct request_queue){.last = &queue->first};
}

void queue_add(struct request_queue *queue, struct request *request)
{
    *queue->last = request;
    queue->last = &request->next;
    queue->count++;
}

struct request *queue_take(struct request_queue *queue, struct request **link)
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
    blob_unref(request->reply_metadata);
    free(request);
}

struct message *request_unwrap(struct request *request)
{
    struct message *message = request->message;
    request->message = NULL;
    request_free(request);
    return message;
}

void queue_free(struct request_queue *queue)
{
    while (queue->first != NULL)
        request_free(queue_take(queue, &queue->first));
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

void request_begin(struct request *request)
{
    struct buf busy = status_content("busy");
    request_announce(request, "status", &busy);
}

void request_publish(struct request *request, const char *type, struct buf *content)
{
    publish(request->kernel, request->message->body[BODY_HEADER], type, content);
}

bool request_reply(struct request *request, struct blob *content, const struct blob *metadata)
{
    const struct message *message = request->message;
    bool is_sent = false;
    if (text_ends_with(message->type, "_request")) {
        char *type = xstrdup(message->type);
        memcpy(type + strlen(type) - strlen("request"), "reply", sizeof "reply");
        const struct outgoing reply = {.type = type,
                                       .parent = message->body[BODY_HEADER],
                                       .metadata = metadata,
                                       .content = content};
        is_sent = wire_send(request->kernel->wire, message->channel, message, &reply);
        free(type);
    }
    blob_unref(content);
    return is_sent;
}

void request_end(struct request *request)
{
    struct shell *shell = request->shell;
    output_target_close(&request->target);
    publish_status(request->kernel, request->message->body[BODY_HEADER], "idle");
    if (shell != NULL && shell->current == request)
        shell->current = NULL;
    if (request->kernel->shell.aside == request)
        request->kernel->shell.aside = NULL;
    request_free(request);
}

void request_answer(struct request *request, struct buf *content)
{
    request_reply(request, blob_from_buf(content), NULL);
    request_end(request);
}

void request_refuse(struct request *request, const char *name, const char *sentence)
{
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"error\",\"traceback\":[]");
    json_add_text_member(&content, "ename", name);
    json_add_text_member(&content, "evalue", sentence);
    json_add_count_member(&content, "execution_count", request->kernel->session.execution_count);
    buf_putc(&content, '}');
    request_answer(request, &content);
}
