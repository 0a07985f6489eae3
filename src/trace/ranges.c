/*
 * Writes to a large file whose place is known. One past the end loses nothing, and any other only
 * the blocks that it replaces, so the gateway is told the range and need not copy the file.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "trace/tracer.h"

enum { SLOTS = 4096 };

/* While a descriptor's USE_APPEND is reported, writes from here on need no further report. */
static _Atomic int64_t floors[SLOTS];

static char *add_hex(char *text, uint64_t number)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *text++ = "0123456789abcdef"[number >> shift & 0xF];
    return text;
}

/* False when the gateway wants to hear of no more writes through the descriptor. */
static SELDOM bool report_range(int fd, const struct stat *status, int64_t offset, uint64_t size,
                                bool appends)
{
    char path[PATH_MAX];
    char range[TRACE_RANGE_TEXT_SIZE];
    if (!path_of_descriptor(fd, path))
        return false;
    if (!in_workspace(path)) {
        report_descriptor(TRACE_WILL_EDIT, fd, status);
        return false;
    }
    *add_hex(add_hex(range, (uint64_t)offset), size < INT64_MAX ? size : INT64_MAX) = '\0';
    send_event(appends ? TRACE_WILL_APPEND : TRACE_WILL_PATCH, status, path, appends ? NULL : range,
               true);
    return !trace_is_cleared(gateway.area, path, (int64_t)status->st_ino, 0);
}

static bool is_worth_ranges(int fd, struct stat *status)
{
    if (raw_fstat(fd, status) != 0 || !S_ISREG(status->st_mode) || status->st_nlink == 0 ||
        status->st_size < TRACE_SMALLEST_RANGED)
        return false;
    long flags = RAW(SYS_fcntl, fd, F_GETFL);
    return !(flags & O_APPEND) && (flags & O_ACCMODE) != O_RDONLY;
}

/* Once it has patched, every write is reported, so that the gateway knows when the last one was. */
static void report_write(int fd, uint64_t mark, int64_t offset, uint64_t size)
{
    struct stat status;
    bool has_floor = missing_mark(fd, USE_APPEND) == 0;
    bool is_large = has_floor || is_worth_ranges(fd, &status);
    if (is_large && offset < 0)
        offset = lseek64(fd, 0, SEEK_CUR);
    int64_t floor = has_floor ? floors[fd % SLOTS] : 0;
    if (has_floor && offset >= floor)
        return;
    if (!is_large || offset < 0 || (has_floor && !is_worth_ranges(fd, &status))) {
        before_use(fd, USE_WRITE);
        return;
    }
    bool appends = !has_floor && offset >= status.st_size;
    bool goes_on = report_range(fd, &status, offset, size, appends);
    if (is_refused())
        return;
    floors[fd % SLOTS] = appends ? status.st_size : INT64_MAX;
    set_mark(fd, goes_on ? USE_APPEND : USE_WRITE, mark);
}

void before_write(int fd, int64_t offset, uint64_t size)
{
    uint64_t mark = missing_mark(fd, USE_WRITE);
    if (mark == 0 && !is_unseen())
        return;
    int saved = errno;
    struct stat status;
    if (mark != 0)
        report_write(fd, mark, offset, size);
    else if (raw_fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        note_unseen();
    errno = saved;
}
