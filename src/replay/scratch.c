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
#include "store/safe_path.h"
#include "versions/content.h"

enum { ENTRIES_SEARCHED = 20000, DEPTH_SEARCHED = 3, FOLDER_MODE = 0777, FILE_MODE = 0666 };

static const struct workspace *workspace_of(const struct scratch *scratch)
{
    return ledger_workspace(scratch->graph->ledger);
}

char *scratch_open(struct scratch *scratch, const struct graph *graph, const char *parent)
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

void scratch_close(struct scratch *scratch, bool keep)
{
    if (scratch->top != NULL && !keep)
        fs_remove_tree(scratch->top);
    free(scratch->top);
    map_free(&scratch->present);
    map_free(&scratch->made);
}

/* Makes the folders on the way, but stops at one that a cell is to make. Close the place. */
static bool reach(const struct scratch *scratch, const char *path, struct safe_path *place)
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
    reach(scratch, path, &place);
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
    return present != 0 && (present == file->id ||
                            present == ledger_made_version(scratch->graph->ledger, file->id));
}

static void put(struct scratch *scratch, const struct stored_version *file, struct strv *missing)
{
    if (file->path[0] == '/' || is_present(scratch, file))
        return;
    char *problem =
        content_copy_out(workspace_of(scratch), file->path, &file->version, scratch->top);
    if (problem != NULL)
        strv_push(missing,
                  xasprintf("%s (version %lld): %s", file->path, (long long)file->id, problem));
    free(problem);
    set_present(scratch, file->path, file->id);
}

/* A cell that removes or replaces a file may need it to exist, whatever it holds. */
static void stand_in_for(struct scratch *scratch, const struct stored_version *file)
{
    struct safe_path place;
    bool is_reached = reach(scratch, file->path, &place);
    if (is_reached && S_ISDIR(file->version.mode)) {
        mkdirat(place.folder, place.name, FOLDER_MODE);
    } else if (is_reached) {
        int fd =
            openat(place.folder, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
        fs_close(&fd);
    }
    safe_path_close(&place);
}

static void clear_way_for(struct scratch *scratch, const struct stored_version *file)
{
    struct safe_path place;
    if (reach(scratch, file->path, &place))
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
    else if (after->path == NULL)
        stand_in_for(scratch, before);
    set_present(scratch, after->path ? after->path : before->path, after->id);
}

static void copy_link(const struct scratch *scratch, const char *path)
{
    const char *root = workspace_of(scratch)->root;
    struct safe_path real;
    struct safe_path copy = {.folder = -1};
    struct buf target = {0};
    struct buf way = {0};
    if (safe_path_find(&real, root, path) && safe_path_read_link(&real, &target) &&
        reach(scratch, path, &copy)) {
        /* Without the sandbox, an absolute link into the workspace would lead to the real one. */
        const char *inside = fs_path_within(root, target.data);
        for (const char *slash = path; inside && (slash = strchr(slash, '/')) != NULL; slash++)
            buf_puts(&way, "../");
        buf_printf(&way, "%s%s", inside ? "./" : "", inside ? inside : target.data);
        if (symlinkat(way.data, copy.folder, copy.name) != 0 && errno != EEXIST)
            log_error("The link %s could not be copied: %s.", path, strerror(errno));
    }
    buf_free(&way);
    buf_free(&target);
    safe_path_close(&copy);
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
            copy_link(scratch, path);
        else if (S_ISDIR(status.st_mode))
            strv_push(folders, xasprintf("%s/", path));
        free(path);
    }
    if (listing != NULL)
        closedir(listing);
    free(full);
}

/* The record names files by where they really are, and the code may reach them through a link. */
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
        struct stored_version marker = {.path = xstrdup(markers[i])};
        marker.version = version_on_disk(workspace_of(scratch)->root, marker.path);
        if (marker.version.mode != 0 && map_find(&scratch->present, marker.path) == NULL)
            stand_in_for(scratch, &marker);
        stored_version_free(&marker);
    }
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
            if (file->kind == NODE_FILE && !is_replayed(file) &&
                map_find(&scratch->present, file->file.path) == NULL)
                put(scratch, &file->file, missing);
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
            put(scratch, &file, lacking);
        stored_version_free(&file);
    }
    row_list_free(&versions);
}

void scratch_prepare(struct scratch *scratch, const struct node *cell, struct strv *missing)
{
    for (size_t i = 0; i < cell->link_count; i++)
        if (cell->links[i].source->kind == NODE_FILE)
            put(scratch, &cell->links[i].source->file, missing);
    each_change(scratch, cell, prepare_change);
}
