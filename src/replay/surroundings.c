#include "replay/surroundings.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "versions/content.h"
#include "versions/scope.h"

enum { PERMISSIONS = 0777 };

static char *path_in(const char *folder, const char *name)
{
    return xasprintf("%s%s%s", folder, *folder ? "/" : "", name);
}

/* NULL when it is not a folder of the scratch workspace. */
static DIR *open_folder(const struct scratch *scratch, const char *path)
{
    struct safe_path place;
    char *inside = path_in(path, "file");
    bool is_reached = scratch_reach(scratch, inside, &place);
    int fd = is_reached ? openat(place.folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    safe_path_close(&place);
    free(inside);
    return fd >= 0 ? fdopendir(fd) : NULL;
}

static void read_names(DIR *folder, struct strv *names)
{
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (safe_path_is_plain(entry->d_name))
            strv_add(names, entry->d_name);
}

/* What does not count, such as a library that the sandbox mounts, is no cell's to miss. */
static void take_away(struct scratch *scratch, const char *path)
{
    uint32_t mode = version_on_disk(scratch->top, path).mode;
    if (mode != 0 &&
        scope_is_workspace_data(ledger_workspace(scratch->graph->ledger), path, S_ISDIR(mode)))
        scratch_remove(scratch, path);
}

static void put_name(struct scratch *scratch, const char *path, uint32_t mode)
{
    uint32_t now = version_on_disk(scratch->top, path).mode;
    if ((now & S_IFMT) == (mode & S_IFMT) || (now != 0 && mode == 0))
        return;
    take_away(scratch, path);
    if (S_ISLNK(mode))
        scratch_copy_link(scratch, path);
    scratch_stand_in(scratch, path, mode);
}

static void put_listing(struct scratch *scratch, const struct lookup *listing)
{
    struct map listed = {0};
    struct strv found = {0};
    if (*listing->path != '\0')
        put_name(scratch, listing->path, S_IFDIR);
    const char *names = listing->names;
    for (struct listed_name entry; listing_next(&names, &entry);) {
        char *path = path_in(listing->path, entry.name);
        map_add(&listed, entry.name);
        put_name(scratch, path, entry.mode);
        free(path);
    }
    DIR *folder = open_folder(scratch, listing->path);
    if (folder != NULL) {
        read_names(folder, &found);
        closedir(folder);
    }
    for (size_t i = 0; i < found.count; i++) {
        char *path = path_in(listing->path, found.items[i]);
        if (map_find(&listed, found.items[i]) == NULL)
            take_away(scratch, path);
        free(path);
    }
    strv_free(&found);
    map_free(&listed);
}

static bool is_inside(const struct lookup *lookup)
{
    return safe_path_is_plain(lookup->path) || (lookup->kind == LOOKUP_LISTING && !*lookup->path);
}

/* Whether the file there is a version that had been replaced by the time of the look. */
static bool is_outdated(const struct scratch *scratch, const struct lookup *lookup)
{
    struct stored_version there = {0};
    bool is = lookup->kind == LOOKUP_STAT &&
              ledger_load_version(scratch->graph->ledger,
                                  map_number_or(&scratch->present, lookup->path, 0), &there) &&
              there.version.fingerprint.size != lookup->size;
    stored_version_free(&there);
    return is;
}

static void put_names(void *scratch, const struct lookup *lookup)
{
    if (!is_inside(lookup) || lookup->kind == LOOKUP_LINK)
        return;
    if (lookup->kind == LOOKUP_LISTING) {
        put_listing(scratch, lookup);
        return;
    }
    if (lookup->mode == 0 || is_outdated(scratch, lookup))
        take_away(scratch, lookup->path);
    if (lookup->mode != 0)
        put_name(scratch, lookup->path, lookup->mode);
}

static void put_link(void *scratch, const struct lookup *lookup)
{
    if (is_inside(lookup) && lookup->kind == LOOKUP_LINK) {
        scratch_remove(scratch, lookup->path);
        scratch_make_link(scratch, lookup->path, lookup->target);
    }
}

void surroundings_put_names(struct scratch *scratch, const struct node *cell)
{
    lookups_each(&cell->record->capture.lookups, put_names, scratch);
    lookups_each(&cell->record->capture.lookups, put_link, scratch);
}

static void put_status(const struct scratch *scratch, const struct lookup *lookup)
{
    struct safe_path place;
    if (scratch_reach(scratch, lookup->path, &place) && S_ISREG(place.status.st_mode)) {
        int fd = map_number_or(&scratch->present, lookup->path, 0) == 0
                     ? openat(place.folder, place.name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC)
                     : -1;
        if (fd >= 0 && ftruncate(fd, lookup->size) == 0)
            fchmod(fd, (lookup->mode & PERMISSIONS) | S_IRUSR | S_IWUSR);
        fs_close(&fd);
        scratch_set_time(scratch, lookup->path, lookup->mtime_ns);
    }
    safe_path_close(&place);
}

/* Whether those of the wanted names that are there come in that order. */
static bool is_in_order(DIR *folder, const struct strv *wanted)
{
    struct map places = {0};
    struct strv found = {0};
    for (size_t i = 0; i < wanted->count; i++)
        *map_number(&places, wanted->items[i]) = (int64_t)i;
    read_names(folder, &found);
    int64_t latest = 0;
    bool is_ordered = true;
    for (size_t i = 0; i < found.count && is_ordered; i++) {
        int64_t place = map_number_or(&places, found.items[i], latest);
        is_ordered = place >= latest;
        latest = place;
    }
    strv_free(&found);
    map_free(&places);
    return is_ordered;
}

/*
 * Some filesystems list names by a hash, which is the same throughout one of them. The others list
 * them by age, one way or the other, and renaming makes a name the newest.
 */
static bool put_in_order(DIR *folder, const struct strv *wanted)
{
    char draft[CONTENT_DRAFT_SIZE];
    content_draft_name(draft);
    int fd = dirfd(folder);
    for (int pass = 0; pass < 2 && !is_in_order(folder, wanted); pass++)
        for (size_t i = 0; i < wanted->count; i++) {
            const char *name = wanted->items[pass == 0 ? i : wanted->count - 1 - i];
            if (safe_path_is_plain(name) && strchr(name, '/') == NULL &&
                renameat(fd, name, fd, draft) == 0)
                renameat(fd, draft, fd, name);
        }
    return is_in_order(folder, wanted);
}

static void put_order(struct scratch *scratch, const struct lookup *listing)
{
    struct strv wanted = {0};
    const char *names = listing->names;
    for (struct listed_name entry; listing_next(&names, &entry);)
        strv_add(&wanted, entry.name);
    DIR *folder = open_folder(scratch, listing->path);
    if (folder != NULL) {
        if (!put_in_order(folder, &wanted))
            strv_add(&scratch->disordered, *listing->path ? listing->path : ".");
        closedir(folder);
    }
    strv_free(&wanted);
}

static void put_time_or_order(void *scratch, const struct lookup *lookup)
{
    if (is_inside(lookup) && lookup->kind == LOOKUP_STAT)
        put_status(scratch, lookup);
    else if (is_inside(lookup) && lookup->kind == LOOKUP_LISTING)
        put_order(scratch, lookup);
}

void surroundings_put_times_and_order(struct scratch *scratch, const struct node *cell)
{
    lookups_each(&cell->record->capture.lookups, put_time_or_order, scratch);
}

static void note_listing(void *found, const struct lookup *lookup)
{
    *(bool *)found |= lookup->kind == LOOKUP_LISTING;
}

bool surroundings_have_order(struct node *const *cells)
{
    bool found = false;
    for (; *cells != NULL && !found; cells++)
        lookups_each(&(*cells)->record->capture.lookups, note_listing, &found);
    return found;
}

bool surroundings_can_order(const struct scratch *scratch)
{
    struct strv wanted = {0};
    strv_split(&wanted, "q w e r t y u i o p", ' ');
    DIR *folder = open_folder(scratch, "");
    for (size_t i = 0; folder != NULL && i < wanted.count; i++)
        mkdirat(dirfd(folder), wanted.items[i], S_IRWXU);
    bool can = folder != NULL && put_in_order(folder, &wanted);
    for (size_t i = 0; folder != NULL && i < wanted.count; i++)
        unlinkat(dirfd(folder), wanted.items[i], AT_REMOVEDIR);
    if (folder != NULL)
        closedir(folder);
    strv_free(&wanted);
    return can;
}
