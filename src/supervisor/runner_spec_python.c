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
static void choose_hash_seed(struct plan *plan)
{
    static char seed[sizeof "4294967295"];
    uint32_t number;
    if (seed[0] == '\0' && getentropy(&number, sizeof number) == 0)
        snprintf(seed, sizeof seed, "%" PRIu32, number | 1);
    if (seed[0] != '\0' && plan_getenv(plan, "PYTHONHASHSEED") == NULL) {
        plan_setenv(plan, "PYTHONHASHSEED", seed);
        plan_setenv(plan, "_CELLGATE_OWN_HASH_SEED", "1");
    }
}

char *launch_python(const struct launch *launch, struct plan *plan)
{
    if (launch->python == NULL)
        return xstrdup("Python was not found: install Python 3.9 or later, or name one with "
                       "cellgate install --python PATH.");
    char *sources = resource_data("src/runners/python");
    char *library = resource_library("cellgate_native.so");
    char *bytecode = fs_user_path(USER_CACHE, "python");

    strv_add(&plan->argv, launch->python);
    strv_push(&plan->argv, xasprintf("%s/boot.py", sources));
    strv_add_each(&plan->argv, library, bytecode,
                  launch->connection_file ? launch->connection_file : "",
                  launch->for_agent ? "agent" : "person", NULL);
    if (launch->extra_arguments != NULL)
        strv_extend(&plan->argv, launch->extra_arguments);
    choose_hash_seed(plan);
    plan_setenv(plan, "_CELLGATE_FORGOTTEN", launch->forgotten_list ? launch->forgotten_list : "");

    strv_push(&plan->readable, sources);
    strv_push(&plan->readable, library);
    /* Never writable in a sandbox: a kernel outside it would run what was put there. */
    if (access(bytecode, F_OK) == 0)
        strv_add(&plan->readable, bytecode);
    free(bytecode);
    return NULL;
}
