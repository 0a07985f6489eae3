#include "sandbox/libraries.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"

enum { MOST_LINKS = 16, PTH_LIMIT = 1 << 16 };

/* PREFIX for PREFIX/bin/program, else NULL. */
static char *prefix_of(const char *program)
{
    char *folder = fs_parent(program);
    char *prefix = text_ends_with(folder, "/bin") ? fs_parent(folder) : NULL;
    free(folder);
    return prefix;
}

static char *link_target(const char *path)
{
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof target);
    if (size <= 0)
        return NULL;
    if (target[0] == '/')
        return xmemdup(target, (size_t)size);
    char *folder = fs_parent(path);
    char *joined = xasprintf("%s/%.*s", folder, (int)size, target);
    free(folder);
    return joined;
}

void libraries_add_installation(struct strv *paths, const char *program)
{
    char *step = xstrdup(program);
    for (int i = 0; step != NULL && i < MOST_LINKS; i++) {
        char *prefix = prefix_of(step);
        if (prefix != NULL) {
            /* Named apart for a prefix that is the workspace itself, which stays writable. */
            strv_push(paths, xasprintf("%s/bin", prefix));
            strv_push(paths, xasprintf("%s/lib", prefix));
            strv_push(paths, xasprintf("%s/pyvenv.cfg", prefix));
            strv_push(paths, prefix);
        } else {
            strv_add(paths, step);
        }
        replace_string(&step, link_target(step));
    }
    free(step);
}

/* Adds what follows `lead` on each line of the file, where that is an absolute path. */
static void add_listed(struct strv *paths, const char *file, const char *lead)
{
    struct stat status;
    struct buf contents = {0};
    struct strv lines = {0};
    if (stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
        fs_read_file(file, PTH_LIMIT, &contents))
        strv_split(&lines, buf_text(&contents), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (text_starts_with(lines.items[i], lead) && lines.items[i][strlen(lead)] == '/')
            strv_add(paths, lines.items[i] + strlen(lead));
    strv_free(&lines);
    buf_free(&contents);
}

static void add_matches(struct strv *paths, const char *folder, const char *below)
{
    char *pattern = xasprintf("%s/%s", folder, below);
    glob_t found = {0};
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strv_add(paths, found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}

static void add_python_paths(struct strv *paths, const char *prefix)
{
    struct strv lists = {0};
    add_matches(&lists, prefix, "lib/python3*/site-packages/*.pth");
    for (size_t i = 0; i < lists.count; i++)
        add_listed(paths, lists.items[i], "");
    strv_free(&lists);

    /* A venv made with copies has no link that leads to its base. */
    struct strv bases = {0};
    char *config = xasprintf("%s/pyvenv.cfg", prefix);
    add_listed(&bases, config, "home = ");
    for (size_t i = 0; i < bases.count; i++)
        strv_push(paths, fs_parent(bases.items[i]));
    strv_free(&bases);
    free(config);
}

void libraries_add_search_paths(struct strv *paths, const struct launch *launch, const char *python)
{
    static const char *const variables[] = {
        "PATH",           "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH",  "PYTHONHOME",
        "PYTHONUSERBASE", "R_HOME",          "R_LIBS",     "R_LIBS_USER", "R_LIBS_SITE",
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = launch_getenv(launch, variables[i]);
        if (value != NULL)
            strv_split(paths, value, ':');
    }
    char *prefix = python ? prefix_of(python) : NULL;
    if (prefix != NULL)
        add_python_paths(paths, prefix);
    free(prefix);
}

static char *plot_folder(const char *variable, const char *usual)
{
    const char *own = getenv("MPLCONFIGDIR");
    const char *base = getenv(variable);
    if (own != NULL && *own == '/')
        return xstrdup(own);
    return base && *base == '/' ? xasprintf("%s/matplotlib", base)
                                : xasprintf("%s/%s/matplotlib", fs_home(), usual);
}

void libraries_add_plot_files(struct strv *paths)
{
    char *cache = plot_folder("XDG_CACHE_HOME", ".cache");
    char *settings = plot_folder("XDG_CONFIG_HOME", ".config");
    add_matches(paths, cache, "fontlist-*.json");
    add_matches(paths, settings, "matplotlibrc");
    add_matches(paths, settings, "stylelib");
    free(settings);
    free(cache);
}
