#include "wire/envelope.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "wire/message.h"
#include "wire/socket.h"

static struct iovec object_part(const struct blob *blob)
{
    static char empty[] = "{}";
    return blob ? (struct iovec){blob->data, blob->size} : (struct iovec){empty, strlen(empty)};
}

void envelope_seal(struct envelope *envelope, struct sender *sender, const struct outgoing *message)
{
    char id[64];
    char now[ISO_TIME_SIZE];
    snprintf(id, sizeof id, "%s_%" PRIu64, sender->session, sender->sent++);
    clock_format_iso(clock_wall(), now);
    *envelope = (struct envelope){.message = message};
    struct buf *header = &envelope->header;
    buf_putc(header, '{');
    json_add_text_member(header, "msg_id", id);
    json_add_text_member(header, "msg_type", message->type);
    json_add_text_member(header, "username", sender->username);
    json_add_text_member(header, "session", sender->session);
    json_add_text_member(header, "date", now);
    json_add_text_member(header, "version", PROTOCOL_VERSION);
    buf_putc(header, '}');

    envelope->parts[0] = (struct iovec){header->data, header->size};
    envelope->parts[1] = object_part(message->parent);
    envelope->parts[2] = object_part(message->metadata);
    envelope->parts[3] = object_part(message->content);
    signer_sign(sender->signer, envelope->parts, envelope->signature);
}

void envelope_free(struct envelope *envelope)
{
    buf_free(&envelope->header);
}

struct loan {
    struct blob *blob;
    struct custody custody;
};

static void end_loan(void *bytes, void *context)
{
    struct loan *loan = context;
    if (loan->custody.released != NULL)
        loan->custody.released(loan->custody.owner, loan->blob->size);
    blob_unref(loan->blob);
    free(loan);
}

/* ZeroMQ borrows the bytes, so a large display is never copied, however many clients get it. */
static void send_blob(void *socket, struct blob *blob, bool more, const struct custody *custody)
{
    struct loan *loan = xmalloc(sizeof *loan);
    *loan = (struct loan){blob_ref(blob), custody ? *custody : (struct custody){0}};
    if (custody != NULL)
        custody->taken(custody->owner, blob->size);
    zmq_msg_t part;
    if (zmq_msg_init_data(&part, blob->data, blob->size, end_loan, loan) != 0)
        fatal("out of memory");
    while (zmq_msg_send(&part, socket, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0 &&
           errno == EINTR)
        continue;
    zmq_msg_close(&part);
}

void envelope_send(const struct envelope *envelope, void *socket, const struct custody *custody)
{
    const struct outgoing *message = envelope->message;
    socket_send_part(socket, MESSAGE_DELIMITER, strlen(MESSAGE_DELIMITER));
    socket_send_part(socket, envelope->signature, strlen(envelope->signature));
    for (size_t i = 0; i + 1 < SIGNED_PARTS; i++)
        socket_send_part(socket, envelope->parts[i].iov_base, envelope->parts[i].iov_len);
    send_blob(socket, message->content, message->buffer_count > 0, custody);
    for (size_t i = 0; i < message->buffer_count; i++)
        send_blob(socket, message->buffers[i], i + 1 < message->buffer_count, custody);
}
