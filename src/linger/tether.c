#include "linger/tether.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "process/parent.h"

struct tether {
    struct loop *loop;
    struct mailbox gateway;
    struct parent_watch parent;
    bool is_released;
    bool is_awaited;
    char *problem;
};

static void put_null_on(int number)
{
    int null = open("/dev/null", O_RDWR);
    if (null >= 0 && null != number) {
        dup2(null, number);
        close(null);
    }
}

int tether_split(bool *is_gateway)
{
    int ends[2];
    *is_gateway = false;
    pid_t middle = mailbox_pair(ends) ? fork() : -1;
    if (middle == 0) {
        /* Its parent exits at once, so nobody who walks the tether's descendants finds the gateway.
         */
        setsid();
        pid_t gateway = fork();
        if (gateway != 0)
            _exit(gateway < 0 ? errno : 0);
        *is_gateway = true;
        close(ends[0]);
        put_null_on(STDIN_FILENO);
        put_null_on(STDOUT_FILENO);
        return ends[1];
    }
    int status = 0;
    int cause = middle < 0 ? errno : waitpid(middle, &status, 0) > 0 ? WEXITSTATUS(status) : 0;
    fs_close(&ends[1]);
    if (cause != 0)
        fs_close(&ends[0]);
    errno = cause;
    return ends[0];
}

void tether_leave_stderr(void)
{
    put_null_on(STDERR_FILENO);
}

void tether_release(struct mailbox *tether, const char *problem)
{
    if (tether->fd >= 0)
        mailbox_send(tether, json_pack("{so}", "problem", json_from_text(problem)), -1);
}

static void let_go(void *context)
{
    struct tether *tether = context;
    loop_unwatch(tether->loop, tether->gateway.fd);
    mailbox_close(&tether->gateway);
    if (tether->is_awaited)
        loop_stop(tether->loop);
}

static void on_letter(void *context)
{
    struct tether *tether = context;
    for (json_t *letter; (letter = mailbox_receive(&tether->gateway)) != NULL;
         json_decref(letter)) {
        tether->is_released = true;
        replace_string(&tether->problem, xstrdup(json_text(letter, "problem")));
    }
    if (!tether->gateway.is_closed)
        return;
    if (!tether->is_released)
        tether->problem = xstrdup("the kernel's process was killed or has crashed; in a new "
                                  "kernel, %cellgate recover brings the variables back");
    let_go(tether);
}

static void pass_interrupt(void *context)
{
    struct tether *tether = context;
    if (tether->gateway.fd >= 0)
        mailbox_send(&tether->gateway, json_pack("{sb}", "interrupt", true), -1);
}

struct tether *tether_new(struct loop *loop, int socket)
{
    struct tether *tether = xmalloc(sizeof *tether);
    *tether = (struct tether){.loop = loop, .gateway = {.fd = socket}};
    fs_set_nonblocking(socket);
    loop_watch(loop, socket, POLLIN, on_letter, tether);
    loop_on_signal(loop, SIGINT, pass_interrupt, tether);
    loop_on_signal(loop, SIGTERM, let_go, tether);
    bool is_under_nohup = signal(SIGHUP, SIG_IGN) == SIG_IGN;
    if (!is_under_nohup)
        loop_on_signal(loop, SIGHUP, let_go, tether);
    /* VS Code does not ask for this, and its kernel would then wait for ever. */
    if (!is_under_nohup || parent_asks_for_watch())
        parent_watch_start(&tether->parent, loop, let_go, tether);
    return tether;
}

char *tether_finish(struct tether *tether)
{
    tether->is_awaited = true;
    if (tether->gateway.fd >= 0)
        loop_run(tether->loop);
    loop_forget_signal(tether->loop, SIGINT, tether);
    loop_forget_signal(tether->loop, SIGTERM, tether);
    loop_forget_signal(tether->loop, SIGHUP, tether);
    parent_watch_stop(&tether->parent);
    char *problem = tether->problem;
    free(tether);
    return problem;
}
