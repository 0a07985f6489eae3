/* A kernel between clients: it has no ports, goes on with its work, and ends at its time limit. */
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fs.h"
#include "kernel/internal.h"

void linger_drop_tether(struct kernel *kernel)
{
    if (kernel->linger.tether.fd < 0)
        return;
    loop_unwatch(kernel->loop, kernel->linger.tether.fd);
    mailbox_close(&kernel->linger.tether);
    tether_leave_stderr();
}

static void on_limit(void *context)
{
    lifecycle_save_and_close(context, "The kernel has had no client for as long as its linger "
                                      "setting allows, and is ending.");
}

void linger_set_limit(struct kernel *kernel, double at_least)
{
    struct lingering *linger = &kernel->linger;
    double seconds = linger->ends - clock_monotonic();
    if (linger->left != 0)
        loop_timer_start(kernel->loop, &linger->limit, seconds > at_least ? seconds : at_least,
                         on_limit, kernel);
}

void linger_begin(struct kernel *kernel)
{
    linger_drop_tether(kernel);
    /* All that the client sent still counts, a shutdown_request above all. */
    shell_receive(kernel);
    shell_receive_control(kernel);
    /* Jupyter starts the next kernel on the same ports. */
    wire_close(kernel->wire, false);
    catchup_keep(kernel);
    kernel->linger.left = clock_wall();
    kernel->linger.ends = clock_monotonic() + kernel->settings->linger;
    linger_set_limit(kernel, 0);
    listing_write(kernel);
}

static void on_tether(void *context)
{
    struct kernel *kernel = context;
    struct mailbox *tether = &kernel->linger.tether;
    for (json_t *letter; (letter = mailbox_receive(tether)) != NULL; json_decref(letter))
        lifecycle_interrupt(kernel);
    if (tether->is_closed)
        linger_begin(kernel);
}

void linger_take_tether(struct kernel *kernel, int socket)
{
    kernel->linger.tether = (struct mailbox){.fd = socket};
    kernel->linger.left = 0;
    loop_timer_stop(kernel->loop, &kernel->linger.limit);
    fs_set_nonblocking(socket);
    loop_watch(kernel->loop, socket, POLLIN, on_tether, kernel);
}

void linger_end(struct kernel *kernel, const char *problem)
{
    struct lingering *linger = &kernel->linger;
    loop_timer_stop(kernel->loop, &linger->limit);
    tether_release(&linger->tether, problem);
    /* The socket closes as this process exits, so the tether cannot seem to have ended first. */
    linger->tether.fd = -1;
    mailbox_close(&linger->tether);
}
