/* The R runner's command line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "config/resources.h"
#include "supervisor/runner_spec.h"

static const char missing_r[] =
    "R was not found beside the kernel's Python, in the active environment or on PATH. Install R "
    "4.1 or later and its package jsonlite: `apt install r-base-core r-cran-jsonlite`, or "
    "`conda install -c conda-forge r-base r-jsonlite`.";

static char *program_in(const char *folder, const char *relative)
{
    if (folder == NULL || folder[0] != '/')
        return NULL;
    char *path = xasprintf("%s/%s", folder, relative);
    char *program = fs_find_program(path);
    free(path);
    return program;
}

/* The system's R beside the system's Python must not beat the one that a user put on PATH. */
static char *beside_python(const char *python)
{
    if (python == NULL)
        return NULL;
    char *folder = fs_parent(python);
    bool of_system = strcmp(folder, "/usr/bin") == 0 || strcmp(folder, "/bin") == 0;
    char *program = of_system ? NULL : program_in(folder, "R");
    free(folder);
    return program;
}

static char *find_r(const struct runner_options *options, const struct launch *launch)
{
    char *program = program_in(launch_getenv(launch, "R_HOME"), "bin/R");
    if (program == NULL)
        program = beside_python(options->python);
    if (program == NULL)
        program = program_in(launch_getenv(launch, "CONDA_PREFIX"), "bin/R");
    return program ? program : fs_find_program("R");
}

/* PREFIX/bin/R needs the rest of PREFIX, which a sandbox may otherwise hide. */
static void keep_installation_readable(struct launch *launch, const char *program)
{
    char *real = realpath(program, NULL);
    char *bin = fs_parent(real ? real : program);
    char *prefix = fs_parent(bin);
    if (prefix[0] != '\0' && fs_path_within(prefix, fs_home()) == NULL)
        strv_add(&launch->readable, prefix);
    strv_add(&launch->readable, program);
    free(prefix);
    free(bin);
    free(real);
}

char *runner_spec_launch_r(const struct runner_options *options, struct launch *launch)
{
    char *program = find_r(options, launch);
    if (program == NULL)
        return xstrdup(missing_r);
    char *sources = resource_data("src/runners/r");
    char *start = xasprintf("%s/start.R", sources);
    char *library = resource_library("cellgate_r.so");

    strv_add_each(&launch->argv, program, "--no-echo", "--no-save", "--no-restore", "--no-readline",
                  "-e", "getOption('cellgate.serve')()", NULL);
    /* Where IRkernel has it, for scripts that tell a notebook by that. */
    if (options->connection_file != NULL)
        strv_add_each(&launch->argv, "--args", options->connection_file, NULL);
    /* R sources this file before its profiles and default packages, so `hello` need not wait. */
    launch_setenv(launch, "R_TESTS", start);
    launch_setenv(launch, "_CELLGATE_R_LIBRARY", library);
    launch_setenv(launch, "_CELLGATE_CACHE", options->for_cache ? "1" : NULL);
    /* R's front end sets it, and warns on stdout when the value that it finds differs. */
    launch_setenv(launch, "R_HOME", NULL);

    keep_installation_readable(launch, program);
    strv_push(&launch->readable, sources);
    strv_push(&launch->readable, library);
    free(start);
    free(program);
    return NULL;
}
