#include "wire/outbox.h"

#include <stdlib.h>

enum { MESSAGE_OVERHEAD = 4096 };

struct kept_message {
    char *type;
    struct blob *parent;
    struct blob *metadata;
    struct blob *content;
    struct blob **buffers;
    size_t buffer_count;
    size_t size;
    struct kept_message *next;
};

static struct blob *copy_of(const struct blob *blob)
{
    return blob ? blob_copy(blob->data, blob->size) : NULL;
}

static void drop_first(struct outbox *outbox)
{
    struct kept_message *kept = outbox->first;
    outbox->first = kept->next;
    outbox->used -= kept->size;
    free(kept->type);
    blob_unref(kept->parent);
    blob_unref(kept->metadata);
    blob_unref(kept->content);
    blobs_free(kept->buffers, kept->buffer_count);
    free(kept);
}

void outbox_add(struct outbox *outbox, const struct outgoing *message)
{
    size_t size = MESSAGE_OVERHEAD + message->content->size;
    for (size_t i = 0; i < message->buffer_count; i++)
        size += message->buffers[i]->size;
    outbox->has_dropped |= outbox->used + size > outbox->room;
    if (size > outbox->room)
        return;
    while (outbox->first != NULL && outbox->used + size > outbox->room)
        drop_first(outbox);
    struct kept_message *kept = xmalloc(sizeof *kept);
    *kept = (struct kept_message){.type = xstrdup(message->type),
                                  .parent = copy_of(message->parent),
                                  .metadata = copy_of(message->metadata),
                                  .content = blob_ref(message->content),
                                  .buffers = xcalloc(message->buffer_count, sizeof(struct blob *)),
                                  .buffer_count = message->buffer_count,
                                  .size = size};
    for (size_t i = 0; i < message->buffer_count; i++)
        kept->buffers[i] = blob_ref(message->buffers[i]);
    *(outbox->first ? &outbox->last->next : &outbox->first) = kept;
    outbox->last = kept;
    outbox->used += size;
}

void outbox_empty(struct outbox *outbox,
                  void (*send)(void *context, const struct outgoing *message), void *context)
{
    for (const struct kept_message *kept; (kept = outbox->first) != NULL; drop_first(outbox))
        if (send != NULL)
            send(context, &(struct outgoing){.type = kept->type,
                                             .parent = kept->parent,
                                             .metadata = kept->metadata,
                                             .content = kept->content,
                                             .buffers = kept->buffers,
                                             .buffer_count = kept->buffer_count});
    outbox->has_dropped = false;
}
