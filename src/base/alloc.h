/*
 * Allocation. Running out of memory is fatal, so no caller checks for NULL.
 *
 * Ownership, for the whole program: a function that returns a non-const pointer gives it to the
 * caller, and an argument is only borrowed, unless the declaration says "takes".
 */
#ifndef CELLGATE_BASE_ALLOC_H
#define CELLGATE_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);

/* NULL stays NULL. */
char *xstrdup(const char *text);
/* Copies exactly `size` bytes, NULs included, and adds a terminator. */
NEVER_NULL char *xmemdup(const void *bytes, size_t size);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Frees what `*slot` held and stores `text`, which it takes. */
void replace_string(char **slot, char *text);

#endif
