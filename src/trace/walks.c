/* libc's own ways through a tree of folders, which call no wrapper. */
#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>

#include "trace/tracer.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* glob can be handed the functions to use. */
#define GLOBS(name, read_name, stat_name, lstat_name)                                              \
    {                                                                                              \
        if (!is_tracing() || found == NULL || (flags & GLOB_ALTDIRFUNC))                           \
            return NEXT(name)(pattern, flags, on_error, found);                                    \
        found->gl_opendir = (__typeof__(found->gl_opendir))opendir;                                \
        found->gl_closedir = (__typeof__(found->gl_closedir))(void (*)(void))closedir;             \
        found->gl_readdir = (__typeof__(found->gl_readdir))read_name;                              \
        found->gl_stat = stat_name;                                                                \
        found->gl_lstat = lstat_name;                                                              \
        int result = NEXT(name)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);                \
        found->gl_flags &= ~GLOB_ALTDIRFUNC;                                                       \
        return result;                                                                             \
    }
#define TYPE_OF(name, type, flags)                                                                 \
    static int name(const char *path, type *status)                                                \
    {                                                                                              \
        report_test(AT_FDCWD, path, (flags) == 0);                                                 \
        return raw_stat(AT_FDCWD, path, (void *)status, flags);                                    \
    }

TYPE_OF(type_of_target, struct stat, 0)
TYPE_OF(type_of_name, struct stat, AT_SYMLINK_NOFOLLOW)
TYPE_OF(type_of_target64, struct stat64, 0)
TYPE_OF(type_of_name64, struct stat64, AT_SYMLINK_NOFOLLOW)
/* clang-format off */
BOTH_VERSIONS(GLOBS, int, glob, "GLIBC_2.27",
              (const char *pattern, int flags, void *on_error, glob_t *found),
              readdir, type_of_target, type_of_name)
BOTH_VERSIONS(GLOBS, int, glob64, "GLIBC_2.27",
              (const char *pattern, int flags, void *on_error, glob64_t *found),
              readdir64, type_of_target64, type_of_name64)
/* clang-format on */

/* What ftw and fts come to is reported as they hand it over. */
static void report_visit(const char *path, mode_t mode, bool follows)
{
    if (S_ISDIR(mode))
        report_listing(true, AT_FDCWD, path);
    else
        report_status(AT_FDCWD, path, follows);
}

typedef int visit_fn(const char *path, const struct stat *status, int type, struct FTW *where);

static THREAD_LOCAL struct tree_walk {
    visit_fn *visit;
    int flags;
} walking;

/* ftw's callback has no fourth parameter, and passing it one does no harm. */
static int visit(const char *path, const struct stat *status, int type, struct FTW *where)
{
    struct tree_walk walk = walking;
    const char *from_here = path;
    if (walk.flags & FTW_CHDIR) {
        after_move(0);
        from_here = type == FTW_DP ? "." : path + where->base;
    }
    report_visit(from_here, type == FTW_NS ? 0 : status->st_mode, !(walk.flags & FTW_PHYS));
    int result = walk.visit(path, status, type, where);
    walking = walk;
    return result;
}

#define WALKS(name, arguments, flags)                                                              \
    {                                                                                              \
        report_test(AT_FDCWD, path, !((flags)&FTW_PHYS));                                          \
        walking = (struct tree_walk){given, flags};                                                \
        return after_move(NEXT(name) arguments);                                                   \
    }
#define READS_TREE(name, type)                                                                     \
    INTERPOSE(type *, name, (void *tree))                                                          \
    {                                                                                              \
        type *entry = NEXT(name)(tree);                                                            \
        int options = ((FTS *)tree)->fts_options;                                                  \
        if (!(options & FTS_NOCHDIR))                                                              \
            after_move(0);                                                                         \
        if (entry != NULL && entry->fts_info != FTS_DP)                                            \
            report_visit(entry->fts_accpath, entry->fts_info == FTS_D ? S_IFDIR : 0,               \
                         options & FTS_LOGICAL);                                                   \
        return entry;                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define WALK_PARAMETERS (const char *path, visit_fn *given, int fds, int f)
INTERPOSE(int, ftw, (const char *path, visit_fn *given, int fds)) WALKS(ftw, (path, visit, fds), 0)
INTERPOSE(int, ftw64, (const char *path, visit_fn *given, int fds))
WALKS(ftw64, (path, visit, fds), 0)
BOTH_VERSIONS(WALKS, int, nftw, "GLIBC_2.3.3", WALK_PARAMETERS, (path, visit, fds, f), f)
BOTH_VERSIONS(WALKS, int, nftw64, "GLIBC_2.3.3", WALK_PARAMETERS, (path, visit, fds, f), f)
READS_TREE(fts_read, FTSENT)
READS_TREE(fts64_read, FTSENT64)
    /* clang-format on */

    INTERPOSE(int, fts_close, (void *tree))
{
    return after_move(NEXT(fts_close)(tree));
}

INTERPOSE(int, fts64_close, (void *tree))
{
    return after_move(NEXT(fts64_close)(tree));
}
