/* Calls that change a file by its name: making, removing, renaming, linking and truncating. */
#include <fcntl.h>
#include <stdio.h>

#include "trace/tracer.h"

void before_rename(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    report_rename(from_folder, from, to_folder, to);
    if (flags & RENAME_EXCHANGE)
        report_rename(to_folder, to, from_folder, from);
}

void before_truncate(const char *path, off64_t size)
{
    report_target(size == 0 ? TRACE_WILL_REPLACE : TRACE_WILL_EDIT, AT_FDCWD, path);
}

int after_creation(int result, int folder, const char *path)
{
    if (result == 0)
        report_name(TRACE_CREATED, folder, path);
    return after_failure(result, folder, path);
}

int after_link(int result, int from_folder, const char *from, int to_folder, const char *to)
{
    if (result == 0)
        report_name(TRACE_LINKED_FROM, from_folder, from);
    return after_creation(result, to_folder, to);
}

INTERPOSE(int, link, (const char *from, const char *to))
{
    return after_link(NEXT(link)(from, to), AT_FDCWD, from, AT_FDCWD, to);
}

INTERPOSE(int, linkat, (int from_at, const char *from, int to_at, const char *to, int flags))
{
    return after_link(NEXT(linkat)(from_at, from, to_at, to, flags), from_at, from, to_at, to);
}

INTERPOSE(int, symlink, (const char *target, const char *path))
{
    return after_creation(NEXT(symlink)(target, path), AT_FDCWD, path);
}

INTERPOSE(int, symlinkat, (const char *target, int at, const char *path))
{
    return after_creation(NEXT(symlinkat)(target, at, path), at, path);
}

INTERPOSE(int, mkdir, (const char *path, mode_t mode))
{
    return after_creation(NEXT(mkdir)(path, mode), AT_FDCWD, path);
}

INTERPOSE(int, mkdirat, (int at, const char *path, mode_t mode))
{
    return after_creation(NEXT(mkdirat)(at, path, mode), at, path);
}

INTERPOSE(int, mknodat, (int at, const char *path, mode_t mode, dev_t device))
{
    int result =
        NEXT_OR(mknodat, (at, path, mode, device), (int)RAW(SYS_mknodat, at, path, mode, device));
    return after_creation(result, at, path);
}

INTERPOSE(int, mknod, (const char *path, mode_t mode, dev_t device))
{
    int result =
        NEXT_OR(mknod, (path, mode, device), (int)RAW(SYS_mknodat, AT_FDCWD, path, mode, device));
    return after_creation(result, AT_FDCWD, path);
}

INTERPOSE(int, __xmknod, (int version, const char *path, mode_t mode, dev_t *device))
{
    return after_creation(NEXT(__xmknod)(version, path, mode, device), AT_FDCWD, path);
}

INTERPOSE(int, __xmknodat, (int version, int at, const char *path, mode_t mode, dev_t *device))
{
    return after_creation(NEXT(__xmknodat)(version, at, path, mode, device), at, path);
}

INTERPOSE(char *, mkdtemp, (char *path))
{
    char *made = NEXT(mkdtemp)(path);
    after_creation(made ? 0 : -1, AT_FDCWD, path);
    return made;
}

/* clang-format off */
GUARD(int, unlink, (const char *path), (path), report_name(TRACE_WILL_REMOVE, AT_FDCWD, path), -1)
GUARD(int, remove, (const char *path), (path), report_name(TRACE_WILL_REMOVE, AT_FDCWD, path), -1)
GUARD(int, rmdir, (const char *path), (path), report_name(TRACE_WILL_REMOVE, AT_FDCWD, path), -1)
GUARD(int, unlinkat, (int at, const char *path, int flags), (at, path, flags),
      report_name(TRACE_WILL_REMOVE, at, path), -1)

GUARD(int, rename, (const char *from, const char *to), (from, to),
      before_rename(AT_FDCWD, from, AT_FDCWD, to, 0), -1)
GUARD(int, renameat, (int from_at, const char *from, int to_at, const char *to),
      (from_at, from, to_at, to), before_rename(from_at, from, to_at, to, 0), -1)
GUARD(int, renameat2, (int from_at, const char *from, int to_at, const char *to, unsigned flags),
      (from_at, from, to_at, to, flags), before_rename(from_at, from, to_at, to, flags), -1)

GUARD(int, truncate, (const char *path, off_t size), (path, size), before_truncate(path, size), -1)
GUARD(int, truncate64, (const char *path, off64_t size), (path, size),
      before_truncate(path, size), -1)
/* clang-format on */
