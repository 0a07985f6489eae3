#include "sandbox/sandbox.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "config/resources.h"
#include "sandbox/environment.h"
#include "sandbox/view.h"

bool sandbox_denies_network(const struct sandbox *sandbox)
{
    return sandbox->offline || sandbox->settings->network == NETWORK_DENY;
}

char *sandbox_probe_path(void)
{
    return resource_library("cellgate-probe");
}

static char *check_workspace(const struct sandbox *sandbox)
{
    const char *root = sandbox->workspace->root;
    char *home = realpath(fs_home(), NULL);
    bool holds_home = strcmp(root, "/") == 0 || (home && fs_path_within(root, home) != NULL);
    free(home);
    if (holds_home && sandbox->stand_in == NULL)
        return xstrdup("The workspace is the home folder or holds it, and the sandbox will not "
                       "make that writable. Start the kernel in a project folder.");
    return NULL;
}

static bool guards(const struct mount_entry *entry, const char *root)
{
    const char *inside = fs_path_within(root, entry->path);
    return (entry->kind == MOUNT_READ_ONLY || entry->kind == MOUNT_HIDDEN) && inside != NULL &&
           *inside != '\0';
}

void sandbox_list_guarded(const struct sandbox *sandbox, struct strv *paths)
{
    struct mounts mounts = {0};
    struct launch launch;
    launch_init(&launch);
    view_build(&mounts, sandbox, &launch);
    for (size_t i = 0; i < mounts.count; i++)
        if (guards(&mounts.items[i], sandbox->workspace->root))
            strv_add(paths, mounts.items[i].path);
    launch_free(&launch);
    mounts_free(&mounts);
}

static bool a_cell_could_write(const struct mounts *mounts, const char *root, const char *path)
{
    if (path == NULL || fs_path_within(root, path) == NULL)
        return false;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount_entry *entry = &mounts->items[i];
        if (guards(entry, root) && fs_path_within(entry->path, path) != NULL)
            return false;
    }
    return true;
}

static char *add_bubblewrap(const struct sandbox *sandbox, const struct mounts *mounts,
                            struct strv *command)
{
    char *program = fs_find_program("bwrap");
    if (program == NULL)
        return xstrdup("The sandbox needs bubblewrap, and bwrap is not on PATH. Install the "
                       "package bubblewrap.");
    strv_push(command, program);
    const char *root = sandbox->workspace->root;
    char *real = realpath(program, NULL);
    bool planted =
        a_cell_could_write(mounts, root, program) || a_cell_could_write(mounts, root, real);
    free(real);
    if (planted)
        return xstrdup("The first bwrap on PATH is inside the workspace, where a cell could have "
                       "written it. Remove it, or put the system's bubblewrap first on PATH.");
    return NULL;
}

/*
 * There is no --new-session: the process has no terminal, and must stay in its group. Nor is there
 * a cgroup namespace: the host's cgroups stay in view, and Java fails when the two disagree.
 */
static void add_isolation(const struct sandbox *sandbox, struct strv *command)
{
    strv_add_each(command, "--die-with-parent", "--unshare-user-try", "--unshare-pid",
                  "--unshare-ipc", "--unshare-uts", NULL);
    if (geteuid() == 0)
        strv_add_each(command, "--cap-drop", "ALL", NULL);
    if (sandbox_denies_network(sandbox))
        strv_add(command, "--unshare-net");
}

char *sandbox_command(const struct sandbox *sandbox, const struct launch *launch,
                      struct strv *command)
{
    char *problem = check_workspace(sandbox);
    if (problem != NULL)
        return problem;
    struct mounts mounts = {0};
    view_build(&mounts, sandbox, launch);
    problem = add_bubblewrap(sandbox, &mounts, command);
    if (problem == NULL) {
        add_isolation(sandbox, command);
        mounts_add_arguments(&mounts, command);
        /* A cell may have deleted the folder that the kernel started in. */
        char *folder = realpath(launch->folder ? launch->folder : ".", NULL);
        const char *root = sandbox->workspace->root;
        const char *start = folder && fs_path_within(root, folder) ? folder : root;
        if (sandbox->stand_in != NULL && launch->folder != NULL)
            start = launch->folder;
        strv_add_each(command, "--chdir", start, NULL);
        free(folder);
    }
    mounts_free(&mounts);
    return problem;
}

void sandbox_apply(const struct strv *command, struct launch *launch)
{
    /* These would act on bubblewrap itself, or be dropped by one that is setuid. */
    static const char *const set_inside[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", "TMPDIR"};
    struct strv argv = {0};
    strv_extend(&argv, command);
    environment_restrict(launch);
    for (size_t i = 0; i < COUNT_OF(set_inside); i++) {
        const char *value = launch_getenv(launch, set_inside[i]);
        if (value != NULL)
            strv_add_each(&argv, "--setenv", set_inside[i], value, NULL);
        launch_setenv(launch, set_inside[i], NULL);
    }
    strv_add(&argv, "--");
    strv_extend(&argv, &launch->argv);
    strv_free(&launch->argv);
    launch->argv = argv;
    replace_string(&launch->folder, xstrdup("/"));
}

char *sandbox_wrap(const struct sandbox *sandbox, struct launch *launch)
{
    struct strv command = {0};
    char *problem = sandbox_command(sandbox, launch, &command);
    if (problem == NULL)
        sandbox_apply(&command, launch);
    strv_free(&command);
    return problem;
}
