#include "store/safe_path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "store/platform.h"
#include "trace/protocol.h"

enum { DEEPEST_WALK = 128 };

bool safe_path_is_plain(const char *path)
{
    for (;;) {
        size_t size = strcspn(path, "/");
        if (size <= 2 && strncmp(path, "..", size) == 0)
            return false;
        if (path[size] == '\0')
            return true;
        path += size + 1;
    }
}

/* Takes `folder`. A `mode` of 0 makes nothing. */
static int enter(int folder, const char *component, size_t size, mode_t mode)
{
    char name[NAME_MAX + 1] = "";
    if (size <= NAME_MAX)
        memcpy(name, component, size);
    int inner = openat(folder, name, PLATFORM_FOLDER_FLAGS | O_NOFOLLOW);
    if (inner < 0 && errno == ENOENT && mode != 0 &&
        (mkdirat(folder, name, mode) == 0 || errno == EEXIST))
        inner = openat(folder, name, PLATFORM_FOLDER_FLAGS | O_NOFOLLOW);
    int cause = errno;
    close(folder);
    errno = cause;
    return inner;
}

static bool reach(struct safe_path *place, const char *top, const char *path, mode_t mode)
{
    *place = (struct safe_path){.folder = -1, .name = path + (path[0] == '/')};
    if (!safe_path_is_plain(place->name)) {
        errno = EINVAL;
        return false;
    }
    place->folder = open(path[0] == '/' ? "/" : top, PLATFORM_FOLDER_FLAGS);
    for (const char *slash; place->folder >= 0 && (slash = strchr(place->name, '/')) != NULL;) {
        place->folder = enter(place->folder, place->name, (size_t)(slash - place->name), mode);
        place->name = slash + 1;
    }
    if (place->folder >= 0 &&
        fstatat(place->folder, place->name, &place->status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    place->status = (struct stat){0};
    return false;
}

bool safe_path_find(struct safe_path *place, const char *top, const char *path)
{
    return reach(place, top, path, 0);
}

bool safe_path_make(struct safe_path *place, const char *top, const char *path, mode_t mode)
{
    return reach(place, top, path, mode) || (place->folder >= 0 && errno == ENOENT);
}

void safe_path_close(struct safe_path *place)
{
    int cause = errno;
    fs_close(&place->folder);
    errno = cause;
}

int safe_path_open(struct safe_path *place)
{
    if (!S_ISREG(place->status.st_mode))
        return -1;
    int fd = openat(place->folder, place->name,
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 && (fstat(fd, &place->status) != 0 || !S_ISREG(place->status.st_mode)))
        fs_close(&fd);
    return fd;
}

bool safe_path_read_link(const struct safe_path *place, struct buf *target)
{
    ssize_t size = readlinkat(place->folder, place->name, buf_reserve(target, PATH_MAX), PATH_MAX);
    if (size > 0)
        buf_resize(target, target->size + (size_t)size);
    return size > 0;
}

struct version version_of_status(const struct stat *status)
{
    mode_t mode = status->st_mode;
    if (!S_ISREG(mode) && !S_ISLNK(mode) && !S_ISDIR(mode))
        return (struct version){0};
    return (struct version){
        .fingerprint = {S_ISDIR(mode) ? 0 : status->st_size, trace_nanoseconds(status->st_mtim),
                        trace_nanoseconds(status->st_ctim), (int64_t)status->st_ino},
        .mode = mode};
}

struct version version_on_disk(const char *top, const char *path)
{
    struct safe_path place;
    safe_path_find(&place, top, path);
    safe_path_close(&place);
    return version_of_status(&place.status);
}

void safe_path_looker_free(struct safe_path_looker *looker)
{
    if (looker->parent.size > 0)
        fs_close(&looker->folder);
    buf_free(&looker->parent);
}

struct version safe_path_look(struct safe_path_looker *looker, const char *top, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash == NULL || !safe_path_is_plain(slash + 1))
        return version_on_disk(top, path);
    size_t size = (size_t)(slash + 1 - path);
    struct safe_path place = {0};
    if (size != looker->parent.size || memcmp(path, looker->parent.data, size) != 0) {
        safe_path_looker_free(looker);
        buf_add(&looker->parent, path, size);
        safe_path_find(&place, top, path);
        looker->folder = place.folder;
    } else if (looker->folder < 0 ||
               fstatat(looker->folder, slash + 1, &place.status, AT_SYMLINK_NOFOLLOW) != 0) {
        return (struct version){0};
    }
    return version_of_status(&place.status);
}

bool version_looks_same(const struct version *one, const struct version *other)
{
    const struct fingerprint *a = &one->fingerprint;
    const struct fingerprint *b = &other->fingerprint;
    if ((one->mode & S_IFMT) != (other->mode & S_IFMT))
        return false;
    return one->mode == 0 || S_ISDIR(one->mode) ||
           (a->size == b->size && a->mtime_ns == b->mtime_ns && a->inode == b->inode);
}

const char *version_look(const struct version *version, char look[VERSION_LOOK_SIZE])
{
    const struct fingerprint *print = &version->fingerprint;
    snprintf(look, VERSION_LOOK_SIZE, "%" PRIu64 "-%" PRId64 "-%" PRId64, (uint64_t)print->inode,
             print->size, print->mtime_ns);
    return look;
}

struct walk {
    struct buf path;
    safe_path_visit_fn *visit;
    void *context;
};

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the folders, up to DEEPEST_WALK. */
static void walk_folder(struct walk *walk, int parent, const char *name, int depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing == NULL) {
        fs_close(&fd);
        return;
    }
    size_t size = walk->path.size;
    for (const struct dirent *item; (item = readdir(listing)) != NULL;) {
        struct safe_path place = {.folder = fd, .name = item->d_name};
        if (!safe_path_is_plain(place.name) ||
            fstatat(fd, place.name, &place.status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (size > 0)
            buf_putc(&walk->path, '/');
        buf_puts(&walk->path, place.name);
        if (walk->visit(walk->context, walk->path.data, &place) && S_ISDIR(place.status.st_mode) &&
            depth < DEEPEST_WALK)
            walk_folder(walk, fd, place.name, depth + 1);
        buf_resize(&walk->path, size);
    }
    closedir(listing);
}

void safe_path_walk(const char *top, const char *path, safe_path_visit_fn *visit, void *context)
{
    struct walk walk = {.visit = visit, .context = context};
    struct safe_path place = {.folder = -1, .name = "."};
    if (*path == '\0')
        place.folder = open(top, PLATFORM_FOLDER_FLAGS);
    else
        safe_path_find(&place, top, path);
    buf_puts(&walk.path, path);
    if (place.folder >= 0)
        walk_folder(&walk, place.folder, place.name, 0);
    safe_path_close(&place);
    buf_free(&walk.path);
}
