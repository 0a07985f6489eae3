/* Starting this program as a child that shares the kernel's settings and ledger. */
#include <ctype.h>
#include <stdlib.h>

#include "base/fs.h"
#include "config/notebook.h"
#include "config/resources.h"
#include "kernel/internal.h"

/* A confined command takes no --set, so the kernel's settings travel as variables. */
static void pass_settings(struct launch *launch, const struct settings *settings)
{
    for (size_t i = 0; i < settings->given.count; i++) {
        char *name = xasprintf("CELLGATE_%s", settings->given.items[i]);
        char *at = name;
        for (; *at != '='; at++)
            *at = (char)toupper((unsigned char)*at);
        *at = '\0';
        launch_setenv(launch, name, at + 1);
        free(name);
    }
}

static void pass_guarded_paths(struct launch *launch, const struct gate *gate)
{
    struct strv paths = {0};
    struct buf lines = {0};
    gate_list_guarded(gate, &paths);
    for (size_t i = 0; i < paths.count; i++)
        buf_printf(&lines, "%s\n", paths.items[i]);
    launch_setenv(launch, NOTEBOOK_GUARDED_VARIABLE, buf_text(&lines));
    buf_free(&lines);
    strv_free(&paths);
}

/* A command runs Graphviz and diff outside the sandbox, so it must find none that a cell wrote. */
static void keep_path_out_of(struct launch *launch, const char *workspace)
{
    const char *path = launch_getenv(launch, "PATH");
    struct strv folders = {0};
    struct buf kept = {0};
    strv_split(&folders, path ? path : "", ':');
    for (size_t i = 0; i < folders.count; i++) {
        char *real = folders.items[i][0] == '/' ? realpath(folders.items[i], NULL) : NULL;
        if (real != NULL && fs_path_within(workspace, real) == NULL)
            buf_printf(&kept, "%s%s", kept.size > 0 ? ":" : "", real);
        free(real);
    }
    launch_setenv(launch, "PATH", kept.size > 0 ? kept.data : "/usr/bin:/bin");
    buf_free(&kept);
    strv_free(&folders);
}

void own_program_launch(struct launch *launch, const struct kernel *kernel)
{
    launch_init(launch);
    strv_add(&launch->argv, resource_program());
    pass_settings(launch, kernel->settings);
    launch_setenv(launch, NOTEBOOK_SESSION_VARIABLE, kernel->session.id);
    launch_setenv(launch, NOTEBOOK_WORKSPACE_VARIABLE, kernel->workspace.root);
    launch_setenv(launch, NOTEBOOK_LEDGER_VARIABLE, kernel->workspace.ledger);
    launch_setenv(launch, NOTEBOOK_PYTHON_VARIABLE, kernel->runner_options.python);
    launch_setenv(launch, NOTEBOOK_CONFINED_VARIABLE, NULL);
    launch_setenv(launch, NOTEBOOK_CELL_VARIABLE, NULL);
}

void own_program_launch_command(struct launch *launch, const struct runner *runner, bool for_agent)
{
    const struct kernel *kernel = runner->kernel;
    own_program_launch(launch, kernel);
    if (for_agent || kernel->settings->sandbox != SANDBOX_OFF) {
        launch_setenv(launch, NOTEBOOK_CONFINED_VARIABLE, "1");
        pass_guarded_paths(launch, kernel->gate);
        keep_path_out_of(launch, kernel->workspace.root);
    }
    /* A path is relative to where a cell's own code would look for it. */
    launch->folder = supervisor_folder(runner->supervisor);
    if (launch->folder != NULL && fs_path_within(kernel->workspace.root, launch->folder) == NULL)
        replace_string(&launch->folder, NULL);
}
