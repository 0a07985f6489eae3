/* A message to clients, and its header and signature. */
#ifndef CELLGATE_WIRE_ENVELOPE_H
#define CELLGATE_WIRE_ENVELOPE_H

#include <stdint.h>

#include "base/blob.h"
#include "wire/signer.h"

#define PROTOCOL_VERSION "5.3"

/* Everything is borrowed. A NULL parent or metadata is the empty object. */
struct outgoing {
    const char *type;
    const struct blob *parent;
    const struct blob *metadata;
    struct blob *content;
    struct blob *const *buffers;
    size_t buffer_count;
};

struct sender {
    struct signer *signer;
    const char *session;
    char *username;
    uint64_t sent;
};

struct envelope {
    const struct outgoing *message;
    struct buf header;
    struct iovec parts[SIGNED_PARTS];
    char signature[SIGNATURE_SIZE];
};

/* Told, on any thread, when ZeroMQ takes hold of a blob and when it lets go. */
struct custody {
    void (*taken)(void *owner, size_t size);
    void (*released)(void *owner, size_t size);
    void *owner;
};

void envelope_seal(struct envelope *envelope, struct sender *sender,
                   const struct outgoing *message);
/* Sends everything after the routing parts. `custody` may be NULL. */
void envelope_send(const struct envelope *envelope, void *socket, const struct custody *custody);
void envelope_free(struct envelope *envelope);

#endif
