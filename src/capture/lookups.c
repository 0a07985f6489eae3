#include "capture/lookups.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fs.h"
#include "base/text.h"
#include "capture/touch.h"

enum { MOST_LOOKS = 2000000 };

/* What was found at one name. Its name is its key. */
struct look {
    enum lookup_kind kind; /* a new one has LOOKUP_LISTING, which is 0 */
    uint32_t mode;
    int64_t size;
    int64_t mtime_ns;
    char *target;
};

/* Its path is its key. */
struct folder_looks {
    struct map looks;
    bool listed;
    struct buf names;
    int64_t awaited;  /* the number of the listing, until all its names have come */
    int64_t ctime_ns; /* as it was listed */
};

static bool has_room(struct activity *activity)
{
    if (activity->looks.count >= MOST_LOOKS)
        activity_doubt(activity, "more than two million names were looked up");
    return activity->looks.count < MOST_LOOKS;
}

/* NULL unless the stretch has set about changing what is at the path. */
static const struct touch *change_at(const struct activity *activity, const char *path)
{
    const struct touch *touch = activity->changes.first ? map_find(&activity->touches, path) : NULL;
    return touch != NULL && touch->nominated ? touch : NULL;
}

static bool is_own_making(const struct activity *activity, const char *path)
{
    const struct touch *touch = change_at(activity, path);
    return touch != NULL && touch->before.mode == 0;
}

/* A sandbox's files outside the workspace are not the ones that the gateway would find. */
static bool can_look_at(const struct activity *activity, const char *path)
{
    return !is_outside(path) || !activity->confined;
}

static struct look *look_for(struct activity *activity, const char *path)
{
    const char *slash = strrchr(path, '/');
    char parent[PATH_MAX];
    size_t size = slash == NULL ? 0 : slash == path ? 1 : (size_t)(slash - path);
    memcpy(parent, path, size);
    parent[size] = '\0';
    struct folder_looks *folder = map_get(&activity->looks.folders, parent, sizeof *folder);
    size_t before = folder->looks.count;
    struct look *look = map_get(&folder->looks, slash ? slash + 1 : path, sizeof *look);
    activity->looks.count += folder->looks.count - before;
    return look;
}

/* A database looks for these whenever it is opened, and merely reading it makes them come and go.
 */
static bool is_database_log(const char *path)
{
    return text_ends_with(path, "-wal") || text_ends_with(path, "-journal") ||
           text_ends_with(path, ".wal");
}

/* R asks each of its libraries for every package that it loads. */
static bool is_package_search(const char *path, uint32_t mode)
{
    return mode == 0 &&
           (text_ends_with(path, "/DESCRIPTION") || text_ends_with(path, "/Meta/package.rds"));
}

/* The latest look counts, since code that waits for a file goes on with what it found last. */
static void on_test(struct activity *activity, const char *path, const struct event *event)
{
    uint32_t mode = event->seen.mode;
    bool counts = mode != 0 ? scope_counts(activity->scope, path, S_ISDIR(mode))
                            : scope_would_count(activity->scope, path);
    if (!counts || is_database_log(path) || is_package_search(path, mode) ||
        change_at(activity, path) != NULL)
        return;
    struct look *look = look_for(activity, path);
    /* The editor saves a notebook at any time. */
    if (event->kind == TRACE_STATTED && !text_ends_with(path, ".ipynb")) {
        free(look->target);
        *look = (struct look){LOOKUP_STAT, mode, event->seen.fingerprint.size,
                              event->seen.fingerprint.mtime_ns, NULL};
    } else if (look->kind == LOOKUP_LISTING || (look->mode & S_IFMT) != (mode & S_IFMT)) {
        free(look->target);
        *look = (struct look){.kind = LOOKUP_TEST, .mode = mode & S_IFMT};
    }
}

/* Outside the workspace, most links lead to software. */
static bool link_counts(struct activity *activity, const char *path, const struct event *event)
{
    const char *destination = scope_spell(activity->scope, event->second);
    return scope_counts(activity->scope, path, false) &&
           (!is_outside(path) || !is_outside(destination) ||
            scope_counts(activity->scope, destination, S_ISDIR(event->seen.mode)));
}

static void on_link(struct activity *activity, const char *path, const struct event *event)
{
    if (!can_look_at(activity, path) || !link_counts(activity, path, event) ||
        change_at(activity, path) != NULL)
        return;
    struct safe_path place;
    struct buf target = {0};
    if (safe_path_find(&place, activity->workspace->root, path) &&
        safe_path_read_link(&place, &target)) {
        struct look *look = look_for(activity, path);
        if (look->target != NULL && strcmp(look->target, target.data) != 0)
            activity_doubt(activity, "something else changed a link between two uses of it");
        free(look->target);
        *look = (struct look){.kind = LOOKUP_LINK, .mode = S_IFLNK, .target = buf_take(&target)};
    }
    buf_free(&target);
    safe_path_close(&place);
}

static DIR *open_folder(const char *root, const char *path)
{
    struct safe_path place = {.folder = AT_FDCWD, .name = root};
    bool found = *path == '\0' || safe_path_find(&place, root, path);
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = found ? openat(place.folder, place.name, flags) : -1;
    if (*path != '\0')
        safe_path_close(&place);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (folder == NULL)
        fs_close(&fd);
    return folder;
}

/* A folder gives its names in the same order to whoever asks. */
static void read_names(struct activity *activity, struct folder_looks *folder)
{
    DIR *opened = open_folder(activity->workspace->root, map_key(folder));
    buf_free(&folder->names);
    folder->awaited = 0;
    folder->listed = opened != NULL;
    for (const struct dirent *entry; opened != NULL && (entry = readdir(opened)) != NULL;) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        struct stat status = {.st_mode = DTTOIF(entry->d_type)};
        if (entry->d_type == DT_UNKNOWN)
            fstatat(dirfd(opened), name, &status, AT_SYMLINK_NOFOLLOW);
        listing_add(&folder->names, name, status.st_mode);
        activity->looks.count++;
    }
    if (opened != NULL)
        closedir(opened);
}

static struct folder_looks **awaited_as(struct looks *looks, int64_t listing, bool add)
{
    char key[sizeof listing * 2 + 1];
    snprintf(key, sizeof key, "%" PRIx64, (uint64_t)listing);
    return add ? map_get(&looks->awaited, key, sizeof(void *)) : map_find(&looks->awaited, key);
}

static void on_listing(struct activity *activity, const char *path, const struct event *event)
{
    if (!can_look_at(activity, path) || !scope_counts_listing(activity->scope, path) ||
        is_own_making(activity, path))
        return;
    struct folder_looks *folder = map_get(&activity->looks.folders, path, sizeof *folder);
    /* After the stretch's own changes, a second listing would lack what it removed. */
    if (folder->listed &&
        (activity->changes.first != NULL || folder->ctime_ns == event->seen.fingerprint.ctime_ns))
        return;
    activity->looks.count++;
    buf_free(&folder->names);
    folder->listed = true;
    folder->ctime_ns = event->seen.fingerprint.ctime_ns;
    folder->awaited = event->seen.fingerprint.inode;
    if (folder->awaited != 0)
        *awaited_as(&activity->looks, folder->awaited, true) = folder;
    else
        read_names(activity, folder);
}

static void on_names(struct looks *looks, const struct event *event)
{
    int64_t listing = event->seen.fingerprint.inode;
    struct folder_looks **folder = awaited_as(looks, listing, false);
    if (folder == NULL || (*folder)->awaited != listing)
        return;
    char batch[PATH_MAX];
    memcpy(batch, event->path, strlen(event->path) + 1);
    for (char *at = batch, *slash; (slash = strchr(at, '/')) != NULL; at = slash + 1) {
        *slash = '\0';
        if (slash - at > 1 && at[0] >= TRACE_FIRST_TYPE_LETTER)
            listing_add(&(*folder)->names, at + 1, DTTOIF(at[0] - TRACE_FIRST_TYPE_LETTER));
        looks->count++;
    }
    if (event->seen.mode != 0)
        (*folder)->awaited = 0;
}

void looks_add(struct activity *activity, const struct event *event)
{
    const char *path = scope_spell(activity->scope, event->path);
    if (!has_room(activity))
        return;
    if (event->kind == TRACE_LISTED)
        on_listing(activity, path, event);
    else if (event->kind == TRACE_NAMES)
        on_names(&activity->looks, event);
    else if (event->kind == TRACE_LINK_FOLLOWED)
        on_link(activity, path, event);
    else
        on_test(activity, path, event);
}

/* A cell that makes a file only where it finds none does something else the next time. */
static bool serves_cache(const struct activity *activity)
{
    return activity->versioner.settings->cache;
}

struct packing {
    struct activity *activity;
    const char *folder;
    struct map changed_folders; /* those in which the stretch changed a name */
    struct buf path;
    struct buf packed;
};

static const struct touch *change_in_folder(struct packing *packing, const char *name)
{
    packing->path.size = 0;
    buf_puts(&packing->path, packing->folder);
    if (packing->path.size > 0 && !text_ends_with(packing->folder, "/"))
        buf_putc(&packing->path, '/');
    buf_puts(&packing->path, name);
    return change_at(packing->activity, packing->path.data);
}

static void pack_listing(struct packing *packing, const struct folder_looks *folder, bool changed)
{
    struct buf found = {0};
    const char *names = buf_text(&folder->names);
    for (struct listed_name entry; changed && listing_next(&names, &entry);) {
        const struct touch *touch = change_in_folder(packing, entry.name);
        if (touch == NULL || touch->before.mode != 0)
            listing_add(&found, entry.name, entry.mode);
    }
    const struct touch *touch = change_at(packing->activity, packing->folder);
    lookups_pack(&packing->packed, &(struct lookup){.kind = LOOKUP_LISTING,
                                                    .path = "",
                                                    .mode = S_IFDIR,
                                                    .changed = touch != NULL,
                                                    .names = changed ? buf_text(&found) : names});
    buf_free(&found);
}

/* No event is kept of folders outside the workspace, where most that come and go are temporary. */
static bool is_passing(const struct activity *activity, const char *path)
{
    struct safe_path place;
    bool passing = !safe_path_find(&place, "/", path) ||
                   platform_birth_ns(place.folder, place.name) > activity->began.time_ns;
    safe_path_close(&place);
    return passing;
}

static void pack_folder(struct packing *packing, struct folder_looks *folder)
{
    if (folder->listed && is_outside(packing->folder) &&
        is_passing(packing->activity, packing->folder))
        folder->listed = false;
    else if (folder->awaited != 0)
        read_names(packing->activity, folder);
    bool changed = map_find(&packing->changed_folders, packing->folder) != NULL;
    if (folder->listed)
        pack_listing(packing, folder, changed);
    for (size_t i = 0; i < folder->looks.count; i++) {
        const struct look *look = map_at(&folder->looks, i);
        const struct touch *touch = changed ? change_in_folder(packing, map_key(look)) : NULL;
        if (touch == NULL || touch->before.mode != 0 || serves_cache(packing->activity))
            lookups_pack(&packing->packed,
                         &(struct lookup){look->kind, map_key(look), look->mode, touch != NULL,
                                          look->size, look->mtime_ns, look->target, NULL});
    }
}

/* Whatever is looked up below a folder that the stretch made is of its own making too. */
static bool is_below_own_making(const struct activity *activity, const char *path)
{
    char *above = xstrdup(path);
    bool own = false;
    while (activity->changes.first != NULL && *above != '\0' && !own) {
        own = is_own_making(activity, above);
        replace_string(&above, fs_parent(above));
    }
    free(above);
    return own;
}

void looks_conclude(struct activity *activity, struct capture *capture)
{
    struct packing packing = {.activity = activity};
    const struct map *folders = &activity->looks.folders;
    for (const struct touch *touch = activity->changes.first; touch && folders->count > 0;
         touch = touch->next_changed) {
        char *parent = fs_parent(map_key(touch));
        map_add(&packing.changed_folders, parent);
        free(parent);
    }
    for (size_t i = 0; i < folders->count; i++) {
        packing.folder = map_key(map_at(folders, i));
        if (serves_cache(activity) || !is_below_own_making(activity, packing.folder))
            pack_folder(&packing, map_at(folders, i));
        if (packing.packed.size > 0)
            lookups_add_folder(&capture->lookups, packing.folder)->packed = packing.packed;
        packing.packed = (struct buf){0};
    }
    map_free(&packing.changed_folders);
    buf_free(&packing.path);
}

void looks_clear(struct looks *looks)
{
    for (size_t i = 0; i < looks->folders.count; i++) {
        struct folder_looks *folder = map_at(&looks->folders, i);
        for (size_t j = 0; j < folder->looks.count; j++)
            free(((struct look *)map_at(&folder->looks, j))->target);
        map_free(&folder->looks);
        buf_free(&folder->names);
    }
    map_free(&looks->folders);
    map_free(&looks->awaited);
    looks->count = 0;
}
