/*
 * Reading and writing through descriptors, which may be older than the cell or inherited. Nothing
 * is remembered of what a descriptor is, only that its use was reported in this epoch, so an open
 * or a close that no wrapper saw cannot mislead for long.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "trace/tracer.h"

enum { SLOTS = 4096 };

static _Atomic uint64_t reported[SLOTS][USE_COUNT];
static _Atomic uint32_t closings[SLOTS];
static _Atomic uint32_t mass_closings;

uint64_t missing_mark(int fd, enum use use)
{
    if (fd < 0 || !is_tracing())
        return 0;
    /* Two cells that run side by side may use one descriptor, and each must be heard to. */
    uint32_t epoch = (uint32_t)told_owner() +
                     atomic_load_explicit(&gateway.area->epoch, memory_order_relaxed) +
                     atomic_load_explicit(&mass_closings, memory_order_relaxed);
    uint64_t mark = (uint64_t)epoch << 32 | ((uint32_t)fd + 1);
    return atomic_load_explicit(&reported[fd % SLOTS][use], memory_order_relaxed) == mark ? 0
                                                                                          : mark;
}

void set_mark(int fd, enum use use, uint64_t mark)
{
    atomic_store_explicit(&reported[fd % SLOTS][use], mark, memory_order_relaxed);
}

bool claim_use(int fd, enum use use)
{
    uint64_t mark = missing_mark(fd, use);
    if (mark != 0)
        set_mark(fd, use, mark);
    return mark != 0;
}

int forget_descriptor(int fd)
{
    if (fd < 0)
        return fd;
    for (int use = 0; use < USE_COUNT; use++)
        set_mark(fd, use, 0);
    closings[fd % SLOTS]++;
    return fd;
}

void forget_descriptors(void)
{
    mass_closings++;
}

uint64_t descriptor_age(int fd)
{
    return (uint64_t)mass_closings << 32 | closings[(unsigned)fd % SLOTS];
}

static void report_file_use(int fd, enum trace_kind kind, const struct stat *status)
{
    long flags = RAW(SYS_fcntl, fd, F_GETFL);
    long access = flags & O_ACCMODE;
    if (access == (kind == TRACE_READ ? O_WRONLY : O_RDONLY))
        return;
    if (kind == TRACE_READ && access == O_RDWR)
        kind = TRACE_READ_BACK;
    else if (kind == TRACE_WILL_EDIT && (flags & O_APPEND))
        kind = TRACE_WILL_APPEND;
    report_descriptor(kind, fd, status);
}

/* False when the next use must be looked at again. */
static bool report_use(int fd, enum trace_kind kind)
{
    int saved = errno;
    struct stat status;
    bool settled = raw_fstat(fd, &status) == 0;
    enum use use = kind == TRACE_READ ? USE_READ : USE_WRITE;
    if (settled && S_ISREG(status.st_mode))
        report_file_use(fd, kind, &status);
    else if (settled)
        note_channel(fd, &status, use);
    if (settled && S_ISSOCK(status.st_mode))
        settled = report_talk(fd, use);
    errno = saved;
    return settled;
}

/* The mark comes last, or a second thread would write while the first waits for the old bytes. */
void before_use(int fd, enum use use)
{
    uint64_t mark = missing_mark(fd, use);
    if (mark != 0 && report_use(fd, use == USE_READ ? TRACE_READ : TRACE_WILL_EDIT) &&
        !is_refused())
        set_mark(fd, use, mark);
}

void expect_standard_output(void)
{
    int saved = errno;
    struct stat status;
    for (int fd = 1; fd <= 2 && is_tracing(); fd++)
        if (raw_fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
            report_file_use(fd, TRACE_WILL_EDIT, &status);
    errno = saved;
}

void before_resize(int fd, off64_t size)
{
    if (size > 0)
        before_write(fd, size, INT64_MAX);
    else if (size == 0 && is_tracing())
        report_use(fd, TRACE_WILL_REPLACE);
}

void before_map(int fd, int protection, int flags)
{
    if (fd < 0 || (flags & MAP_ANONYMOUS) || !is_tracing())
        return;
    before_use(fd, USE_READ);
    if ((flags & MAP_SHARED) && (protection & PROT_WRITE)) {
        before_use(fd, USE_WRITE);
        if (!is_refused())
            report_use(fd, TRACE_MAPPED);
    }
}

void before_transfer(int from, int to)
{
    before_use(from, USE_READ);
    before_use(to, USE_WRITE);
}

INTERPOSE(int, close, (int fd))
{
    int result = NEXT(close)(fd);
    forget_descriptor(fd);
    return result;
}

INTERPOSE(int, dup2, (int from, int to))
{
    return forget_descriptor(NEXT(dup2)(from, to));
}

INTERPOSE(int, dup3, (int from, int to, int flags))
{
    return forget_descriptor(NEXT(dup3)(from, to, flags));
}

#define READS(name, parameters, arguments)                                                         \
    PRECEDE(ssize_t, name, parameters, arguments, before_use(fd, USE_READ))
#define WRITES(type, name, parameters, arguments)                                                  \
    PRECEDE(type, name, parameters, arguments, before_use(fd, USE_WRITE))

/* clang-format off */
READS(read, (int fd, void *to, size_t n), (fd, to, n))
READS(pread, (int fd, void *to, size_t n, off_t at), (fd, to, n, at))
READS(pread64, (int fd, void *to, size_t n, off64_t at), (fd, to, n, at))
READS(readv, (int fd, const struct iovec *v, int n), (fd, v, n))
READS(preadv, (int fd, const struct iovec *v, int n, off_t at), (fd, v, n, at))
READS(preadv64, (int fd, const struct iovec *v, int n, off64_t at), (fd, v, n, at))
READS(preadv2, (int fd, const struct iovec *v, int n, off_t at, int f), (fd, v, n, at, f))
READS(preadv64v2, (int fd, const struct iovec *v, int n, off64_t at, int f), (fd, v, n, at, f))
READS(__read_chk, (int fd, void *to, size_t n, size_t room), (fd, to, n, room))
READS(__pread_chk, (int fd, void *to, size_t n, off_t at, size_t room), (fd, to, n, at, room))
READS(__pread64_chk, (int fd, void *to, size_t n, off64_t at, size_t room), (fd, to, n, at, room))

GUARD(ssize_t, write, (int fd, const void *from, size_t n), (fd, from, n),
      before_write(fd, -1, n), -1)
GUARD(ssize_t, pwrite, (int fd, const void *from, size_t n, off_t at), (fd, from, n, at),
      before_write(fd, at, n), -1)
GUARD(ssize_t, pwrite64, (int fd, const void *from, size_t n, off64_t at), (fd, from, n, at),
      before_write(fd, at, n), -1)
WRITES(ssize_t, writev, (int fd, const struct iovec *v, int n), (fd, v, n))
WRITES(ssize_t, pwritev, (int fd, const struct iovec *v, int n, off_t at), (fd, v, n, at))
WRITES(ssize_t, pwritev64, (int fd, const struct iovec *v, int n, off64_t at), (fd, v, n, at))
WRITES(ssize_t, pwritev2, (int fd, const struct iovec *v, int n, off_t at, int f),
       (fd, v, n, at, f))
WRITES(ssize_t, pwritev64v2, (int fd, const struct iovec *v, int n, off64_t at, int f),
       (fd, v, n, at, f))
WRITES(int, fallocate, (int fd, int mode, off_t at, off_t n), (fd, mode, at, n))
WRITES(int, fallocate64, (int fd, int mode, off64_t at, off64_t n), (fd, mode, at, n))
WRITES(int, posix_fallocate, (int fd, off_t at, off_t n), (fd, at, n))
WRITES(int, posix_fallocate64, (int fd, off64_t at, off64_t n), (fd, at, n))

GUARD(int, ftruncate, (int fd, off_t size), (fd, size), before_resize(fd, size), -1)
GUARD(int, ftruncate64, (int fd, off64_t size), (fd, size), before_resize(fd, size), -1)

PRECEDE(ssize_t, sendfile, (int to, int from, off_t *at, size_t n), (to, from, at, n),
        before_transfer(from, to))
PRECEDE(ssize_t, sendfile64, (int to, int from, off64_t *at, size_t n), (to, from, at, n),
        before_transfer(from, to))
PRECEDE(ssize_t, copy_file_range, (int from, off64_t *a, int to, off64_t *b, size_t n, unsigned f),
        (from, a, to, b, n, f), before_transfer(from, to))
PRECEDE(ssize_t, splice, (int from, off64_t *a, int to, off64_t *b, size_t n, unsigned f),
        (from, a, to, b, n, f), before_transfer(from, to))

GUARD(void *, mmap, (void *near, size_t n, int protection, int flags, int fd, off_t at),
      (near, n, protection, flags, fd, at), before_map(fd, protection, flags), MAP_FAILED)
GUARD(void *, mmap64, (void *near, size_t n, int protection, int flags, int fd, off64_t at),
      (near, n, protection, flags, fd, at), before_map(fd, protection, flags), MAP_FAILED)

/* clang-format on */

INTERPOSE(int, close_range, (unsigned first, unsigned last, int flags))
{
    forget_descriptors();
    return NEXT_OR(close_range, (first, last, flags),
                   (int)RAW(SYS_close_range, first, last, flags));
}

INTERPOSE_VERSION(void, closefrom, closefrom, "@", "GLIBC_2.34", (int first))
{
    forget_descriptors();
    NEXT(closefrom)(first);
}
