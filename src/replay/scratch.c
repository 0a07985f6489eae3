/*
 * Replayed code owns the scratch folder, and a ledger may name any path. So every path is checked,
 * and nothing here follows a link below the top.
 */
#include "replay/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "ledger/read/naming.h"
#include "replay/surroundings.h"
#include "versions/content.h"

enum { ENTRIES_SEARCHED = 20000, DEPTH_SEARCHED = 3, FOLDER_MODE = 0777, FILE_MODE = 0666 };
enum { NANOSECONDS = 1000000000 };

static const struct workspace *workspace_of(const struct scratch *scratch)
{
    return ledger_workspace(scratch->graph->ledger);
}

static char *open_in(struct scratch *scratch, const struct graph *graph, const char *parent)
{
    *scratch = (struct scratch){.graph = graph};
    char *pattern = xasprintf("%s/cellgate-reproduce-XXXXXX", parent);
    if (mkdtemp(pattern) != NULL)
        scratch->top = realpath(pattern, NULL);
    char *problem = scratch->top
                        ? NULL
                        : xasprintf("No scratch folder could be made in %s: %s. Set TMPDIR "
                                    "to a folder with room.",
                                    parent, strerror(errno));
    free(pattern);
    return problem;
}

static dev_t device_of(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return status.st_dev;
}

/* Where the order of names cannot be chosen, only the workspace's own filesystem repeats it. */
char *scratch_open(struct scratch *scratch, const struct graph *graph, struct node *const *cells)
{
    const struct workspace *workspace = ledger_workspace(graph->ledger);
    const char *temporary = getenv("TMPDIR");
    char *problem = open_in(scratch, graph, temporary && *temporary ? temporary : "/tmp");
    dev_t device = device_of(workspace->root);
    if (problem != NULL || device_of(scratch->top) == device ||
        device_of(workspace->ledger) != device || access(workspace->ledger, W_OK) != 0 ||
        !surroundings_have_order(cells) || surroundings_can_order(scratch))
        return problem;
    scratch_close(scratch, false);
    return open_in(scratch, graph, workspace->ledger);
}

void scratch_close(struct scratch *scratch, bool keep)
{
    if (scratch->top != NULL && !keep)
        fs_remove_tree(scratch->top);
    free(scratch->top);
    map_free(&scratch->present);
    map_free(&scratch->made);
    strv_free(&scratch->disordered);
}

bool scratch_reach(const struct scratch *scratch, const char *path, struct safe_path *place)
{
    *place = (struct safe_path){.folder = -1};
    if (!safe_path_is_plain(path))
        return false;
    char *part = xstrdup(path);
    for (char *slash = part; (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
        *slash = '\0';
        if (map_find(&scratch->made, part) != NULL)
            break;
    }
    safe_path_make(place, scratch->top, part, FOLDER_MODE);
    safe_path_close(place);
    free(part);
    safe_path_find(place, scratch->top, path);
    return place->folder >= 0;
}

static void make_parents(const struct scratch *scratch, const char *path)
{
    struct safe_path place;
    scratch_reach(scratch, path, &place);
    safe_path_close(&place);
}

void scratch_make_folder(const struct scratch *scratch, const char *folder)
{
    char *inside = xasprintf("%s/file", folder);
    make_parents(scratch, inside);
    free(inside);
}

static void set_present(struct scratch *scratch, const char *path, int64_t version)
{
    *map_number(&scratch->present, path) = version;
}

static bool is_present(const struct scratch *scratch, const struct stored_version *file)
{
    int64_t present = map_number_or(&scratch->present, file->path, 0);
    return present != 0 && version_on_disk(scratch->top, file->path).mode != 0 &&
           (present == file->id ||
            present == ledger_made_version(scratch->graph->ledger, file->id));
}

void scratch_set_time(const struct scratch *scratch, const char *path, int64_t mtime_ns)
{
    struct safe_path place;
    const struct timespec time = {mtime_ns / NANOSECONDS, mtime_ns % NANOSECONDS};
    if (scratch_reach(scratch, path, &place))
        utimensat(place.folder, place.name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
    safe_path_close(&place);
}

void scratch_remove(struct scratch *scratch, const char *path)
{
    struct safe_path place;
    if (scratch_reach(scratch, path, &place)) {
        char *full = xasprintf("%s/%s", scratch->top, path);
        if (S_ISDIR(place.status.st_mode))
            fs_remove_tree(full);
        else
            unlinkat(place.folder, place.name, 0);
        free(full);
        set_present(scratch, path, 0);
    }
    safe_path_close(&place);
}

void scratch_put(struct scratch *scratch, const struct stored_version *file, struct strv *missing)
{
    if (file->path[0] == '/' || is_present(scratch, file))
        return;
    char *problem =
        content_copy_out(workspace_of(scratch), file->path, &file->version, scratch->top);
    if (problem != NULL)
        strv_push(missing, xasprintf("%s (%s): %s", file->path,
                                     name_version(scratch->graph->ledger, file->id).text, problem));
    free(problem);
    scratch_set_time(scratch, file->path, file->version.fingerprint.mtime_ns);
    set_present(scratch, file->path, file->id);
}

void scratch_stand_in(struct scratch *scratch, const char *path, uint32_t mode)
{
    struct safe_path place;
    bool is_free = scratch_reach(scratch, path, &place) && place.status.st_mode == 0;
    if (is_free && S_ISDIR(mode)) {
        mkdirat(place.folder, place.name, FOLDER_MODE);
    } else if (is_free) {
        int fd =
            openat(place.folder, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
        fs_close(&fd);
        set_present(scratch, path, 0);
    }
    safe_path_close(&place);
}

static void clear_way_for(struct scratch *scratch, const struct stored_version *file)
{
    struct safe_path place;
    if (scratch_reach(scratch, file->path, &place))
        unlinkat(place.folder, place.name, S_ISDIR(file->version.mode) ? AT_REMOVEDIR : 0);
    safe_path_close(&place);
}

/* One of the two may have no path: the change is then a creation or a deletion. */
typedef void change_fn(struct scratch *scratch, const struct stored_version *before,
                       const struct stored_version *after);

static void each_change(struct scratch *scratch, const struct node *cell, change_fn *visit)
{
    struct ledger *ledger = scratch->graph->ledger;
    struct row_list befores = {0};
    struct row_list afters = {0};
    ledger_list_all_changes(ledger, cell->capture, &befores, &afters);
    for (size_t i = 0; i < befores.count; i++) {
        struct stored_version before = {0};
        struct stored_version after = {0};
        bool had = ledger_load_version(ledger, befores.rows[i], &before);
        if (ledger_load_version(ledger, afters.rows[i], &after) || had)
            visit(scratch, &before, &after);
        stored_version_free(&before);
        stored_version_free(&after);
    }
    row_list_free(&befores);
    row_list_free(&afters);
}

static void note_made_folder(struct scratch *scratch, const struct stored_version *before,
                             const struct stored_version *after)
{
    if (before->path == NULL && S_ISDIR(after->version.mode))
        map_add(&scratch->made, after->path);
}

/* Version 0 marks a path whose first mention is a change, so that no source is put there yet. */
static void reserve(struct scratch *scratch, const struct stored_version *before,
                    const struct stored_version *after)
{
    const char *path = after->path ? after->path : before->path;
    make_parents(scratch, path);
    if (map_find(&scratch->present, path) == NULL)
        set_present(scratch, path, 0);
}

static void prepare_change(struct scratch *scratch, const struct stored_version *before,
                           const struct stored_version *after)
{
    if (before->path == NULL)
        clear_way_for(scratch, after);
    else if (after->path == NULL) /* the cell may need it to exist, whatever it holds */
        scratch_stand_in(scratch, before->path, before->version.mode);
    else
        make_parents(scratch, after->path);
    set_present(scratch, after->path ? after->path : before->path, after->id);
}

void scratch_make_link(const struct scratch *scratch, const char *path, const char *target)
{
    struct safe_path place;
    struct buf way = {0};
    /* Without the sandbox, an absolute link into the workspace would lead to the real one. */
    const char *inside = fs_path_within(workspace_of(scratch)->root, target);
    for (const char *slash = path; inside && (slash = strchr(slash, '/')) != NULL; slash++)
        buf_puts(&way, "../");
    buf_printf(&way, "%s%s", inside ? "./" : "", inside ? inside : target);
    if (scratch_reach(scratch, path, &place) &&
        symlinkat(way.data, place.folder, place.name) != 0 && errno != EEXIST)
        log_error("The link %s could not be copied: %s.", path, strerror(errno));
    safe_path_close(&place);
    buf_free(&way);
}

void scratch_copy_link(const struct scratch *scratch, const char *path)
{
    struct safe_path real;
    struct buf target = {0};
    if (safe_path_find(&real, workspace_of(scratch)->root, path) &&
        safe_path_read_link(&real, &target))
        scratch_make_link(scratch, path, target.data);
    buf_free(&target);
    safe_path_close(&real);
}

static void copy_links_in(const struct scratch *scratch, const char *prefix, struct strv *folders,
                          size_t *budget)
{
    char *full = xasprintf("%s/%s", workspace_of(scratch)->root, prefix);
    DIR *listing = opendir(full);
    const struct dirent *entry;
    while (listing != NULL && *budget > 0 && (entry = readdir(listing)) != NULL) {
        struct stat status;
        --*budget;
        if (entry->d_name[0] == '.' ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        char *path = xasprintf("%s%s", prefix, entry->d_name);
        if (S_ISLNK(status.st_mode) && map_find(&scratch->present, path) == NULL)
            scratch_copy_link(scratch, path);
        else if (S_ISDIR(status.st_mode))
            strv_push(folders, xasprintf("%s/", path));
        free(path);
    }
    if (listing != NULL)
        closedir(listing);
    free(full);
}

/* The record has no lookup for a link that was only written through, and format 1 has none. */
static void copy_links(const struct scratch *scratch)
{
    struct strv level = {0};
    size_t budget = ENTRIES_SEARCHED;
    strv_add(&level, "");
    for (int depth = 0; depth < DEPTH_SEARCHED; depth++) {
        struct strv next = {0};
        for (size_t i = 0; i < level.count; i++)
            copy_links_in(scratch, level.items[i], &next, &budget);
        strv_free(&level);
        level = next;
    }
    strv_free(&level);
}

/* Code finds the top of its project by looking for one of these, as R's here() does. */
static void mark_top(struct scratch *scratch)
{
    static const char *const markers[] = {".git", ".here", "pyproject.toml"};
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        uint32_t mode = version_on_disk(workspace_of(scratch)->root, markers[i]).mode;
        if (mode != 0 && map_find(&scratch->present, markers[i]) == NULL)
            scratch_stand_in(scratch, markers[i], mode);
    }
}

/* A module that an earlier cell loaded may have been edited since. */
static bool is_read(const struct link *link)
{
    return link->source->kind == NODE_FILE && link->kind != LINK_LOADED;
}

static bool is_replayed(const struct node *file)
{
    return node_maker(file) != NULL && node_maker(file)->kind == NODE_CELL;
}

void scratch_furnish(struct scratch *scratch, struct node *const *cells, struct strv *missing)
{
    for (struct node *const *cell = cells; *cell; cell++)
        each_change(scratch, *cell, note_made_folder);
    for (struct node *const *cell = cells; *cell; cell++) {
        for (size_t i = 0; i < (*cell)->link_count; i++) {
            const struct node *file = (*cell)->links[i].source;
            if (is_read(&(*cell)->links[i]) && !is_replayed(file) &&
                map_find(&scratch->present, file->file.path) == NULL)
                scratch_put(scratch, &file->file, missing);
        }
        each_change(scratch, *cell, reserve);
    }
    copy_links(scratch);
    mark_top(scratch);
}

void scratch_prepare_start(struct scratch *scratch, const char *generation_id, struct strv *lacking)
{
    struct row_list versions = {0};
    ledger_list_startup_inputs(scratch->graph->ledger, generation_id, &versions);
    for (size_t i = 0; i < versions.count; i++) {
        struct stored_version file = {0};
        if (ledger_load_version(scratch->graph->ledger, versions.rows[i], &file))
            scratch_put(scratch, &file, lacking);
        stored_version_free(&file);
    }
    row_list_free(&versions);
}

void scratch_prepare(struct scratch *scratch, const struct node *cell, struct strv *missing)
{
    surroundings_put_names(scratch, cell);
    for (size_t i = 0; i < cell->link_count; i++)
        if (is_read(&cell->links[i]))
            scratch_put(scratch, &cell->links[i].source->file, missing);
    each_change(scratch, cell, prepare_change);
    surroundings_put_times_and_order(scratch, cell);
}
