/*
 * An earlier run's files against the disk. This is stricter than staleness, which excuses what a
 * result's own cells changed: here the cell must find now all that it found then.
 */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "cache/internal.h"
#include "lineage/folder_calls.h"
#include "lineage/replayable.h"
#include "store/safe_path.h"
#include "versions/scope.h"

static const char *const time_words[] = {"mtime",     "ctime", "modification_time",
                                         "file.info", "stat(", NULL};

struct inspection {
    const struct search *search;
    const struct moment *run;
    const struct workspace *workspace;
    struct map read; /* paths */
    struct map written;
    char *phrase;
};

static char *full_path(const struct inspection *inspection, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", inspection->workspace->root, path);
}

static void object(struct inspection *inspection, const char *path, const char *what)
{
    if (inspection->phrase == NULL)
        inspection->phrase = xasprintf("%s %s", *path ? path : ".", what);
}

static void inspect_inputs(struct inspection *inspection, int64_t capture)
{
    struct ledger *ledger = inspection->search->ledger;
    struct row_list versions = {0};
    struct stored_version input = {0};
    ledger_list_inputs(ledger, capture, &versions);
    for (size_t i = 0; i < versions.count && inspection->phrase == NULL; i++) {
        if (!ledger_load_version(ledger, versions.rows[i], &input)) {
            object(inspection, "an input", "is not in the record");
            break;
        }
        map_add(&inspection->read, input.path);
        const struct version now = version_on_disk(inspection->workspace->root, input.path);
        bool is_untouched = fingerprint_equal(&now.fingerprint, &input.version.fingerprint);
        /* Without a hash, an equal size and time may still be another file. */
        if (!is_untouched &&
            (input.version.sha256[0] == '\0' ||
             content_compare(inspection->workspace, input.path, &input.version) != CONTENT_SAME))
            object(inspection, input.path, now.mode ? "has changed" : "is missing");
    }
    stored_version_free(&input);
    row_list_free(&versions);
}

/* Putting a version in place makes a new file, which an open handle or another name would miss. */
static void inspect_place(struct inspection *inspection, const struct record *record,
                          const struct stored_version *made)
{
    char *full = full_path(inspection, made->path);
    char *folder = fs_parent(made->path);
    char *full_folder = fs_parent(full);
    struct stat status;
    bool is_there = lstat(full, &status) == 0;
    const char *code = replay_code(record);
    if (made->path[0] == '/')
        object(inspection, made->path, "is written outside the workspace");
    else if (map_find(&inspection->read, made->path) != NULL)
        object(inspection, made->path, "is changed in place");
    else if (content_absence(inspection->workspace, &made->version) != NULL)
        object(inspection, made->path, "is not in the store");
    else if (is_there && ((status.st_mode & S_IFMT) != (made->version.mode & S_IFMT) ||
                          S_ISLNK(status.st_mode) || access(full, W_OK) != 0 ||
                          (S_ISREG(status.st_mode) && status.st_nlink > 1)))
        object(inspection, made->path, "cannot simply be replaced");
    else if (is_there && S_ISDIR(status.st_mode) &&
             (record->language != LANGUAGE_PYTHON || insists_on_new_folder(code, strlen(code))))
        object(inspection, made->path, "is there already");
    else if (map_find(&inspection->written, folder) == NULL && access(full_folder, W_OK) != 0)
        object(inspection, folder, "is missing");
    free(full_folder);
    free(folder);
    free(full);
}

static void inspect_changes(struct inspection *inspection, int64_t capture, struct hit *hit)
{
    struct ledger *ledger = inspection->search->ledger;
    struct row_list befores = {0};
    struct stored_version made = {0};
    ledger_list_all_changes(ledger, capture, &befores, &hit->files);
    for (size_t i = 0; i < hit->files.count; i++)
        if (ledger_load_version(ledger, hit->files.rows[i], &made))
            map_add(&inspection->written, made.path);
        else
            object(inspection, ledger_load_version(ledger, befores.rows[i], &made) ? made.path : "",
                   "is removed by it");
    for (size_t i = 0; i < hit->files.count && inspection->phrase == NULL; i++)
        if (ledger_load_version(ledger, hit->files.rows[i], &made))
            inspect_place(inspection, hit->then.record, &made);
    stored_version_free(&made);
    row_list_free(&befores);
}

static bool is_dot(const char *name)
{
    return text_is(name, ".") || text_is(name, "..");
}

/* The order counts too, since a program gets the names in it. */
static bool has_same_names(const char *folder, const char *names)
{
    DIR *listing = opendir(folder);
    bool is_same = listing != NULL;
    struct listed_name then;
    for (const struct dirent *now; is_same && (now = readdir(listing)) != NULL;)
        if (!is_dot(now->d_name))
            is_same = listing_next(&names, &then) && text_is(then.name, now->d_name) &&
                      (now->d_type == DT_UNKNOWN || then.mode == 0 ||
                       then.mode == (uint32_t)DTTOIF(now->d_type));
    if (listing != NULL)
        closedir(listing);
    return is_same && !listing_next(&names, &then);
}

static bool has_same_target(const struct inspection *inspection, const struct lookup *lookup)
{
    struct safe_path place;
    struct buf target = {0};
    safe_path_find(&place, inspection->workspace->root, lookup->path);
    bool is_same = safe_path_read_link(&place, &target) && text_is(target.data, lookup->target);
    safe_path_close(&place);
    buf_free(&target);
    return is_same;
}

/* Opening a file asks for its time as well, which then counts only if the notebook speaks of it. */
static bool has_same_status(const struct inspection *inspection, const struct lookup *lookup,
                            const char *full)
{
    struct stat status;
    if (lstat(full, &status) != 0)
        return lookup->mode == 0;
    if ((status.st_mode & S_IFMT) != (lookup->mode & S_IFMT))
        return false;
    const struct fingerprint now = version_of_status(&status).fingerprint;
    bool is_opened = map_find(&inspection->read, lookup->path) != NULL ||
                     map_find(&inspection->written, lookup->path) != NULL;
    return lookup->kind != LOOKUP_STAT ||
           (now.size == lookup->size && status.st_mode == lookup->mode &&
            (now.mtime_ns == lookup->mtime_ns ||
             (is_opened && !search_has_met(inspection->search, time_words))));
}

/* Pillow, behind savefig, and Arrow ask whether their file is there, and write it either way. */
static bool is_test_before_saving(const struct inspection *inspection, const struct lookup *lookup)
{
    static const char *const saved[] = {"*.png",  "*.jpg",     "*.jpeg", "*.tif",
                                        "*.tiff", "*.parquet", NULL};
    static const char *const test_words[] = {"exists", "isfile",   "is_file",
                                             "stat(",  "NotFound", NULL};
    const struct moment *then = inspection->run;
    return lookup->changed && lookup->mode == 0 && scope_matches(saved, lookup->path) &&
           then->record->language == LANGUAGE_PYTHON && !moment_uses(then, "<module ") &&
           !search_has_met(inspection->search, test_words);
}

static void inspect_lookup(void *context, const struct lookup *lookup)
{
    struct inspection *inspection = context;
    if (inspection->phrase != NULL || is_test_before_saving(inspection, lookup))
        return;
    char *full = full_path(inspection, lookup->path);
    if (lookup->kind == LOOKUP_LISTING && !has_same_names(full, lookup->names))
        object(inspection, lookup->path, "holds other names");
    else if (lookup->kind == LOOKUP_LINK && !has_same_target(inspection, lookup))
        object(inspection, lookup->path, "points elsewhere");
    else if ((lookup->kind == LOOKUP_TEST || lookup->kind == LOOKUP_STAT) &&
             !has_same_status(inspection, lookup, full))
        object(inspection, lookup->path, lookup->mode ? "is not as it was" : "is new");
    free(full);
}

char *files_compare(struct search *search, struct hit *hit)
{
    struct inspection inspection = {
        .search = search, .run = &hit->then, .workspace = ledger_workspace(search->ledger)};
    int64_t capture = ledger_capture_of_cell(search->ledger, hit->then.cell);
    inspect_inputs(&inspection, capture);
    inspect_changes(&inspection, capture, hit);
    lookups_each(&hit->then.record->capture.lookups, inspect_lookup, &inspection);
    map_free(&inspection.read);
    map_free(&inspection.written);
    return inspection.phrase;
}

static bool are_same_bytes(const struct stored_version *one, const struct stored_version *other)
{
    return one->id == other->id || (text_is(one->path, other->path) && one->version.sha256[0] &&
                                    text_is(one->version.sha256, other->version.sha256));
}

bool files_were_same(struct ledger *ledger, const struct moment *one, const struct moment *other)
{
    struct row_list inputs[2] = {{0}};
    struct stored_version versions[2] = {{0}};
    ledger_list_inputs(ledger, ledger_capture_of_cell(ledger, one->cell), &inputs[0]);
    ledger_list_inputs(ledger, ledger_capture_of_cell(ledger, other->cell), &inputs[1]);
    bool are_same = inputs[0].count == inputs[1].count;
    for (size_t i = 0; are_same && i < inputs[0].count; i++)
        are_same = ledger_load_version(ledger, inputs[0].rows[i], &versions[0]) &&
                   ledger_load_version(ledger, inputs[1].rows[i], &versions[1]) &&
                   are_same_bytes(&versions[0], &versions[1]);
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        stored_version_free(&versions[i]);
        row_list_free(&inputs[i]);
    }
    return are_same;
}

/* The name ends in the end of the path, and ">". False when no input, or several, end so. */
static bool find_module(struct ledger *ledger, const struct moment *loader, const char *name,
                        struct stored_version *module)
{
    const char *start = strchr(name + strlen("<module "), ' ');
    char *end = xasprintf("/%.*s", start ? (int)strlen(start) - 2 : 0, start ? start + 1 : "");
    struct row_list inputs = {0};
    int64_t found = 0;
    size_t count = 0;
    ledger_list_inputs(ledger, ledger_capture_of_cell(ledger, loader->cell), &inputs);
    for (size_t i = 0; i < inputs.count; i++)
        if (ledger_load_version(ledger, inputs.rows[i], module) &&
            (text_is(module->path, end + 1) || text_ends_with(module->path, end)) && count++ == 0)
            found = inputs.rows[i];
    row_list_free(&inputs);
    free(end);
    return count == 1 && ledger_load_version(ledger, found, module);
}

/* The disk counts because a runner may load a module again as a cell begins. */
bool files_had_same_module(struct ledger *ledger, const struct moment *one,
                           const struct moment *other, const char *name)
{
    struct stored_version first = {0};
    struct stored_version second = {0};
    bool is_same =
        find_module(ledger, one, name, &first) && find_module(ledger, other, name, &second) &&
        are_same_bytes(&first, &second) &&
        content_compare(ledger_workspace(ledger), second.path, &second.version) == CONTENT_SAME;
    stored_version_free(&first);
    stored_version_free(&second);
    return is_same;
}
