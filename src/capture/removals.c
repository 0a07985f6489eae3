#include "capture/removals.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/fs.h"
#include "capture/touch.h"

/* What is saved in vain stays in proportion to what was removed. */
enum { FEW_REMOVALS = 16, AHEAD_FOR_EACH = 4, MOST_AHEAD = TRACE_CLEARANCES / 16, BATCH = 256 };

static void close_listing(struct removals *removals)
{
    if (removals->listing != NULL)
        closedir(removals->listing);
    removals->listing = NULL;
}

void removals_clear(struct removals *removals)
{
    close_listing(removals);
    map_free(&removals->saved);
    free(removals->folder);
    *removals = (struct removals){0};
}

void removals_add(struct activity *activity, const char *path)
{
    struct removals *removals = &activity->removals;
    const char *slash = strrchr(path, '/');
    size_t size = slash ? (size_t)(slash - path) : 0;
    if (++removals->count < FEW_REMOVALS ||
        (removals->folder != NULL && strlen(removals->folder) == size &&
         strncmp(removals->folder, path, size) == 0))
        return;
    close_listing(removals);
    replace_string(&removals->folder, fs_parent(path));
    struct safe_path place;
    safe_path_find(&place, activity->workspace->root, path);
    int fd = place.folder >= 0 ? openat(place.folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    removals->listing = fd >= 0 ? fdopendir(fd) : NULL;
    if (removals->listing == NULL)
        fs_close(&fd);
    safe_path_close(&place);
}

bool removals_recall(struct activity *activity, const char *path, struct version *version)
{
    const struct version *saved = map_find(&activity->removals.saved, path);
    if (saved == NULL || !version_is_kept(saved) ||
        !fingerprint_equal(&saved->fingerprint, &version->fingerprint))
        return false;
    activity->removals.used++;
    *version = *saved;
    return true;
}

static void save_ahead(struct activity *activity, const char *name)
{
    struct removals *removals = &activity->removals;
    char *path = xasprintf("%s%s%s", removals->folder, *removals->folder ? "/" : "", name);
    const struct touch *touch = map_find(&activity->touches, path);
    struct safe_path place = {.folder = dirfd(removals->listing), .name = name};
    if ((touch == NULL || !touch->nominated) && map_find(&removals->saved, path) == NULL &&
        scope_counts(activity->scope, path, false) &&
        fstatat(place.folder, name, &place.status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(place.status.st_mode) && place.status.st_size < VERSION_SMALLEST_HELD)
        *(struct version *)map_get(&removals->saved, path, sizeof(struct version)) =
            versioner_take_ahead(&activity->versioner, path, &place);
    free(path);
}

static bool is_far_ahead(const struct removals *removals)
{
    size_t ahead = removals->saved.count - removals->used;
    return ahead >= removals->count * AHEAD_FOR_EACH || ahead >= MOST_AHEAD + removals->count / 2;
}

/* Only once the journal has them. */
static void clear_from(struct activity *activity, size_t first)
{
    const struct map *saved = &activity->removals.saved;
    const char *root = activity->workspace->root;
    struct buf absolute = {0};
    buf_printf(&absolute, "%s/", root[1] ? root : "");
    size_t root_size = absolute.size;
    for (size_t i = first; i < saved->count; i++) {
        const struct version *version = map_at(saved, i);
        buf_resize(&absolute, root_size);
        buf_puts(&absolute, map_key(version));
        if (version_is_kept(version))
            trace_clear(activity->area, absolute.data, version->fingerprint.inode,
                        version->fingerprint.ctime_ns);
    }
    buf_free(&absolute);
}

bool removals_work_ahead(struct activity *activity)
{
    struct removals *removals = &activity->removals;
    struct versioner *versioner = &activity->versioner;
    if (removals->listing == NULL || is_far_ahead(removals))
        return false;
    size_t first = removals->saved.count;
    versioner_begin_batch(versioner);
    store_begin(versioner->store);
    for (int i = 0; i < BATCH && removals->listing != NULL && !is_far_ahead(removals); i++) {
        const struct dirent *item = readdir(removals->listing);
        if (item == NULL)
            close_listing(removals);
        else if (item->d_type == DT_REG || item->d_type == DT_UNKNOWN)
            save_ahead(activity, item->d_name);
    }
    bool stored = store_commit(versioner->store) == STORE_OK;
    versioner_end_batch(versioner);
    for (size_t i = first; i < removals->saved.count; i++) {
        struct version *version = map_at(&removals->saved, i);
        if (!stored)
            version->keeping = KEEPING_NO_ROOM;
        touch_journal(activity, map_key(version), version, JOURNAL_THREATENED);
    }
    journal_flush(&activity->journal, activity->workspace, activity->cell_id);
    clear_from(activity, first);
    if (!stored)
        close_listing(removals);
    return true;
}
