/* Which steps undo a change. undo.c takes them. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "store/safe_path.h"
#include "versions/content.h"
#include "versions/undo.h"

static void add_step(struct undo *undo, const struct stored_version *stored, bool remove)
{
    struct undo_step *step =
        ARRAY_ADD(undo->steps, undo->count, (struct undo_step){.path = xstrdup(stored->path)});
    if (!remove) {
        step->version = stored->id;
        step->wanted = stored->version;
    }
}

void undo_add_version(struct undo *undo, int64_t version)
{
    struct stored_version stored = {0};
    if (ledger_load_version(undo->ledger, version, &stored))
        add_step(undo, &stored, false);
    stored_version_free(&stored);
}

static void add_reversal(struct undo *undo, int64_t before, int64_t after)
{
    struct stored_version stored = {0};
    if (ledger_load_version(undo->ledger, before ? before : after, &stored))
        add_step(undo, &stored, before == 0);
    stored_version_free(&stored);
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct undo_step *)one)->path, ((const struct undo_step *)other)->path);
}

static struct undo_step *find_step(const struct undo *undo, size_t among, char *path)
{
    struct undo_step key = {0};
    key.path = path;
    return among > 0 ? bsearch(&key, undo->steps, among, sizeof key, by_path) : NULL;
}

struct undo_step *undo_find_step(const struct undo *undo, char *path)
{
    return find_step(undo, undo->count, path);
}

/* For each path that was changed, its first version and its last; 0 for nothing. */
struct changes {
    struct row_list before;
    struct row_list after;
};

static void changes_free(struct changes *changes)
{
    row_list_free(&changes->before);
    row_list_free(&changes->after);
}

/* Of a path that was made and removed again, the last version stands for its name. */
static void list_changes(struct ledger *ledger, const struct row_list *captures, const char *path,
                         struct changes *net)
{
    if (captures->count == 1) {
        ledger_list_changes(ledger, captures->rows[0], path, &net->before, &net->after);
        return;
    }
    struct changes each = {0};
    struct map positions = {0};
    struct stored_version stored = {0};
    for (size_t i = 0; i < captures->count; i++)
        ledger_list_changes(ledger, captures->rows[i], path, &each.before, &each.after);
    for (size_t i = 0; i < each.before.count; i++) {
        int64_t before = each.before.rows[i];
        int64_t after = each.after.rows[i];
        if (!ledger_load_version(ledger, before ? before : after, &stored))
            continue;
        int64_t at = map_number_or(&positions, stored.path, -1);
        if (at < 0) {
            *map_number(&positions, stored.path) = (int64_t)net->before.count;
            row_list_add(&net->before, before);
            row_list_add(&net->after, after);
            continue;
        }
        net->before.rows[at] = before;
        if (before == 0 && net->after.rows[at] == 0)
            net->after.rows[at] = after;
    }
    stored_version_free(&stored);
    map_free(&positions);
    changes_free(&each);
}

/* Adds the vacant names, of folders or of the rest, that what looks like `arrived` came from. */
static bool add_former_names(struct undo *undo, const struct changes *all,
                             const struct map *arrived, bool of_folders)
{
    const char *root = ledger_workspace(undo->ledger)->root;
    struct stored_version left = {0};
    size_t planned = undo->count;
    for (size_t i = 0; i < all->before.count; i++) {
        char look[VERSION_LOOK_SIZE];
        if (all->after.rows[i] == 0 &&
            ledger_load_version(undo->ledger, all->before.rows[i], &left) &&
            S_ISDIR(left.version.mode) == of_folders &&
            map_find(arrived, version_look(&left.version, look)) != NULL &&
            find_step(undo, planned, left.path) == NULL &&
            version_on_disk(root, left.path).mode == 0)
            add_step(undo, &left, false);
    }
    stored_version_free(&left);
    qsort(undo->steps, undo->count, sizeof *undo->steps, by_path);
    return undo->count > planned;
}

/* Undoing a rename at its new name alone would only take the file away. */
static void return_arrivals(struct undo *undo, const struct changes *asked,
                            const struct changes *all)
{
    struct map arrived = {0};
    struct stored_version made = {0};
    char look[VERSION_LOOK_SIZE];
    for (size_t i = 0; i < asked->after.count; i++)
        if (ledger_load_version(undo->ledger, asked->after.rows[i], &made))
            map_get(&arrived, version_look(&made.version, look), 0);
    /* A new folder can look like one just removed, so that alone proves no rename. */
    if (arrived.count > 0 && add_former_names(undo, all, &arrived, false))
        add_former_names(undo, all, &arrived, true);
    stored_version_free(&made);
    map_free(&arrived);
}

/* It may have been kept when it lost its new name. */
static bool is_stored_after_all(const struct workspace *workspace, struct version version)
{
    version.keeping = KEEPING_STORED;
    return content_absence(workspace, &version) == NULL;
}

/* A file that was only renamed needs no stored bytes: it goes back, and leaves its new name. */
static void follow_renames(struct undo *undo, const struct changes *all, const struct map *wanted)
{
    const struct workspace *workspace = ledger_workspace(undo->ledger);
    struct stored_version made = {0};
    size_t planned = undo->count;
    for (size_t i = 0; i < all->after.count; i++) {
        char look[VERSION_LOOK_SIZE];
        const size_t *position = ledger_load_version(undo->ledger, all->after.rows[i], &made)
                                     ? map_find(wanted, version_look(&made.version, look))
                                     : NULL;
        if (position == NULL)
            continue;
        struct undo_step *step = &undo->steps[*position];
        struct version now = version_on_disk(workspace->root, made.path);
        bool is_there = version_looks_same(&now, &made.version);
        if (content_absence(workspace, &step->wanted) == NULL) {
            if (is_there && !text_is(made.path, step->path) && find_step(undo, planned, made.path))
                replace_string(&step->spare, xstrdup(made.path));
        } else if (is_there) {
            replace_string(&step->source, xstrdup(made.path));
            if (find_step(undo, planned, made.path) == NULL)
                add_reversal(undo, all->before.rows[i], all->after.rows[i]);
        } else if (is_stored_after_all(workspace, step->wanted)) {
            step->wanted.keeping = KEEPING_STORED;
        }
    }
    qsort(undo->steps, undo->count, sizeof *undo->steps, by_path);
    stored_version_free(&made);
}

void undo_add_captures(struct undo *undo, const struct row_list *captures, const char *path)
{
    struct changes asked = {0};
    struct changes all = {0};
    list_changes(undo->ledger, captures, path, &asked);
    list_changes(undo->ledger, captures, "", &all);
    for (size_t i = 0; i < asked.before.count; i++)
        add_reversal(undo, asked.before.rows[i], asked.after.rows[i]);
    if (undo->count > 0) {
        qsort(undo->steps, undo->count, sizeof *undo->steps, by_path);
        return_arrivals(undo, &asked, &all);
    }
    struct map files = {0};
    for (size_t i = 0; i < undo->count; i++) {
        const struct version *wanted = &undo->steps[i].wanted;
        char look[VERSION_LOOK_SIZE];
        if (S_ISREG(wanted->mode))
            *(size_t *)map_get(&files, version_look(wanted, look), sizeof i) = i;
    }
    if (files.count > 0)
        follow_renames(undo, &all, &files);
    map_free(&files);
    changes_free(&asked);
    changes_free(&all);
}

void undo_add_unkept(struct undo *undo, int64_t first, int64_t last, const char *path)
{
    static const char problem[] = "it was removed or moved, and no copy is kept of repositories, "
                                  "installed software or what `ignore` leaves out";
    struct strv paths = {0};
    size_t planned = undo->count;
    ledger_list_unkept(undo->ledger, first, last, path, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (find_step(undo, planned, paths.items[i]) == NULL)
            ARRAY_ADD(undo->steps, undo->count,
                      (struct undo_step){.path = xstrdup(paths.items[i]),
                                         .outcome = UNDO_FAILED,
                                         .problem = xstrdup(problem)});
    if (undo->count > planned)
        qsort(undo->steps, undo->count, sizeof *undo->steps, by_path);
    strv_free(&paths);
}

void undo_add_changes(struct undo *undo, int64_t capture, const char *path)
{
    undo_add_captures(undo, &(struct row_list){&capture, 1}, path);
}
