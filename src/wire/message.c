#include "wire/message.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* Counted from the delimiter. */
enum { AT_SIGNATURE = 1, AT_HEADER, AT_PARENT, AT_METADATA };

static size_t find_delimiter(const struct iovec *parts, size_t count)
{
    size_t size = strlen(MESSAGE_DELIMITER);
    size_t at = 0;
    while (at < count &&
           (parts[at].iov_len != size || memcmp(parts[at].iov_base, MESSAGE_DELIMITER, size) != 0))
        at++;
    return at;
}

static struct blob *copy_part(const struct iovec *part)
{
    return blob_copy(part->iov_base, part->iov_len);
}

/* NULL for a bad header. It is echoed to every client, so it is kept as strict JSON. */
static struct message *message_from_header(const struct iovec *part, size_t body_count)
{
    if (part->iov_len > MESSAGE_HEADER_LIMIT)
        return NULL;
    json_t *header = json_loadb(part->iov_base, part->iov_len, 0, NULL);
    struct buf strict = {0};
    if (header != NULL) {
        buf_add(&strict, part->iov_base, part->iov_len);
    } else {
        header = json_parse(part->iov_base, part->iov_len, NULL);
        json_add_value(&strict, header);
    }
    struct message *message = NULL;
    if (json_text(header, "msg_id") != NULL && json_text(header, "msg_type") != NULL) {
        message = xcalloc(1, sizeof *message);
        message->id = xstrdup(json_text(header, "msg_id"));
        message->type = xstrdup(json_text(header, "msg_type"));
        const char *client = json_text(header, "session");
        message->client = xstrdup(client ? client : "");
        message->subshell = xstrdup(json_text(header, "subshell_id"));
        message->body_count = body_count;
        message->body = xcalloc(body_count, sizeof(struct blob *));
        message->body[BODY_HEADER] = blob_from_buf(&strict);
    }
    buf_free(&strict);
    json_decref(header);
    return message;
}

/* A client written in Go sends null for a map with nothing in it. */
static struct blob *copy_object(const struct iovec *part)
{
    static const char null[] = "null";
    bool is_null = part->iov_len == strlen(null) && memcmp(part->iov_base, null, strlen(null)) == 0;
    return is_null ? blob_copy("{}", 2) : copy_part(part);
}

static bool is_parent_header(const struct iovec *part)
{
    if (part->iov_len > MESSAGE_HEADER_LIMIT)
        return false;
    json_t *parent = json_parse(part->iov_base, part->iov_len, NULL);
    bool valid = json_is_object(parent) || json_is_null(parent);
    json_decref(parent);
    return valid;
}

struct message *message_parse(struct signer *signer, const struct iovec *parts, size_t count,
                              const char **problem)
{
    size_t routing = find_delimiter(parts, count);
    if (count - routing < AT_HEADER + SIGNED_PARTS) {
        *problem = "it lacks parts";
        return NULL;
    }
    const struct iovec *rest = parts + routing;
    *problem = signer_check(signer, rest + AT_HEADER, rest + AT_SIGNATURE);
    if (*problem != NULL)
        return NULL;
    if (!is_parent_header(rest + AT_PARENT)) {
        *problem = "its parent header is not a JSON object";
        return NULL;
    }
    struct message *message =
        message_from_header(rest + AT_HEADER, BODY_METADATA + count - routing - AT_METADATA);
    if (message == NULL) {
        *problem = "its header is not a JSON object with msg_id and msg_type";
        return NULL;
    }
    message->identity_count = routing;
    message->identities = xcalloc(routing, sizeof(struct blob *));
    for (size_t i = 0; i < routing; i++)
        message->identities[i] = copy_part(parts + i);
    for (size_t i = BODY_METADATA; i < message->body_count; i++) {
        const struct iovec *part = rest + AT_METADATA + i - BODY_METADATA;
        message->body[i] = i < BODY_BUFFERS ? copy_object(part) : copy_part(part);
    }
    return message;
}

static const char *decode_object(const struct blob *part, json_t **object)
{
    if (*object != NULL)
        return NULL;
    if (part->size > MESSAGE_JSON_LIMIT)
        return "The request is larger than 64 MB. Keep data in a file, not in the cell.";
    json_t *value = json_parse(part->data, part->size, NULL);
    if (json_is_object(value)) {
        *object = value;
        return NULL;
    }
    json_decref(value);
    return "A request's metadata and content must be JSON objects, nested at most 2,048 deep.";
}

const char *message_decode(struct message *message)
{
    const char *problem = decode_object(message->body[BODY_METADATA], &message->metadata);
    return problem ? problem : decode_object(message->body[BODY_CONTENT], &message->content);
}

static json_t *parts_to_json(struct blob *const *parts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        char *hex = OPENSSL_buf2hexstr((unsigned char *)parts[i]->data, (long)parts[i]->size);
        json_array_append_new(list, json_string_nocheck(hex ? hex : ""));
        OPENSSL_free(hex);
    }
    return list;
}

json_t *message_to_json(const struct message *message)
{
    return json_pack("{ss so so}", "channel", channel_names[message->channel], "identities",
                     parts_to_json(message->identities, message->identity_count), "body",
                     parts_to_json(message->body, message->body_count));
}

static struct blob **parts_from_json(const json_t *list, size_t *count)
{
    *count = json_array_size(list);
    struct blob **parts = xcalloc(*count, sizeof(struct blob *));
    for (size_t i = 0; i < *count; i++) {
        const char *hex = json_string_value(json_array_get(list, i));
        long size = 0;
        unsigned char *bytes = hex && *hex ? OPENSSL_hexstr2buf(hex, &size) : NULL;
        parts[i] = bytes ? blob_copy(bytes, (size_t)size) : blob_copy("", 0);
        OPENSSL_free(bytes);
    }
    return parts;
}

struct message *message_from_json(const json_t *value)
{
    int channel = text_choice(json_text(value, "channel"), channel_names, CHANNEL_STDIN);
    const json_t *body = json_object_get(value, "body");
    if (channel < 0 || json_array_size(body) < BODY_BUFFERS)
        return NULL;
    size_t count = 0;
    struct blob **parts = parts_from_json(body, &count);
    const struct blob *header = parts[BODY_HEADER];
    struct message *message =
        message_from_header(&(struct iovec){header->data, header->size}, count);
    if (message == NULL) {
        blobs_free(parts, count);
        return NULL;
    }
    blobs_free(message->body, count);
    message->body = parts;
    message->channel = channel;
    message->identities =
        parts_from_json(json_object_get(value, "identities"), &message->identity_count);
    return message;
}

void message_destroy(struct message *message)
{
    if (message == NULL)
        return;
    blobs_free(message->identities, message->identity_count);
    blobs_free(message->body, message->body_count);
    json_decref(message->metadata);
    json_decref(message->content);
    free(message->id);
    free(message->type);
    free(message->client);
    free(message->subshell);
    free(message);
}
