/*
 * The workspace was writable for earlier cells, so a link in it is never followed to bring
 * something into view, and whatever in it the gateway runs or trusts is made read-only.
 */
#include "sandbox/view.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "config/credentials.h"
#include "config/resources.h"
#include "sandbox/environment.h"
#include "sandbox/host.h"
#include "sandbox/libraries.h"

struct view {
    struct mounts *mounts;
    const struct sandbox *sandbox;
    const char *root;
};

/* A mount point cannot be renamed, but the folders above it can, and another put in their place. */
static void pin_folders_above(const struct view *view, const char *real)
{
    const char *inside = view->sandbox->stand_in ? NULL : fs_path_within(view->root, real);
    for (const char *slash = inside; slash && (slash = strchr(slash, '/')) != NULL; slash++) {
        char *folder = xmemdup(real, (size_t)(slash - real));
        mounts_add_exact(view->mounts, MOUNT_PINNED, folder, folder);
        free(folder);
    }
}

static bool is_private(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->mounts->count; i++) {
        const struct mount_entry *entry = &view->mounts->items[i];
        if (entry->kind == MOUNT_PRIVATE && fs_path_within(entry->path, path) != NULL)
            return true;
    }
    return false;
}

/* A link in a private folder is gone in the sandbox, so its target is mounted in its place. */
static void show(const struct view *view, enum mount_kind kind, const char *path)
{
    char *real = path[0] == '/' ? realpath(path, NULL) : NULL;
    if (real == NULL)
        return;
    mounts_add_exact(view->mounts, kind, real, real);
    if (kind == MOUNT_READ_ONLY)
        pin_folders_above(view, real);
    if (strcmp(real, path) != 0 && is_private(view, path) && !strstr(path, "/.."))
        mounts_add_exact(view->mounts, MOUNT_IN_VIEW, real, path);
    free(real);
}

static void show_each(const struct view *view, enum mount_kind kind, const struct strv *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (kind != MOUNT_IN_VIEW || fs_path_within(view->root, paths->items[i]) == NULL)
            show(view, kind, paths->items[i]);
}

/* The name of a file of secrets is also a common one for a virtual environment. */
static bool is_virtual_environment(const char *path)
{
    struct stat status;
    return text_ends_with(path, "/.env") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void hide(const struct view *view, const char *path)
{
    char *real = path && !is_virtual_environment(path) ? realpath(path, NULL) : NULL;
    if (real != NULL && !(view->sandbox->stand_in && fs_path_within(view->root, real))) {
        mounts_add_exact(view->mounts, MOUNT_HIDDEN, real, real);
        pin_folders_above(view, real);
    }
    free(real);
}

static void hide_credentials(const struct view *view, const char *home)
{
    for (const char *const *path = credential_paths; *path != NULL; path++) {
        char *full = **path == '~' ? xasprintf("%s%s", home, *path + 1) : xstrdup(*path);
        hide(view, full);
        free(full);
    }
}

static void hide_secrets(const struct view *view)
{
    static const char *const variables[] = {
        "JUPYTER_RUNTIME_DIR",
        "JUPYTER_CONFIG_DIR",
        "XDG_RUNTIME_DIR",
        "GNUPGHOME",
        "AWS_SHARED_CREDENTIALS_FILE",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "KUBECONFIG",
        "PGPASSFILE",
        "NETRC",
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        hide(view, getenv(variables[i]));
    hide_credentials(view, fs_home());
    const struct passwd *user = getpwuid(getuid());
    if (user != NULL && strcmp(user->pw_dir, fs_home()) != 0)
        hide_credentials(view, user->pw_dir);
}

/* A read-only mount does not keep a process from connecting. */
static void hide_sockets(const struct view *view, const struct launch *launch)
{
    struct strv sockets = {0};
    host_list_sockets(&sockets);
    for (size_t i = 0; i < sockets.count; i++)
        if (!strv_contains(&launch->readable, sockets.items[i]))
            hide(view, sockets.items[i]);
    strv_free(&sockets);
}

/* One that a cell could create is created first, since only what exists can be covered. */
static bool make_if_in_workspace(const struct view *view, const char *folder)
{
    return view->sandbox->stand_in == NULL && fs_path_within(view->root, folder) != NULL &&
           fs_make_folders(folder, 0700);
}

static void guard_own_folders(const struct view *view)
{
    struct strv hidden = {0};
    strv_push(&hidden, fs_user_path(USER_CONFIG, ""));
    strv_push(&hidden, fs_user_path(USER_STATE, ""));
    strv_add(&hidden, view->sandbox->workspace->ledger);
    for (size_t i = 0; i < hidden.count; i++) {
        make_if_in_workspace(view, hidden.items[i]);
        hide(view, hidden.items[i]);
    }
    strv_free(&hidden);
    hide(view, view->sandbox->connection_file);

    /* It holds the runner's bytecode, which kernels without a sandbox load too. */
    char *cache = fs_user_path(USER_CACHE, "");
    make_if_in_workspace(view, cache);
    show(view, MOUNT_READ_ONLY, cache);
    free(cache);
}

/* What lies outside the workspace is read-only anyway, and a link to it may be a cell's. */
static void guard_in_workspace(const struct view *view, enum mount_kind kind, const char *path)
{
    char *real = realpath(path, NULL);
    if (real != NULL && fs_path_within(view->root, real) != NULL) {
        if (kind == MOUNT_HIDDEN)
            hide(view, real);
        else
            show(view, kind, real);
    }
    free(real);
}

static void add_workspace(const struct view *view, const struct launch *launch)
{
    static const struct {
        const char *name;
        enum mount_kind kind;
    } guarded[] = {{".git", MOUNT_READ_ONLY}, {".cellgate", MOUNT_HIDDEN}, {".env", MOUNT_HIDDEN}};
    const char *stand_in = view->sandbox->stand_in;
    mounts_add_exact(view->mounts, MOUNT_WRITABLE, stand_in ? stand_in : view->root, view->root);
    show_each(view, MOUNT_WRITABLE, &launch->writable);
    if (stand_in != NULL)
        return;
    for (size_t i = 0; i < COUNT_OF(guarded); i++) {
        char *path = xasprintf("%s/%s", view->root, guarded[i].name);
        guard_in_workspace(view, guarded[i].kind, path);
        free(path);
    }
    /* The hook runs outside the sandbox, so a cell must not be able to rewrite it. */
    struct strv hook = {0};
    strv_extend(&hook, &view->sandbox->settings->safety_hook);
    char *program = hook.count > 0 ? fs_find_program(hook.items[0]) : NULL;
    libraries_add_installation(&hook, program);
    for (size_t i = 0; i < hook.count; i++)
        guard_in_workspace(view, MOUNT_READ_ONLY, hook.items[i]);
    free(program);
    strv_free(&hook);
}

static void add_programs(const struct view *view, const struct launch *launch)
{
    struct strv paths = {0};
    strv_add(&paths, resource_program());
    strv_push(&paths, resource_data("src/runners"));
    strv_push(&paths, sandbox_probe_path());
    strv_push(&paths, resource_library("bundled"));
    strv_extend(&paths, &launch->readable);
    libraries_add_installation(&paths, view->sandbox->python);
    char *program = launch->argv.count ? fs_find_program(launch->argv.items[0]) : NULL;
    libraries_add_installation(&paths, program);
    free(program);
    show_each(view, MOUNT_READ_ONLY, &paths);
    strv_free(&paths);
}

static void add_libraries(const struct view *view, const struct launch *launch)
{
    struct strv paths = {0};
    strv_add(&paths, fs_home());
    strv_extend(&paths, &launch->argv);
    libraries_add_search_paths(&paths, launch, view->sandbox->python);
    if (!sandbox_denies_network(view->sandbox))
        strv_add(&paths, "/etc/resolv.conf");
    show_each(view, MOUNT_IN_VIEW, &paths);
    strv_free(&paths);
}

/* Otherwise matplotlib lists the fonts anew for each runner, which takes seconds. */
static void link_plot_files(const struct view *view)
{
    struct strv paths = {0};
    libraries_add_plot_files(&paths);
    show_each(view, MOUNT_IN_VIEW, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        char *link = xasprintf(PRIVATE_CACHE "/matplotlib%s", strrchr(paths.items[i], '/'));
        mounts_add_exact(view->mounts, MOUNT_LINK, paths.items[i], link);
        free(link);
    }
    strv_free(&paths);
}

void view_build(struct mounts *mounts, const struct sandbox *sandbox, const struct launch *launch)
{
    static const char *const private_folders[] = {"/tmp", "/var/tmp", "/run"};
    struct view view = {mounts, sandbox, sandbox->workspace->root};
    for (size_t i = 0; i < COUNT_OF(private_folders); i++)
        mounts_add(mounts, MOUNT_PRIVATE, private_folders[i]);
    add_workspace(&view, launch);
    add_programs(&view, launch);
    add_libraries(&view, launch);
    link_plot_files(&view);
    guard_own_folders(&view);
    hide_secrets(&view);
    hide_sockets(&view, launch);
}
