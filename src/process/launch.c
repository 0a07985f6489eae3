#include "process/launch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"

void plan_init(struct plan *plan)
{
    *plan = (struct plan){0};
    for (int i = 0; i < PLAN_FD_COUNT; i++)
        plan->fds[i] = -1;
    for (char **entry = environ; *entry != NULL; entry++)
        strv_add(&plan->env, *entry);
}

void plan_free(struct plan *plan)
{
    for (int i = 0; i < PLAN_FD_COUNT; i++)
        fs_close(&plan->fds[i]);
    strv_free(&plan->argv);
    strv_free(&plan->env);
    strv_free(&plan->readable);
    strv_free(&plan->writable);
    replace_string(&plan->folder, NULL);
}

static size_t find_variable(const struct plan *plan, const char *name)
{
    size_t size = strlen(name);
    size_t i = 0;
    while (i < plan->env.count &&
           (strncmp(plan->env.items[i], name, size) != 0 || plan->env.items[i][size] != '='))
        i++;
    return i;
}

const char *plan_getenv(const struct plan *plan, const char *name)
{
    size_t i = find_variable(plan, name);
    return i < plan->env.count ? plan->env.items[i] + strlen(name) + 1 : NULL;
}

void plan_setenv(struct plan *plan, const char *name, const char *value)
{
    /* Made first, since `value` may point into the entry that goes. */
    char *entry = value ? xasprintf("%s=%s", name, value) : NULL;
    size_t i = find_variable(plan, name);
    if (i < plan->env.count)
        strv_remove(&plan->env, i);
    if (entry != NULL)
        strv_push(&plan->env, entry);
}

static int add_pipe(struct plan *plan, int number, int childs_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fs_close(&plan->fds[number]);
    plan->fds[number] = ends[childs_end];
    fs_set_nonblocking(ends[!childs_end]);
    return ends[!childs_end];
}

int plan_pipe_from_child(struct plan *plan, int number)
{
    return add_pipe(plan, number, 1);
}

int plan_pipe_to_child(struct plan *plan, int number)
{
    return add_pipe(plan, number, 0);
}
