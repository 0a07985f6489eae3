#include "base/buf.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256 };

char *buf_reserve(struct buf *buf, size_t size)
{
    size_t needed = buf->size + size + 1;
    if (buf->data == NULL || needed > buf->capacity) {
        size_t doubled = buf->capacity ? buf->capacity * 2 : FIRST_CAPACITY;
        buf->capacity = needed > doubled ? needed : doubled;
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
        buf->data[buf->size] = '\0';
    }
    return buf->data + buf->size;
}

void buf_resize(struct buf *buf, size_t size)
{
    if (buf->data == NULL)
        return;
    buf->size = size;
    buf->data[size] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(buf_reserve(buf, size), bytes, size);
    buf_resize(buf, buf->size + size);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buf_puts(buf, text);
    free(text);
}

void buf_consume(struct buf *buf, size_t size)
{
    if (size == 0)
        return;
    memmove(buf->data, buf->data + size, buf->size - size);
    buf_resize(buf, buf->size - size);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    buf_reserve(buf, 0);
    char *data = buf->data;
    *buf = (struct buf){0};
    return data;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
