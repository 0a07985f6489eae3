/*
 * The tracer sees what a program could have learned, and not what it looked at: a test for a file
 * also returns its size and time, and a pattern is matched against a whole listing. The words of
 * the code decide the rest.
 */
#include "lineage/lookups.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"
#include "store/safe_path.h"
#include "versions/content.h"
#include "versions/scope.h"

enum { MODULE_LIMIT = 1 << 20 };

/* clang-format off */
static const char *const size_words[] = {
    "getsize", "st_size", "file.size", "file.info", "file_size", "file_info", "dir_info", NULL};
static const char *const time_words[] = {
    "mtime", "getctime", "st_ctime", "modification_time", "ls -t", NULL};
static const char *const module_words[] = {".py'", ".py\"", ".py ", ".py\n", NULL};
static const char *const descent_words[] = {"**", "rglob", "walk", "recurs", "dir_ls", NULL};
/* Editors and databases make and remove these beside the files that they work on. */
static const char *const passing_names[] = {
    "*~", ".~*", "~$*", ".*.sw?", ".#*", "#*#", ".DS_Store", "Thumbs.db", ".Trash-*", ".vscode",
    ".idea", ".Rhistory", ".cellgate-*", "*-journal", "*-wal", "*.wal", NULL};
/* clang-format on */

/* The cell's own code, that of the cells whose names it uses, and that of its modules. */
static void gather_words(const struct graph *graph, struct node *looker)
{
    struct buf text = {0};
    buf_puts(&text, looker->record ? looker->record->code : "");
    for (size_t i = 0; i < looker->link_count; i++) {
        const struct link *link = &looker->links[i];
        if (link->kind == LINK_LOADED)
            content_read(ledger_workspace(graph->ledger), &link->source->file.version, MODULE_LIMIT,
                         &text);
        else if (link->source->record != NULL && link->names.count > 0)
            buf_puts(&text, link->source->record->code);
    }
    looker->words = buf_take(&text);
}

static bool mentions(const struct node *looker, const char *const *words)
{
    while (*words != NULL && strstr(looker->words, *words) == NULL)
        words++;
    return *words != NULL;
}

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct sieve {
    const struct node *looker;
    struct map implied; /* the paths whose presence another input vouches for */
    bool names_modules;
    lookup_visit_fn *visit;
    void *context;
};

static void imply(struct sieve *sieve, const char *path)
{
    char *part = xstrdup(path);
    while (map_add(&sieve->implied, part))
        replace_string(&part, fs_parent(part));
    free(part);
}

static void imply_by_lookup(void *sieve, const struct lookup *lookup)
{
    char *folder = lookup->kind == LOOKUP_LISTING ? xstrdup(lookup->path) : fs_parent(lookup->path);
    if (lookup->mode != 0 || lookup->kind == LOOKUP_LISTING)
        imply(sieve, folder);
    free(folder);
}

static void sift(void *context, const struct lookup *lookup)
{
    const struct sieve *sieve = context;
    bool is_test = lookup->kind == LOOKUP_TEST || lookup->kind == LOOKUP_STAT;
    bool is_implied = lookup->mode != 0 && map_find(&sieve->implied, lookup->path) != NULL &&
                      !(lookup->kind == LOOKUP_STAT && sieve->looker->sees_times);
    /* %autoreload and tracebacks look at the time of each module, whatever the cell does. */
    bool is_of_module =
        lookup->kind == LOOKUP_STAT && text_ends_with(lookup->path, ".py") && !sieve->names_modules;
    if (!is_test || !(lookup->changed || is_implied || is_of_module ||
                      scope_matches(passing_names, name_of(lookup->path))))
        sieve->visit(sieve->context, lookup);
}

void lookups_each_input(const struct graph *graph, struct node *looker, lookup_visit_fn *visit,
                        void *context)
{
    const struct capture *capture = node_capture(looker);
    struct sieve sieve = {.looker = looker, .visit = visit, .context = context};
    if (capture->lookups.folder_count == 0)
        return;
    gather_words(graph, looker);
    looker->sees_times = mentions(looker, time_words);
    looker->sees_sizes = mentions(looker, size_words) || capture->started_process;
    sieve.names_modules = mentions(looker, module_words);
    imply(&sieve, "/");
    imply(&sieve, ledger_workspace(graph->ledger)->root);
    for (size_t i = 0; i < capture->read.count; i++)
        imply(&sieve, capture->read.items[i]);
    for (size_t i = 0; i < capture->written.count; i++)
        imply(&sieve, capture->written.items[i]);
    lookups_each(&capture->lookups, imply_by_lookup, &sieve);
    lookups_each(&capture->lookups, sift, &sieve);
    map_free(&sieve.implied);
}

struct comparison {
    struct scope *scope;
    const struct node *lookup;
    difference_fn *visit;
    void *context;
};

static void differ(const struct comparison *comparison, const char *path, enum change change,
                   uint32_t mode)
{
    const char *name = name_of(path);
    bool is_notebook = text_ends_with(name, ".ipynb") &&
                       strstr(comparison->lookup->looker->words, "ipynb") == NULL;
    if (!is_notebook && !scope_matches(passing_names, name) &&
        scope_counts(comparison->scope, path, S_ISDIR(mode)))
        comparison->visit(comparison->context, path, change, mode);
}

static char *path_in(const char *folder, const char *name)
{
    return xasprintf("%s%s%s", folder, *folder && !text_is(folder, "/") ? "/" : "", name);
}

static char *full_path(const char *root, const char *path)
{
    return *path == '/' ? xstrdup(path) : path_in(root, path);
}

static void compare_names(const struct comparison *comparison, const char *root)
{
    const struct lookup *listing = &comparison->lookup->lookup;
    struct map listed = {0};
    const char *names = listing->names;
    for (struct listed_name entry; listing_next(&names, &entry);)
        *map_number(&listed, entry.name) = entry.mode;
    char *full = full_path(root, listing->path);
    DIR *folder = opendir(full);
    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        int64_t *mode = map_find(&listed, entry->d_name);
        if (mode != NULL) {
            *mode = -1;
        } else if (safe_path_is_plain(entry->d_name)) {
            char *path = path_in(listing->path, entry->d_name);
            differ(comparison, path, CHANGE_NEW, version_on_disk(root, path).mode);
            free(path);
        }
    }
    for (size_t i = 0; i < listed.count; i++) {
        const int64_t *mode = map_at(&listed, i);
        char *path = *mode >= 0 ? path_in(listing->path, map_key(mode)) : NULL;
        if (path != NULL)
            differ(comparison, path, CHANGE_MISSING, (uint32_t)*mode);
        free(path);
    }
    if (folder != NULL)
        closedir(folder);
    free(full);
    map_free(&listed);
}

static bool is_as_it_was(const struct node *node, const struct safe_path *place)
{
    const struct lookup *lookup = &node->lookup;
    const struct fingerprint now = version_of_status(&place->status).fingerprint;
    if (lookup->kind == LOOKUP_LINK) {
        struct buf target = {0};
        bool is_same = safe_path_read_link(place, &target) && text_is(target.data, lookup->target);
        buf_free(&target);
        return is_same;
    }
    if ((place->status.st_mode & S_IFMT) != (lookup->mode & S_IFMT))
        return false;
    return lookup->kind != LOOKUP_STAT ||
           ((!node->looker->sees_sizes || now.size == lookup->size) &&
            (!node->looker->sees_times || now.mtime_ns == lookup->mtime_ns));
}

/* A link that has since taken the place of a file or a folder is as good as what it leads to. */
static void find_place(const char *root, const struct lookup *lookup, struct safe_path *place)
{
    safe_path_find(place, root, lookup->path);
    bool wants_link = lookup->kind == LOOKUP_LINK || S_ISLNK(lookup->mode);
    if (!wants_link && (place->folder < 0 || S_ISLNK(place->status.st_mode) || !*lookup->path)) {
        char *full = full_path(root, lookup->path);
        if (stat(full, &place->status) != 0)
            place->status.st_mode = 0;
        free(full);
    }
}

void lookup_compare(const struct graph *graph, struct scope *scope, const struct node *lookup,
                    difference_fn *visit, void *context)
{
    const struct comparison comparison = {scope, lookup, visit, context};
    const struct lookup *then = &lookup->lookup;
    const char *root = ledger_workspace(graph->ledger)->root;
    struct safe_path place;
    find_place(root, then, &place);
    uint32_t mode = place.status.st_mode;
    bool was_there = then->mode != 0 || then->kind == LOOKUP_LISTING || then->kind == LOOKUP_LINK;
    if (then->kind == LOOKUP_LISTING && S_ISDIR(mode))
        compare_names(&comparison, root);
    else if (was_there != (mode != 0))
        differ(&comparison, then->path, was_there ? CHANGE_MISSING : CHANGE_NEW,
               then->kind == LOOKUP_LISTING ? S_IFDIR : mode | then->mode);
    else if (then->kind == LOOKUP_LISTING || !is_as_it_was(lookup, &place))
        differ(&comparison, then->path, CHANGE_CHANGED, mode);
    safe_path_close(&place);
}

/* As in "*.csv", endswith(".csv") and R's "\\.csv$". */
static bool has_pattern(const struct node *looker, const char *name)
{
    const char *ending = strrchr(name, '.');
    if (ending == NULL || ending == name)
        return false;
    for (const char *at = looker->words; (at = strstr(at, ending)) != NULL; at++)
        if (at > looker->words && strchr("*?]\\'\"", at[-1]) != NULL)
            return true;
    return false;
}

bool listing_is_filtered(const struct node *listing)
{
    const char *names = listing->lookup.names;
    for (struct listed_name entry; listing_next(&names, &entry);)
        if (has_pattern(listing->looker, entry.name))
            return true;
    return false;
}

bool listing_may_pick(const struct node *listing, const char *path, uint32_t mode)
{
    return S_ISDIR(mode) ? mentions(listing->looker, descent_words)
                         : has_pattern(listing->looker, name_of(path));
}
