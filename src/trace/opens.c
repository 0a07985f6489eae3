/* Every way to open a file. libc's own calls bypass a preloaded `open`, so each needs a wrapper. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "trace/tracer.h"

enum {
    CREAT_FLAGS = O_WRONLY | O_CREAT | O_TRUNC,
    APPEND_FLAGS = O_WRONLY | O_CREAT | O_APPEND,
    TEMPORARY_FLAGS = O_RDWR | O_CREAT | O_EXCL
};

static bool names_no_content(int flags)
{
    return (flags & (O_PATH | O_DIRECTORY)) != 0;
}

struct opening before_open(int folder, const char *path, int flags)
{
    struct opening opening = {folder, path, flags, true};
    note_unseen();
    if (!is_tracing() || names_no_content(flags))
        return opening;
    /* What such a call does depends on whether the file is there. */
    if ((flags & O_CREAT) && (flags & (O_TRUNC | O_EXCL)) != O_TRUNC && serves_cache())
        report_test(folder, path, !(flags & (O_NOFOLLOW | O_EXCL)));
    if ((flags & O_CREAT) && (flags & O_EXCL)) {
        opening.existed = false;
    } else if (flags & O_TRUNC) {
        opening.existed = report_target(TRACE_WILL_REPLACE, folder, path);
    } else if (flags & O_CREAT) {
        int saved = errno;
        struct stat status;
        opening.existed = raw_stat(folder, path, &status, 0) == 0;
        errno = saved;
    }
    return opening;
}

/* Opening a file to change it in place says nothing yet: what is done with the descriptor will. */
int after_open(struct opening opening, int fd)
{
    if (!is_tracing())
        return fd;
    forget_descriptor(fd);
    if (fd < 0 || names_no_content(opening.flags)) {
        if (opening.path != NULL)
            report_test(opening.folder, opening.path, !(opening.flags & (O_NOFOLLOW | O_EXCL)));
        return fd;
    }
    int saved = errno;
    struct stat status;
    if (!opening.existed || (opening.flags & O_TRUNC)) {
        if (raw_fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && claim_use(fd, USE_WRITE))
            report_descriptor(opening.existed ? TRACE_REPLACED : TRACE_CREATED, fd, &status);
    } else if ((opening.flags & O_ACCMODE) == O_RDONLY) {
        if (claim_use(fd, USE_READ) && raw_fstat(fd, &status) == 0)
            report_opened_to_read(opening.folder, opening.path, fd, &status);
    } else if (opening.path != NULL && !(opening.flags & O_APPEND)) {
        report_test(opening.folder, opening.path, true);
    }
    errno = saved;
    return fd;
}

static mode_t mode_argument(int flags, va_list arguments)
{
    bool given = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    return given ? va_arg(arguments, mode_t) : 0;
}

static int flags_of_mode(const char *mode)
{
    int flags = mode[0] == 'w' ? CREAT_FLAGS : mode[0] == 'a' ? APPEND_FLAGS : O_RDONLY;
    for (; *mode != '\0' && *mode != ','; mode++) {
        if (*mode == '+')
            flags = (flags & ~O_ACCMODE) | O_RDWR;
        else if (*mode == 'x')
            flags |= O_EXCL;
    }
    return flags;
}

static FILE *after_fopen(struct opening opening, FILE *stream)
{
    after_open(opening, stream ? fileno(stream) : -1);
    /* Not all that writes to a stream has a wrapper, so one that is only for writing counts now. */
    if (stream != NULL && (opening.flags & O_ACCMODE) == O_WRONLY)
        before_use(fileno(stream), USE_WRITE);
    return stream;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define OPENS_WITH_MODE(name, parameters, arguments, folder)                                       \
    INTERPOSE(int, name, parameters)                                                               \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = mode_argument(flags, rest);                                                  \
        va_end(rest);                                                                              \
        struct opening opening;                                                                    \
        return REFUSES(opening = before_open(folder, path, flags))                                 \
                   ? -1                                                                            \
                   : after_open(opening, NEXT(name) arguments);                                    \
    }
#define OPENS(name, parameters, arguments, folder, flags)                                          \
    INTERPOSE(int, name, parameters)                                                               \
    {                                                                                              \
        struct opening opening;                                                                    \
        return REFUSES(opening = before_open(folder, path, flags))                                 \
                   ? -1                                                                            \
                   : after_open(opening, NEXT(name) arguments);                                    \
    }
#define OPENS_STREAM(name, parameters, arguments)                                                  \
    INTERPOSE(FILE *, name, parameters)                                                            \
    {                                                                                              \
        struct opening opening;                                                                    \
        return REFUSES(opening = before_open(AT_FDCWD, path, flags_of_mode(mode)))                 \
                   ? NULL                                                                          \
                   : after_fopen(opening, NEXT(name) arguments);                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
OPENS_WITH_MODE(open, (const char *path, int flags, ...), (path, flags, mode), AT_FDCWD)
OPENS_WITH_MODE(open64, (const char *path, int flags, ...), (path, flags, mode), AT_FDCWD)
OPENS_WITH_MODE(openat, (int at, const char *path, int flags, ...), (at, path, flags, mode), at)
OPENS_WITH_MODE(openat64, (int at, const char *path, int flags, ...), (at, path, flags, mode), at)

OPENS(__open_2, (const char *path, int flags), (path, flags), AT_FDCWD, flags)
OPENS(__open64_2, (const char *path, int flags), (path, flags), AT_FDCWD, flags)
OPENS(__openat_2, (int at, const char *path, int flags), (at, path, flags), at, flags)
OPENS(__openat64_2, (int at, const char *path, int flags), (at, path, flags), at, flags)
OPENS(creat, (const char *path, mode_t mode), (path, mode), AT_FDCWD, CREAT_FLAGS)
OPENS(creat64, (const char *path, mode_t mode), (path, mode), AT_FDCWD, CREAT_FLAGS)

OPENS(mkstemp, (char *path), (path), AT_FDCWD, TEMPORARY_FLAGS)
OPENS(mkstemp64, (char *path), (path), AT_FDCWD, TEMPORARY_FLAGS)
OPENS(mkostemp, (char *path, int flags), (path, flags), AT_FDCWD, TEMPORARY_FLAGS)
OPENS(mkostemp64, (char *path, int flags), (path, flags), AT_FDCWD, TEMPORARY_FLAGS)
OPENS(mkstemps, (char *path, int tail), (path, tail), AT_FDCWD, TEMPORARY_FLAGS)
OPENS(mkstemps64, (char *path, int tail), (path, tail), AT_FDCWD, TEMPORARY_FLAGS)
OPENS(mkostemps, (char *path, int tail, int flags), (path, tail, flags), AT_FDCWD, TEMPORARY_FLAGS)
OPENS(mkostemps64, (char *path, int tail, int flags), (path, tail, flags), AT_FDCWD,
      TEMPORARY_FLAGS)

OPENS_STREAM(fopen, (const char *path, const char *mode), (path, mode))
OPENS_STREAM(fopen64, (const char *path, const char *mode), (path, mode))
OPENS_STREAM(freopen, (const char *path, const char *mode, FILE *stream), (path, mode, stream))
OPENS_STREAM(freopen64, (const char *path, const char *mode, FILE *stream), (path, mode, stream))
/* clang-format on */
