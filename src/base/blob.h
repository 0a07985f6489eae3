/* Immutable bytes shared between threads, so that a large display is held once. */
#ifndef CELLGATE_BASE_BLOB_H
#define CELLGATE_BASE_BLOB_H

#include <stdatomic.h>

#include "base/buf.h"

struct blob {
    char *data; /* NUL-terminated */
    size_t size;
    atomic_uint references;
};

NEVER_NULL struct blob *blob_copy(const void *bytes, size_t size);
/* Takes the buffer's contents and leaves it empty. */
NEVER_NULL struct blob *blob_from_buf(struct buf *buf);
struct blob *blob_ref(struct blob *blob);
/* Accepts NULL. */
void blob_unref(struct blob *blob);
/* Lets go of each blob, and frees the array. */
void blobs_free(struct blob **blobs, size_t count);

#endif
