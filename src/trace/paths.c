/* The kernel resolves every path, through /proc, so that links and `..` mean what they did to it.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "trace/tracer.h"

enum { LARGE_FILE = 1 << 20 };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool in_workspace(const char *path)
{
    size_t size = strlen(gateway.workspace);
    return strncmp(path, gateway.workspace, size) == 0 &&
           (size == 1 || path[size] == '/' || path[size] == '\0');
}

const char *name_descriptor(int fd, char room[DESCRIPTOR_NAME_SIZE])
{
    static const char folder[] = "/proc/self/fd/";
    char *start = &room[DESCRIPTOR_NAME_SIZE - 1];
    *start = '\0';
    unsigned number = (unsigned)fd;
    do
        *--start = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    return memcpy(start - (sizeof folder - 1), folder, sizeof folder - 1);
}

/* /proc adds to a name that was removed, while the file may live on under another. */
static bool is_former_name(const char *path, size_t size)
{
    static const char added[] = " (deleted)";
    struct stat status;
    return size >= strlen(added) && strcmp(path + size - strlen(added), added) == 0 &&
           raw_stat(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0;
}

bool path_of_descriptor(int fd, char path[PATH_MAX])
{
    char name[DESCRIPTOR_NAME_SIZE];
    long size = RAW(SYS_readlinkat, AT_FDCWD,
                    fd == AT_FDCWD ? "/proc/self/cwd" : name_descriptor(fd, name), path, PATH_MAX);
    if (size <= 0 || size >= PATH_MAX) {
        /* A call that was given a bad descriptor did nothing. */
        if (fd == AT_FDCWD || RAW(SYS_fcntl, fd, F_GETFD) >= 0)
            report_effect(TRACE_LOST_EVENT);
        return false;
    }
    path[size] = '\0';
    return path[0] == '/' && !is_former_name(path, (size_t)size);
}

/* Closing an O_PATH descriptor, unlike any other, leaves the process's locks on the file alone. */
static bool resolve(int folder, const char *path, char resolved[PATH_MAX])
{
    int fd = (int)RAW(SYS_openat, folder, path, O_PATH | O_CLOEXEC);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE)
            report_effect(TRACE_LOST_EVENT);
        return false;
    }
    bool known = path_of_descriptor(fd, resolved);
    RAW(SYS_close, fd);
    return known;
}

/* Resolves all but the last component, which need not exist. */
static bool resolve_name(int folder, const char *path, char resolved[PATH_MAX])
{
    size_t end = strnlen(path, PATH_MAX - 1);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    if (end - start <= 2 && strncmp(path + start, "..", end - start) == 0)
        return false;
    memcpy(resolved, path, start);
    resolved[start] = '\0';
    if (!resolve(folder, start > 0 ? resolved : ".", resolved))
        return false;
    size_t size = resolved[1] == '\0' ? 0 : strlen(resolved);
    if (size + 1 + end - start >= PATH_MAX) {
        report_effect(TRACE_LOST_EVENT);
        return false;
    }
    resolved[size++] = '/';
    memcpy(resolved + size, path + start, end - start);
    resolved[size + end - start] = '\0';
    return true;
}

static void report(enum trace_kind kind, const struct stat *status, const char *path)
{
    bool inside = in_workspace(path);
    if (!inside &&
        (starts_with(path, "/proc/") || starts_with(path, "/sys/") || starts_with(path, "/dev/")))
        return;
    /* A large file may have just been moved out of the workspace, with no copy made. */
    bool may_be_unsaved = kind == TRACE_WILL_REMOVE && status->st_size >= LARGE_FILE;
    bool is_cleared = kind == TRACE_WILL_REMOVE && inside &&
                      trace_is_cleared(gateway.area, path, (int64_t)status->st_ino,
                                       trace_nanoseconds(status->st_ctim));
    send_event(kind, status, path, NULL,
               (inside && trace_is_held(kind) && !is_cleared) || may_be_unsaved);
}

SELDOM bool report_descriptor_as(enum trace_kind kind, int fd, const struct stat *status,
                                 const char *expected)
{
    int saved = errno;
    char path[PATH_MAX];
    bool named = S_ISREG(status->st_mode) && status->st_nlink > 0 && path_of_descriptor(fd, path);
    if (named)
        report(kind, status, path);
    errno = saved;
    return named && strcmp(path, expected) == 0;
}

void report_descriptor(enum trace_kind kind, int fd, const struct stat *status)
{
    report_descriptor_as(kind, fd, status, "");
}

/* In these three the kernel looks at a path first, so that a bad pointer stays an EFAULT. */

SELDOM bool report_target(enum trace_kind kind, int folder, const char *path)
{
    if (!is_tracing())
        return true;
    int saved = errno;
    struct stat status;
    char resolved[PATH_MAX];
    bool exists = raw_stat(folder, path, &status, 0) == 0;
    if (exists && S_ISREG(status.st_mode) && status.st_nlink > 0 && resolve(folder, path, resolved))
        report(kind, &status, resolved);
    errno = saved;
    return exists;
}

SELDOM void report_name(enum trace_kind kind, int folder, const char *path)
{
    int saved = errno;
    struct stat status;
    char resolved[PATH_MAX];
    if (!is_tracing() || raw_stat(folder, path, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        report_test(folder, path, false);
    } else if (resolve_name(folder, path, resolved)) {
        report(kind, &status, resolved);
        if (S_ISLNK(status.st_mode))
            gateway.area->renames++;
    }
    errno = saved;
}

SELDOM void report_rename(int from_folder, const char *from, int to_folder, const char *to)
{
    int saved = errno;
    struct stat status;
    char source[PATH_MAX];
    char target[PATH_MAX];
    if (is_tracing() &&
        (raw_stat(to_folder, to, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT) &&
        raw_stat(from_folder, from, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        resolve_name(from_folder, from, source) && resolve_name(to_folder, to, target)) {
        send_event(TRACE_WILL_RENAME, &status, source, target, true);
        gateway.area->renames++;
    }
    errno = saved;
}
