#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "config/resources.h"
#include "supervisor/runner_spec.h"

/*
 * The order of a set of strings hangs on a seed that Python draws and never tells. One drawn here
 * is as random, and lets a recovery or a reproduction see the same order.
 */
static void choose_hash_seed(struct launch *launch, bool for_cache)
{
    static char seed[sizeof "4294967295"];
    uint32_t number;
    if (seed[0] == '\0' && getentropy(&number, sizeof number) == 0)
        snprintf(seed, sizeof seed, "%" PRIu32, for_cache ? 1 : number | 1);
    if (seed[0] != '\0' && launch_getenv(launch, "PYTHONHASHSEED") == NULL) {
        launch_setenv(launch, "PYTHONHASHSEED", seed);
        launch_setenv(launch, "_CELLGATE_OWN_HASH_SEED", "1");
    }
}

char *runner_spec_launch_python(const struct runner_options *options, struct launch *launch)
{
    if (options->python == NULL)
        return xstrdup("Python was not found: install Python 3.9 or later, or name one with "
                       "cellgate install --python PATH.");
    char *sources = resource_data("src/runners/python");
    char *library = resource_library("cellgate_native.so");
    char *bytecode = fs_user_path(USER_CACHE, "python");

    strv_add(&launch->argv, options->python);
    strv_push(&launch->argv, xasprintf("%s/boot.py", sources));
    strv_add_each(&launch->argv, library, bytecode,
                  options->connection_file ? options->connection_file : "",
                  options->for_agent ? "agent" : "person", NULL);
    if (options->extra_arguments != NULL)
        strv_extend(&launch->argv, options->extra_arguments);
    choose_hash_seed(launch, options->for_cache);
    launch_setenv(launch, "_CELLGATE_CACHE", options->for_cache ? "1" : NULL);
    launch_setenv(launch, "_CELLGATE_FORGOTTEN",
                  options->forgotten_list ? options->forgotten_list : "");

    strv_push(&launch->readable, sources);
    strv_push(&launch->readable, library);
    /* Never writable in a sandbox: a kernel outside it would run what was put there. */
    if (access(bytecode, F_OK) == 0)
        strv_add(&launch->readable, bytecode);
    free(bytecode);
    return NULL;
}
