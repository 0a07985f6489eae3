/* A growable run of bytes, kept NUL-terminated. Starts as {0}. */
#ifndef CELLGATE_BASE_BUF_H
#define CELLGATE_BASE_BUF_H

#include <stddef.h>

#include "base/alloc.h"

struct buf {
    char *data; /* NULL until something is added */
    size_t size;
    size_t capacity;
};

void buf_add(struct buf *buf, const void *bytes, size_t size);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* Room for `size` more bytes; after filling some of it, call buf_resize. */
char *buf_reserve(struct buf *buf, size_t size);
/* Sets the size, which must be within what was added or reserved. */
void buf_resize(struct buf *buf, size_t size);
/* Removes bytes from the front. */
void buf_consume(struct buf *buf, size_t size);

/* The contents, "" when empty. */
const char *buf_text(const struct buf *buf);
/* Hands over the contents and leaves the buffer empty. */
NEVER_NULL char *buf_take(struct buf *buf);
void buf_free(struct buf *buf);

#endif
