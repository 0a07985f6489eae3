/* stdio reads and writes without calling a preloaded `read` or `write`, so it has wrappers too. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>

#include "trace/tracer.h"

static int descriptor_of(FILE *stream)
{
    if (stream == NULL || !is_tracing())
        return -1;
    int saved = errno;
    int fd = fileno_unlocked(stream);
    errno = saved;
    return fd;
}

static void before_flush(FILE *stream)
{
    if (stream != NULL && __fpending(stream) > 0)
        before_use(descriptor_of(stream), USE_WRITE);
}

INTERPOSE(int, fclose, (FILE * stream))
{
    int fd = descriptor_of(stream);
    before_flush(stream);
    int result = NEXT(fclose)(stream);
    forget_descriptor(fd);
    return result;
}

#define READS(type, name, parameters, arguments)                                                   \
    PRECEDE(type, name, parameters, arguments, before_use(descriptor_of(s), USE_READ))
#define WRITES(type, name, parameters, arguments, stream)                                          \
    PRECEDE(type, name, parameters, arguments, before_use(descriptor_of(stream), USE_WRITE))
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PRINTS(name, parameters, with_list, arguments)                                             \
    EXPORTED int traced_##name parameters __asm__(#name);                                          \
    int traced_##name parameters                                                                   \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, format);                                                                    \
        int result = traced_##with_list arguments;                                                 \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
PRECEDE(int, fflush, (FILE *s), (s), before_flush(s))
PRECEDE(int, fflush_unlocked, (FILE *s), (s), before_flush(s))

READS(size_t, fread, (void *to, size_t size, size_t n, FILE *s), (to, size, n, s))
READS(size_t, fread_unlocked, (void *to, size_t size, size_t n, FILE *s), (to, size, n, s))
READS(size_t, __fread_chk, (void *to, size_t room, size_t size, size_t n, FILE *s),
      (to, room, size, n, s))
READS(char *, fgets, (char *to, int n, FILE *s), (to, n, s))
READS(char *, __fgets_chk, (char *to, size_t room, int n, FILE *s), (to, room, n, s))
READS(int, fgetc, (FILE *s), (s))
READS(int, getc, (FILE *s), (s))
READS(int, __uflow, (FILE *s), (s))
READS(ssize_t, getdelim, (char **to, size_t *n, int end, FILE *s), (to, n, end, s))
READS(ssize_t, __getdelim, (char **to, size_t *n, int end, FILE *s), (to, n, end, s))

WRITES(size_t, fwrite, (const void *from, size_t size, size_t n, FILE *s), (from, size, n, s), s)
WRITES(size_t, fwrite_unlocked, (const void *from, size_t size, size_t n, FILE *s),
       (from, size, n, s), s)
WRITES(int, fputs, (const char *text, FILE *s), (text, s), s)
WRITES(int, fputs_unlocked, (const char *text, FILE *s), (text, s), s)
WRITES(int, fputc, (int byte, FILE *s), (byte, s), s)
WRITES(int, putc, (int byte, FILE *s), (byte, s), s)
WRITES(int, __overflow, (FILE *s, int byte), (s, byte), s)
WRITES(int, puts, (const char *text), (text), stdout)
WRITES(int, putchar, (int byte), (byte), stdout)
WRITES(int, vfprintf, (FILE *s, const char *format, va_list rest), (s, format, rest), s)
WRITES(int, __vfprintf_chk, (FILE *s, int level, const char *format, va_list rest),
       (s, level, format, rest), s)

PRECEDE(int, vdprintf, (int fd, const char *format, va_list rest), (fd, format, rest),
        before_use(fd, USE_WRITE))
PRECEDE(int, __vdprintf_chk, (int fd, int level, const char *format, va_list rest),
        (fd, level, format, rest), before_use(fd, USE_WRITE))

PRINTS(dprintf, (int fd, const char *format, ...), vdprintf, (fd, format, rest))
PRINTS(__dprintf_chk, (int fd, int level, const char *format, ...), __vdprintf_chk,
       (fd, level, format, rest))
PRINTS(fprintf, (FILE *s, const char *format, ...), vfprintf, (s, format, rest))
PRINTS(printf, (const char *format, ...), vfprintf, (stdout, format, rest))
PRINTS(__fprintf_chk, (FILE *s, int level, const char *format, ...), __vfprintf_chk,
       (s, level, format, rest))
PRINTS(__printf_chk, (int level, const char *format, ...), __vfprintf_chk,
       (stdout, level, format, rest))
/* clang-format on */
