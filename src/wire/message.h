/* A message from a client. Parsing is a function of its parts alone. */
#ifndef CELLGATE_WIRE_MESSAGE_H
#define CELLGATE_WIRE_MESSAGE_H

#include "base/blob.h"
#include "base/json.h"
#include "wire/connection.h"
#include "wire/signer.h"

#define MESSAGE_DELIMITER "<IDS|MSG>"

enum {
    MESSAGE_LIMIT = 512 << 20, /* all parts together */
    MESSAGE_PART_COUNT_LIMIT = 65536,
    MESSAGE_HEADER_LIMIT = 1 << 20,
    MESSAGE_JSON_LIMIT = 64 << 20 /* a metadata or content that the gateway itself reads */
};

struct message {
    enum channel channel;
    char *id;
    char *type;
    char *client;   /* the header's `session`; "" when it has none */
    char *subshell; /* its `subshell_id`; NULL for the main shell */
    struct blob **identities;
    size_t identity_count;
    /* The header, metadata, content and buffers, as they arrived; indexed by `enum body_part`. */
    struct blob **body;
    size_t body_count;
    json_t *metadata; /* these two are NULL until message_decode */
    json_t *content;
};

enum body_part { BODY_HEADER, BODY_METADATA, BODY_CONTENT, BODY_BUFFERS };

/* Checks the framing, the signature and the header. NULL sets `problem` to a static phrase. */
struct message *message_parse(struct signer *signer, const struct iovec *parts, size_t count,
                              const char **problem);
/* Parses the metadata and the content. Returns NULL, or a static sentence. */
const char *message_decode(struct message *message);
/* For another process to answer. NULL when the value is not what message_to_json makes. */
json_t *message_to_json(const struct message *message);
struct message *message_from_json(const json_t *value);
/* Accepts NULL. */
void message_destroy(struct message *message);

#endif
