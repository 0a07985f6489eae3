#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/resources.h"
#include "supervisor/launch.h"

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

    strv_push(&plan->readable, sources);
    strv_push(&plan->readable, library);
    /* Never writable in a sandbox: a kernel outside it would run what was put there. */
    if (access(bytecode, F_OK) == 0)
        strv_add(&plan->readable, bytecode);
    free(bytecode);
    return NULL;
}
