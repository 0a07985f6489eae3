#include "versions/scope.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "config/resources.h"
#include "store/safe_path.h"

enum { MOST_REMEMBERED = 50000 };

/* clang-format off */
static const char *const system_folders[] = {
    "/bin", "/boot", "/dev", "/etc", "/gnu", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/proc",
    "/run/lock", "/run/systemd", "/run/udev", "/run/user", "/sbin", "/snap", "/sys", "/usr",
    "/var/cache", "/var/lib/apt", "/var/lib/dpkg", "/var/lib/rpm", "/var/lib/sss",
    "/var/lib/dbus", "/var/lib/texmf", NULL};
static const char *const folder_variables[] = {
    "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR",
    "IPYTHONDIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "MPLCONFIGDIR",
    "NUMBA_CACHE_DIR", "PYTHONPYCACHEPREFIX", NULL};
/* Wherever they are. */
static const char *const software_folders[] = {
    ".git", ".hg", ".svn", ".cellgate", ".ipynb_checkpoints", ".virtual_documents", "__pycache__",
    "site-packages", "dist-packages", "*.dist-info", "*.egg-info", "node_modules", "conda-meta",
    ".cache", ".ipython", ".jupyter", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".Rproj.user",
    NULL};
static const char *const scratch_files[] = {
    ".git", "pyvenv.cfg", "*.pyc", "*-shm", ".nfs????????*",
    "liblz4-java-*", "snappy-*-libsnappyjava.so", NULL};
/* In pieces, since two question marks and a dash are a trigraph. */
#define UUID "????????" "-????" "-????" "-????" "-????????????"
/* Where Dask, Spark and joblib spill what does not fit in memory. */
static const char *const spill_folders[] = {
    "dask-scratch-space*", "dask-worker-space*", "*.partd", "spark-" UUID,
    "blockmgr-" UUID, "artifacts-" UUID, "joblib_memmapping_folder_*",
    NULL};
/* Of those two lists, what programs make again by themselves. */
static const char *const caches[] = {
    ".ipynb_checkpoints", ".virtual_documents", "__pycache__", ".*_cache", ".Rproj.user", "*.pyc",
    "*-shm", ".nfs????????*", NULL};
/* Outside the workspace only. */
static const char *const temporary_folders[] = {
    "ipykernel_[0-9]*", "pymp-*", "pip-*-????????", "hsperfdata_*", NULL};
static const char *const software_files[] = {
    "*.py", "*.pyi", "*.pth", "*.so", "*.so.[0-9]*", "*.ttf", "*.otf", "slurm_script", NULL};

/* A folder that holds one of these is an installation, of which the usual parts are software. */
static const char *const prefix_marks[] = {"pyvenv.cfg", "conda-meta", "bin/python3", "bin/Rscript",
                                           NULL};
static const char *const prefix_parts[] = {
    "bin", "sbin", "lib", "lib64", "libexec", "include", "share", "etc", "ssl", "var", "fonts",
    "pkgs", "library", "modules", NULL};
/* clang-format on */

struct scope {
    const struct workspace *workspace;
    const struct strv *patterns;
    struct strv ignored; /* folders, in the ledger's spelling */
    struct strv shared;  /* likewise: those for temporary files */
    char *home;          /* likewise; NULL when it has none */
    struct map folders;  /* of enum verdict */
};

bool scope_matches(const char *const *patterns, const char *name)
{
    size_t size = strlen(name);
    for (; *patterns != NULL; patterns++) {
        /* Most patterns start or end with a plain character, which settles most names cheaply. */
        const char *pattern = *patterns;
        char last = pattern[strlen(pattern) - 1];
        if ((*pattern == '*' || *pattern == *name) &&
            (last == '*' || last == '?' || (size > 0 && last == name[size - 1])) &&
            fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

const char *scope_spell(const struct scope *scope, const char *absolute)
{
    const char *inside = fs_path_within(scope->workspace->root, absolute);
    return inside ? inside : absolute;
}

static char *spell_folder(const struct scope *scope, const char *folder)
{
    if (folder == NULL || folder[0] != '/')
        return NULL;
    char *real = realpath(folder, NULL);
    char *spelled = xstrdup(scope_spell(scope, real ? real : folder));
    free(real);
    return spelled;
}

static void add_folder(struct scope *scope, struct strv *folders, const char *folder)
{
    char *spelled = spell_folder(scope, folder);
    if (spelled != NULL)
        strv_push(folders, spelled);
}

struct scope *scope_new(const struct workspace *workspace, const struct settings *settings)
{
    struct scope *scope = xcalloc(1, sizeof *scope);
    scope->workspace = workspace;
    scope->patterns = &settings->ignore;
    scope->home = spell_folder(scope, fs_home());
    for (const char *const *folder = system_folders; *folder != NULL; folder++)
        strv_add(&scope->ignored, scope_spell(scope, *folder));
    for (const char *const *name = folder_variables; *name != NULL; name++)
        add_folder(scope, &scope->ignored, getenv(*name));
    add_folder(scope, &scope->ignored, workspace->ledger);
    strv_add_each(&scope->shared, "/tmp", "/var/tmp", NULL);
    add_folder(scope, &scope->shared, getenv("TMPDIR"));
    char *runners = resource_data("src/runners");
    add_folder(scope, &scope->ignored, runners);
    free(runners);
    return scope;
}

void scope_forget(struct scope *scope)
{
    map_free(&scope->folders);
}

void scope_destroy(struct scope *scope)
{
    scope_forget(scope);
    strv_free(&scope->ignored);
    strv_free(&scope->shared);
    free(scope->home);
    free(scope);
}

/* As in .gitignore: a pattern with a slash inside is of the whole path, any other of a name. */
static bool user_ignores(const struct scope *scope, const char *path, const char *name,
                         bool is_folder)
{
    bool ignored = false;
    for (size_t i = 0; i < scope->patterns->count && !ignored; i++) {
        const char *given = scope->patterns->items[i];
        bool folders_only = text_ends_with(given, "/");
        char *pattern = xmemdup(given, strlen(given) - folders_only);
        const char *whole = pattern[0] == '/' ? scope_spell(scope, pattern) : pattern;
        whole += text_starts_with(whole, "./") ? 2 : 0;
        ignored = (is_folder || !folders_only) &&
                  fnmatch(whole, strchr(pattern, '/') ? path : name, 0) == 0;
        free(pattern);
    }
    return ignored;
}

static bool holds(const struct scope *scope, const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool found = version_on_disk(scope->workspace->root, path).mode != 0;
    free(path);
    return found;
}

static bool is_installed_software(const struct scope *scope, const char *folder, const char *parent,
                                  const char *name)
{
    if (holds(scope, folder, "Meta/package.rds"))
        return true;
    if (*parent == '\0' || !scope_matches(prefix_parts, name))
        return false;
    for (const char *const *mark = prefix_marks; *mark != NULL; mark++)
        if (holds(scope, parent, *mark))
            return true;
    return false;
}

/* What a home folder hides is its programs' settings, caches and state. */
static bool is_hidden_in_home(const struct scope *scope, const char *parent, const char *name)
{
    return name[0] == '.' && text_is(scope->home, parent);
}

static enum verdict judge_own_name(const struct scope *scope, const char *folder,
                                   const char *parent, const char *name)
{
    if (strv_contains(&scope->ignored, folder) || scope_matches(software_folders, name) ||
        scope_matches(spill_folders, name) ||
        (folder[0] == '/' && scope_matches(temporary_folders, name)) ||
        is_hidden_in_home(scope, parent, name) ||
        is_installed_software(scope, folder, parent, name))
        return SOFTWARE;
    return user_ignores(scope, folder, name, true) ? UNLISTED : COUNTS;
}

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each component of a path of bounded size. */
static enum verdict judge_folder(struct scope *scope, const char *folder)
{
    if (*folder == '\0')
        return COUNTS;
    enum verdict *verdict = map_get(&scope->folders, folder, sizeof *verdict);
    if (*verdict == UNJUDGED) {
        char *parent = fs_parent(folder);
        *verdict = judge_folder(scope, parent);
        if (*verdict == COUNTS)
            *verdict = judge_own_name(scope, folder, parent, name_of(folder));
        free(parent);
    }
    return *verdict;
}

static enum verdict judge_file(const struct scope *scope, const char *path, const char *parent)
{
    const char *name = name_of(path);
    if (scope_matches(scratch_files, name) ||
        (path[0] == '/' && strcmp(path, resource_program()) == 0))
        return SOFTWARE;
    bool stray = path[0] == '/' &&
                 (scope_matches(software_files, name) || is_hidden_in_home(scope, parent, name));
    return stray || user_ignores(scope, path, name, false) ? UNLISTED : COUNTS;
}

enum verdict scope_judge(struct scope *scope, const char *path, bool is_folder)
{
    if (scope->folders.count > MOST_REMEMBERED)
        scope_forget(scope);
    if (*path == '\0' || is_folder)
        return *path == '\0' ? SOFTWARE : judge_folder(scope, path);
    char *parent = fs_parent(path);
    enum verdict verdict = judge_folder(scope, parent);
    if (verdict == COUNTS)
        verdict = judge_file(scope, path, parent);
    free(parent);
    return verdict;
}

bool scope_counts(struct scope *scope, const char *path, bool is_folder)
{
    return scope_judge(scope, path, is_folder) == COUNTS;
}

bool scope_would_count(struct scope *scope, const char *path)
{
    const char *name = name_of(path);
    return scope_counts(scope, path, false) && !scope_matches(software_folders, name) &&
           !user_ignores(scope, path, name, true);
}

/* Every program on the machine leaves things in the folders for temporary files, and R's goes with
 * it. */
bool scope_counts_listing(struct scope *scope, const char *folder)
{
    return *folder == '\0' ||
           (!strv_contains(&scope->shared, folder) &&
            fnmatch("Rtmp??????", name_of(folder), 0) != 0 && scope_counts(scope, folder, true));
}

bool scope_is_workspace_data(const struct workspace *workspace, const char *path, bool is_folder)
{
    struct settings no_patterns = {0};
    struct scope *scope = scope_new(workspace, &no_patterns);
    bool counts = safe_path_is_plain(path) && scope_counts(scope, path, is_folder);
    scope_destroy(scope);
    return counts;
}

bool scope_is_cache(const char *name)
{
    return scope_matches(caches, name);
}

char *scope_source_of_bytecode(const char *path)
{
    static const char cache[] = "__pycache__/";
    if (!text_ends_with(path, ".pyc"))
        return NULL;
    const char *name = name_of(path);
    int folder_size = (int)(name - path) - (int)strlen(cache);
    if (folder_size < 0 || !text_starts_with(path + folder_size, cache))
        return NULL;
    return xasprintf("%.*s%.*s.py", folder_size, path, (int)strcspn(name, "."), name);
}
