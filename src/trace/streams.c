/* stdio reads and writes without calling a preloaded `read` or `write`, so it has wrappers too. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <wchar.h>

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
#define WITH_LIST(with_list, arguments)                                                            \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, format);                                                                    \
        int result = traced_##with_list arguments;                                                 \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
#define PRINTS(name, parameters, with_list, arguments)                                             \
    EXPORTED int traced_##name parameters __asm__(#name);                                          \
    int traced_##name parameters WITH_LIST(with_list, arguments)
#define READS_INPUT(type, name, parameters, arguments)                                             \
    PRECEDE(type, name, parameters, arguments, before_use(descriptor_of(stdin), USE_READ))
/* `head` starts a definition, and `text` is the type of a character. */
#define SCANS(head, prefix, w, text)                                                               \
    head(prefix##vf##w##scanf, (FILE * s, const text *format, va_list rest))                       \
    {                                                                                              \
        before_use(descriptor_of(s), USE_READ);                                                    \
        return NEXT(prefix##vf##w##scanf)(s, format, rest);                                        \
    }                                                                                              \
    head(prefix##v##w##scanf, (const text *format, va_list rest))                                  \
    {                                                                                              \
        return traced_##prefix##vf##w##scanf(stdin, format, rest);                                 \
    }                                                                                              \
    head(prefix##f##w##scanf, (FILE * s, const text *format, ...))                                 \
        WITH_LIST(prefix##vf##w##scanf, (s, format, rest))                                         \
            head(prefix##w##scanf, (const text *format, ...))                                      \
                WITH_LIST(prefix##vf##w##scanf, (stdin, format, rest))
#define OF_ANY_GLIBC(name, parameters) INTERPOSE(int, name, parameters)
#define OF_C23(name, parameters) INTERPOSE_VERSION(int, name, name, "@", "GLIBC_2.38", parameters)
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
READS(ssize_t, getline, (char **to, size_t *n, FILE *s), (to, n, s))
READS(size_t, __fread_unlocked_chk, (void *to, size_t room, size_t size, size_t n, FILE *s),
      (to, room, size, n, s))
READS(char *, fgets_unlocked, (char *to, int n, FILE *s), (to, n, s))
READS(char *, __fgets_unlocked_chk, (char *to, size_t room, int n, FILE *s), (to, room, n, s))
READS(int, fgetc_unlocked, (FILE *s), (s))
READS(int, getc_unlocked, (FILE *s), (s))
READS(int, _IO_getc, (FILE *s), (s))
READS(int, __underflow, (FILE *s), (s))
READS(int, getw, (FILE *s), (s))
READS(wint_t, fgetwc, (FILE *s), (s))
READS(wint_t, fgetwc_unlocked, (FILE *s), (s))
READS(wint_t, getwc, (FILE *s), (s))
READS(wint_t, getwc_unlocked, (FILE *s), (s))
READS(wchar_t *, fgetws, (wchar_t *to, int n, FILE *s), (to, n, s))
READS(wchar_t *, fgetws_unlocked, (wchar_t *to, int n, FILE *s), (to, n, s))
READS(wchar_t *, __fgetws_chk, (wchar_t *to, size_t room, int n, FILE *s), (to, room, n, s))
READS(wchar_t *, __fgetws_unlocked_chk, (wchar_t *to, size_t room, int n, FILE *s),
      (to, room, n, s))
READS_INPUT(int, getchar, (void), ())
READS_INPUT(int, getchar_unlocked, (void), ())
READS_INPUT(wint_t, getwchar, (void), ())
READS_INPUT(wint_t, getwchar_unlocked, (void), ())

SCANS(OF_ANY_GLIBC, , , char)
SCANS(OF_ANY_GLIBC, , w, wchar_t)
SCANS(OF_ANY_GLIBC, __isoc99_, , char)
SCANS(OF_ANY_GLIBC, __isoc99_, w, wchar_t)
SCANS(OF_C23, __isoc23_, , char)
SCANS(OF_C23, __isoc23_, w, wchar_t)

WRITES(int, fputc_unlocked, (int byte, FILE *s), (byte, s), s)
WRITES(int, putc_unlocked, (int byte, FILE *s), (byte, s), s)
WRITES(int, _IO_putc, (int byte, FILE *s), (byte, s), s)
WRITES(int, putchar_unlocked, (int byte), (byte), stdout)
WRITES(int, putw, (int word, FILE *s), (word, s), s)
WRITES(int, vprintf, (const char *format, va_list rest), (format, rest), stdout)
WRITES(int, __vprintf_chk, (int level, const char *format, va_list rest), (level, format, rest),
       stdout)
WRITES(wint_t, fputwc, (wchar_t wide, FILE *s), (wide, s), s)
WRITES(wint_t, fputwc_unlocked, (wchar_t wide, FILE *s), (wide, s), s)
WRITES(wint_t, putwc, (wchar_t wide, FILE *s), (wide, s), s)
WRITES(wint_t, putwc_unlocked, (wchar_t wide, FILE *s), (wide, s), s)
WRITES(int, fputws, (const wchar_t *text, FILE *s), (text, s), s)
WRITES(int, fputws_unlocked, (const wchar_t *text, FILE *s), (text, s), s)
WRITES(int, vfwprintf, (FILE *s, const wchar_t *format, va_list rest), (s, format, rest), s)
WRITES(int, __vfwprintf_chk, (FILE *s, int level, const wchar_t *format, va_list rest),
       (s, level, format, rest), s)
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
PRINTS(fwprintf, (FILE *s, const wchar_t *format, ...), vfwprintf, (s, format, rest))
PRINTS(__fwprintf_chk, (FILE *s, int level, const wchar_t *format, ...), __vfwprintf_chk,
       (s, level, format, rest))
/* clang-format on */
