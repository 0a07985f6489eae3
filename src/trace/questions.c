/*
 * Calls that ask about a path without opening it. Each has let the kernel look at the path before
 * it is reported, so that a bad pointer stays an EFAULT.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "trace/tracer.h"

static bool is_absence(int error)
{
    return error == ENOENT || error == ENOTDIR || error == ELOOP;
}

static bool is_for_cache;

__attribute__((constructor)) static void note_cache(void)
{
    is_for_cache = getenv("_CELLGATE_CACHE") != NULL;
}

bool serves_cache(void)
{
    return is_for_cache;
}

/* `status` has no mode for nothing. `caller` is NULL unless it was given all of the status. */
static SELDOM void report_found(int folder, const char *path, bool through_link,
                                const struct stat *status, const void *caller)
{
    struct place place;
    if (path == NULL ||
        !(through_link ? locate_target(folder, path, status->st_mode, false, &place)
                       : locate_name(folder, path, false, &place)) ||
        !(place.of_workspace || serves_cache()))
        return;
    enum interest interest = caller ? interest_in_status(caller) : WANTS_TYPE;
    bool whole = interest == WANTS_ALL && S_ISREG(status->st_mode);
    if (interest != WANTS_MODULES)
        send_event(whole ? TRACE_STATTED : TRACE_TESTED, status, place.path, NULL, false);
}

static SELDOM void look_and_report(int folder, const char *path, bool follow, const void *caller)
{
    if (!is_tracing())
        return;
    int saved = errno;
    struct stat status = {0};
    bool known = raw_stat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0 || is_absence(errno);
    bool through_link = follow && S_ISLNK(status.st_mode);
    if (through_link && raw_stat(folder, path, &status, 0) != 0)
        status = (struct stat){0};
    if (known)
        report_found(folder, path, through_link, &status, caller);
    errno = saved;
}

void report_test(int folder, const char *path, bool follow)
{
    look_and_report(folder, path, follow, NULL);
}

void report_status(int folder, const char *path, bool follow)
{
    look_and_report(folder, path, follow, __builtin_return_address(0));
}

int after_failure(int result, int folder, const char *path)
{
    if (result < 0 && errno != EINTR)
        report_test(folder, path, false);
    return result;
}

struct question {
    int folder;
    const char *path;
    const void *caller;
};

static int after_status(int result, struct question question, bool through_link, struct stat status)
{
    int saved = errno;
    meet_caller_of_stat(question.caller);
    if (result != 0)
        status = (struct stat){0};
    if (result == 0 || is_absence(errno))
        report_found(question.folder, question.path, through_link, &status, question.caller);
    errno = saved;
    return result;
}

static struct stat from_statx(const struct statx *status)
{
    return (struct stat){.st_mode = status->stx_mode,
                         .st_size = (off_t)status->stx_size,
                         .st_mtim = {status->stx_mtime.tv_sec, status->stx_mtime.tv_nsec}};
}

#define FROM_STAT(s)                                                                               \
    ((struct stat){                                                                                \
        .st_mode = (s)->st_mode, .st_size = (off_t)(s)->st_size, .st_mtim = (s)->st_mtim})

/*
 * The question is first put so that no link is followed, which for anything but a link is the
 * answer as well. That tells whether the last name is a link, and costs no second call.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ASKS(name, parameters, folder, follows, call, unfollowing_call, convert)                   \
    INTERPOSE(int, name, parameters)                                                               \
    {                                                                                              \
        if (!is_tracing())                                                                         \
            return call;                                                                           \
        struct question question = {folder, path, __builtin_return_address(0)};                    \
        int result = unfollowing_call;                                                             \
        bool link = result == 0 && (follows) && S_ISLNK(convert(s).st_mode);                       \
        result = link ? call : result;                                                             \
        return after_status(result, question, link, result == 0 ? convert(s) : (struct stat){0});  \
    }
/* Before 2.33 glibc has only the forms with a version, and a program may still look for these. */
#define PLAIN(name, flags) NEXT_OR(name, (path, s), raw_stat(AT_FDCWD, path, (void *)s, flags))
#define AT(name, flags) NEXT_OR(name, (at, path, s, flags), raw_stat(at, path, (void *)s, flags))
#define STATS(type, follow, nofollow, at_name)                                                     \
    ASKS(nofollow, (const char *path, type *s), AT_FDCWD, false,                                   \
         PLAIN(nofollow, AT_SYMLINK_NOFOLLOW), PLAIN(nofollow, AT_SYMLINK_NOFOLLOW), FROM_STAT)    \
    ASKS(follow, (const char *path, type *s), AT_FDCWD, true, PLAIN(follow, 0),                    \
         PLAIN(nofollow, AT_SYMLINK_NOFOLLOW), FROM_STAT)                                          \
    ASKS(at_name, (int at, const char *path, type *s, int f), at, !(f & AT_SYMLINK_NOFOLLOW),      \
         AT(at_name, f), AT(at_name, f | AT_SYMLINK_NOFOLLOW), FROM_STAT)
#define VERSIONED_STATS(type, follow, nofollow, at_name)                                           \
    ASKS(nofollow, (int v, const char *path, type *s), AT_FDCWD, false,                            \
         NEXT(nofollow)(v, path, s), NEXT(nofollow)(v, path, s), FROM_STAT)                        \
    ASKS(follow, (int v, const char *path, type *s), AT_FDCWD, true, NEXT(follow)(v, path, s),     \
         NEXT(nofollow)(v, path, s), FROM_STAT)                                                    \
    ASKS(at_name, (int v, int at, const char *path, type *s, int f), at,                           \
         !(f & AT_SYMLINK_NOFOLLOW), NEXT(at_name)(v, at, path, s, f),                             \
         NEXT(at_name)(v, at, path, s, f | AT_SYMLINK_NOFOLLOW), FROM_STAT)
#define TESTS(type, name, parameters, arguments, folder, follows)                                  \
    INTERPOSE(type, name, parameters)                                                              \
    {                                                                                              \
        type result = NEXT(name) arguments;                                                        \
        report_test(folder, path, follows);                                                        \
        return result;                                                                             \
    }
#define RESOLVES(id, arguments)                                                                    \
    {                                                                                              \
        char *result = NEXT(id) arguments;                                                         \
        report_test(AT_FDCWD, path, true);                                                         \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
STATS(struct stat, stat, lstat, fstatat)
STATS(struct stat64, stat64, lstat64, fstatat64)
VERSIONED_STATS(struct stat, __xstat, __lxstat, __fxstatat)
VERSIONED_STATS(struct stat64, __xstat64, __lxstat64, __fxstatat64)
ASKS(statx, (int at, const char *path, int f, unsigned mask, struct statx *s), at,
     !(f & AT_SYMLINK_NOFOLLOW), NEXT(statx)(at, path, f, mask, s),
     NEXT(statx)(at, path, f | AT_SYMLINK_NOFOLLOW, mask, s), from_statx)

TESTS(int, access, (const char *path, int how), (path, how), AT_FDCWD, true)
TESTS(int, eaccess, (const char *path, int how), (path, how), AT_FDCWD, true)
TESTS(int, euidaccess, (const char *path, int how), (path, how), AT_FDCWD, true)
TESTS(int, faccessat, (int at, const char *path, int how, int f), (at, path, how, f), at,
      !(f & AT_SYMLINK_NOFOLLOW))

TESTS(ssize_t, readlink, (const char *path, char *to, size_t n), (path, to, n), AT_FDCWD, true)
TESTS(ssize_t, readlinkat, (int at, const char *path, char *to, size_t n), (at, path, to, n), at,
      true)
TESTS(ssize_t, __readlink_chk, (const char *path, char *to, size_t n, size_t room),
      (path, to, n, room), AT_FDCWD, true)
TESTS(ssize_t, __readlinkat_chk, (int at, const char *path, char *to, size_t n, size_t room),
      (at, path, to, n, room), at, true)
BOTH_VERSIONS(RESOLVES, char *, realpath, "GLIBC_2.3", (const char *path, char *to), (path, to))
TESTS(char *, __realpath_chk, (const char *path, char *to, size_t room), (path, to, room),
      AT_FDCWD, true)
TESTS(char *, canonicalize_file_name, (const char *path), (path), AT_FDCWD, true)
/* clang-format on */

/* The links on the way to the working folder are on the path of all that is read from there. */
INTERPOSE(int, chdir, (const char *path))
{
    report_test(AT_FDCWD, path, true);
    return after_move(NEXT(chdir)(path));
}

INTERPOSE(int, fchdir, (int fd))
{
    return after_move(NEXT(fchdir)(fd));
}

int after_move(int result)
{
    if (is_tracing())
        forget_working_folder();
    return result;
}
