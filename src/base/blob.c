#include "base/blob.h"

#include <stdlib.h>

static struct blob *blob_new(char *data, size_t size)
{
    struct blob *blob = xmalloc(sizeof *blob);
    blob->data = data;
    blob->size = size;
    atomic_init(&blob->references, 1);
    return blob;
}

struct blob *blob_copy(const void *bytes, size_t size)
{
    return blob_new(xmemdup(bytes, size), size);
}

struct blob *blob_from_buf(struct buf *buf)
{
    size_t size = buf->size;
    return blob_new(buf_take(buf), size);
}

struct blob *blob_ref(struct blob *blob)
{
    atomic_fetch_add(&blob->references, 1);
    return blob;
}

void blob_unref(struct blob *blob)
{
    if (blob == NULL || atomic_fetch_sub(&blob->references, 1) > 1)
        return;
    free(blob->data);
    free(blob);
}

void blobs_free(struct blob **blobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        blob_unref(blobs[i]);
    free(blobs);
}
