#include "process/launch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"

void launch_init(struct launch *launch)
{
    *launch = (struct launch){0};
    for (int i = 0; i < LAUNCH_FD_COUNT; i++)
        launch->fds[i] = -1;
    for (char **entry = environ; *entry != NULL; entry++)
        strv_add(&launch->env, *entry);
}

void launch_free(struct launch *launch)
{
    for (int i = 0; i < LAUNCH_FD_COUNT; i++)
        fs_close(&launch->fds[i]);
    strv_free(&launch->argv);
    strv_free(&launch->env);
    strv_free(&launch->readable);
    strv_free(&launch->writable);
    replace_string(&launch->folder, NULL);
}

static size_t find_variable(const struct launch *launch, const char *name)
{
    size_t size = strlen(name);
    size_t i = 0;
    while (i < launch->env.count &&
           (strncmp(launch->env.items[i], name, size) != 0 || launch->env.items[i][size] != '='))
        i++;
    return i;
}

const char *launch_getenv(const struct launch *launch, const char *name)
{
    size_t i = find_variable(launch, name);
    return i < launch->env.count ? launch->env.items[i] + strlen(name) + 1 : NULL;
}

void launch_setenv(struct launch *launch, const char *name, const char *value)
{
    /* Made first, since `value` may point into the entry that goes. */
    char *entry = value ? xasprintf("%s=%s", name, value) : NULL;
    size_t i = find_variable(launch, name);
    if (i < launch->env.count)
        strv_remove(&launch->env, i);
    if (entry != NULL)
        strv_push(&launch->env, entry);
}

static int add_pipe(struct launch *launch, int number, int childs_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fs_close(&launch->fds[number]);
    launch->fds[number] = ends[childs_end];
    fs_set_nonblocking(ends[!childs_end]);
    return ends[!childs_end];
}

int launch_pipe_from_child(struct launch *launch, int number)
{
    return add_pipe(launch, number, 1);
}

int launch_pipe_to_child(struct launch *launch, int number)
{
    return add_pipe(launch, number, 0);
}
