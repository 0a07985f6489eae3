#include "process/parent.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "process/platform.h"

enum { CHECK_SECONDS = 1 };

bool parent_asks_for_watch(void)
{
    const char *launcher = getenv("JPY_PARENT_PID");
    return launcher != NULL && strtol(launcher, NULL, 10) > 1;
}

static void on_ended(void *context)
{
    struct parent_watch *watch = context;
    parent_watch_stop(watch);
    watch->ended(watch->context);
}

static void check(void *context)
{
    struct parent_watch *watch = context;
    if (getppid() != watch->pid)
        on_ended(watch);
    else if (watch->fd < 0)
        loop_timer_start(watch->loop, &watch->next_check, CHECK_SECONDS, check, watch);
}

void parent_watch_start(struct parent_watch *watch, struct loop *loop, loop_fn *ended,
                        void *context)
{
    *watch =
        (struct parent_watch){.loop = loop, .pid = getppid(), .ended = ended, .context = context};
    watch->fd = platform_watch_process(watch->pid);
    if (watch->fd >= 0)
        loop_watch(loop, watch->fd, POLLIN, on_ended, watch);
    check(watch);
}

void parent_watch_stop(struct parent_watch *watch)
{
    if (watch->loop == NULL)
        return;
    loop_timer_stop(watch->loop, &watch->next_check);
    loop_unwatch(watch->loop, watch->fd);
    fs_close(&watch->fd);
    watch->loop = NULL;
}
