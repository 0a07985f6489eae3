/*
 * Calls that list a folder. The names that readdir gives are passed on in batches. Of any other
 * listing, and of one that is left unfinished, the gateway reads the names itself.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "trace/tracer.h"

enum { BATCHES = 32 };

/* One is found by its folder's descriptor. */
static struct batch {
    DIR *_Atomic folder; /* NULL when it is free */
    uint64_t listing;
    size_t size;
    char names[PATH_MAX];
} batches[BATCHES];

/* `caller` may be NULL. `listing` is the number under which its names follow, or 0. */
static SELDOM bool report_folder(int start, const char *path, const void *caller, uint64_t listing)
{
    int saved = errno;
    struct place place;
    struct stat status;
    bool counts = raw_stat(start, path, &status, AT_EMPTY_PATH) == 0 && S_ISDIR(status.st_mode) &&
                  locate_target(start, path, S_IFDIR, true, &place) &&
                  (place.of_workspace || !is_importing()) && !(caller && is_module_search(caller));
    status.st_ino = listing;
    if (counts)
        send_event(TRACE_LISTED, &status, place.path, NULL, false);
    errno = saved;
    return counts;
}

void report_listing(bool listed, int start, const char *path)
{
    if (!listed)
        report_test(start, path, true);
    else if (is_tracing())
        report_folder(start, path, NULL, 0);
}

void before_listing(int fd)
{
    if (claim_use(fd, USE_LIST))
        report_listing(true, fd, "");
}

static struct batch *batch_of(DIR *folder)
{
    struct batch *batch = folder ? &batches[(unsigned)dirfd(folder) % BATCHES] : NULL;
    return batch != NULL && batch->folder == folder ? batch : NULL;
}

static void drop_batch(DIR *folder)
{
    struct batch *batch = batch_of(folder);
    if (batch != NULL)
        batch->folder = NULL;
}

static DIR *begin_listing(DIR *folder, int start, const char *path, const void *caller)
{
    static _Atomic uint32_t count;
    if (!claim_use(forget_descriptor(dirfd(folder)), USE_LIST))
        return folder;
    struct batch *batch = &batches[dirfd(folder) % BATCHES];
    DIR *nobody = NULL;
    uint64_t listing = 0;
    if (atomic_compare_exchange_strong(&batch->folder, &nobody, folder)) {
        listing = batch->listing = (uint64_t)getpid() << 32 | ++count;
        batch->size = 0;
    }
    if (!report_folder(start, path, caller, listing))
        drop_batch(folder);
    return folder;
}

static void send_batch(struct batch *batch, bool last)
{
    batch->names[batch->size] = '\0';
    send_event(TRACE_NAMES, &(struct stat){.st_mode = last, .st_ino = batch->listing}, batch->names,
               NULL, false);
    batch->size = 0;
}

/* `name` is NULL at the end. */
static void add_name(struct batch *batch, const char *name, unsigned char type)
{
    size_t size = name ? strlen(name) : 0;
    if (name == NULL && errno == 0)
        send_batch(batch, true);
    if (name == NULL || type == DT_UNKNOWN || size > NAME_MAX) {
        batch->folder = NULL;
    } else if (size > 2 || strncmp(name, "..", size) != 0) {
        if (batch->size + size + 2 >= sizeof batch->names)
            send_batch(batch, false);
        batch->names[batch->size] = (char)(TRACE_FIRST_TYPE_LETTER + type);
        memcpy(&batch->names[batch->size + 1], name, size);
        batch->size += size + 2;
        batch->names[batch->size - 1] = '/';
    }
}

INTERPOSE(DIR *, opendir, (const char *path))
{
    DIR *folder = NEXT(opendir)(path);
    if (folder != NULL)
        return begin_listing(folder, AT_FDCWD, path, __builtin_return_address(0));
    report_test(AT_FDCWD, path, true);
    return NULL;
}

/* One that has been read from would go on in the middle. */
INTERPOSE(DIR *, fdopendir, (int fd))
{
    DIR *folder = NEXT(fdopendir)(fd);
    bool at_start = folder != NULL && is_tracing() && RAW(SYS_lseek, fd, 0, SEEK_CUR) == 0;
    return at_start ? begin_listing(folder, fd, "", NULL) : folder;
}

INTERPOSE(int, closedir, (DIR * folder))
{
    int fd = folder ? dirfd(folder) : -1;
    drop_batch(folder);
    int result = NEXT(closedir)(folder);
    forget_descriptor(fd);
    return result;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define READS(type, name)                                                                          \
    INTERPOSE(type *, name, (DIR * folder))                                                        \
    {                                                                                              \
        before_listing(folder ? dirfd(folder) : -1);                                               \
        struct batch *batch = batch_of(folder);                                                    \
        if (batch == NULL)                                                                         \
            return NEXT(name)(folder);                                                             \
        int saved = errno;                                                                         \
        errno = 0;                                                                                 \
        type *entry = NEXT(name)(folder);                                                          \
        add_name(batch, entry ? entry->d_name : NULL, entry ? entry->d_type : 0);                  \
        errno = errno != 0 ? errno : saved;                                                        \
        return entry;                                                                              \
    }
#define READS_INTO(name)                                                                           \
    PRECEDE(int, name, (DIR * folder, void *entry, void *result), (folder, entry, result),         \
            (drop_batch(folder), before_listing(dirfd(folder))))
#define SCANS(name, parameters, arguments, start)                                                  \
    INTERPOSE(int, name, parameters)                                                               \
    {                                                                                              \
        int count = NEXT(name) arguments;                                                          \
        report_listing(count >= 0, start, path);                                                   \
        return count;                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

INTERPOSE(void, rewinddir, (DIR * folder))
{
    drop_batch(folder);
    NEXT(rewinddir)(folder);
}

INTERPOSE(void, seekdir, (DIR * folder, long position))
{
    drop_batch(folder);
    NEXT(seekdir)(folder, position);
}

INTERPOSE(ssize_t, getdents64, (int fd, void *to, size_t n))
{
    before_listing(fd);
    return NEXT_OR(getdents64, (fd, to, n), RAW(SYS_getdents64, fd, to, n));
}

/* clang-format off */
READS(struct dirent, readdir)
READS(struct dirent64, readdir64)
READS_INTO(readdir_r)
READS_INTO(readdir64_r)
PRECEDE(ssize_t, getdirentries, (int fd, char *to, size_t n, void *at), (fd, to, n, at),
        before_listing(fd))
PRECEDE(ssize_t, getdirentries64, (int fd, char *to, size_t n, void *at), (fd, to, n, at),
        before_listing(fd))

SCANS(scandir, (const char *path, void *to, void *keep, void *order), (path, to, keep, order),
      AT_FDCWD)
SCANS(scandir64, (const char *path, void *to, void *keep, void *order), (path, to, keep, order),
      AT_FDCWD)
SCANS(scandirat, (int at, const char *path, void *to, void *keep, void *order),
      (at, path, to, keep, order), at)
SCANS(scandirat64, (int at, const char *path, void *to, void *keep, void *order),
      (at, path, to, keep, order), at)
/* clang-format on */
