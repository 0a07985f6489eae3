#include "process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "process/platform.h"

enum { EXEC_FAILED = 127 };

struct child {
    struct loop *loop;
    pid_t pid;
    bool running;
    bool needs_notice;
    int tether[2];
    int report; /* where the child leaves the errno of a failed start */
    int start_error;
    child_ended_fn *ended;
    void *context;
    struct child *next;
};

static _Thread_local struct child *children;
static struct rlimit given_descriptor_limit; /* all 0 unless this process has raised its own */

void child_raise_own_descriptor_limit(void)
{
    struct rlimit *given = &given_descriptor_limit;
    if (getrlimit(RLIMIT_NOFILE, given) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){given->rlim_max, given->rlim_max});
}

/* From here to exec only async-signal-safe calls are made, since the parent has threads. */
static int lift(int fd)
{
    return fd < 0 || fd >= LAUNCH_FD_COUNT ? fd : fcntl(fd, F_DUPFD_CLOEXEC, LAUNCH_FD_COUNT);
}

static bool arrange_descriptors(const struct launch *launch)
{
    int lifted[LAUNCH_FD_COUNT];
    /* A source may sit on another's target, and must then move out of the way first. */
    for (int n = 0; n < LAUNCH_FD_COUNT; n++) {
        int source = launch->fds[n];
        if (source < 0 && n <= STDERR_FILENO)
            source = open("/dev/null", O_RDWR | O_CLOEXEC);
        lifted[n] = lift(source);
        if (source >= 0 && lifted[n] < 0)
            return false;
    }
    for (int n = 0; n < LAUNCH_FD_COUNT; n++) {
        if (lifted[n] < 0)
            close(n);
        else if (dup2(lifted[n], n) < 0)
            return false;
    }
    platform_close_on_exec_from(LAUNCH_FD_COUNT);
    if (given_descriptor_limit.rlim_max != 0)
        setrlimit(RLIMIT_NOFILE, &given_descriptor_limit);
    return true;
}

static bool is_ignored(const struct launch *launch, int number)
{
    return number == SIGINT ? launch->ignore_sigint
                            : launch->ignore_warnings && (number == SIGUSR1 || number == SIGUSR2);
}

static _Noreturn void become(const char *program, const struct launch *launch, const int tether[2],
                             int report)
{
    static char *const no_variables[] = {NULL};
    setsid();
    if (!launch->outlives_parent)
        platform_tie_group(tether, launch->needs_notice ? SIGTERM : SIGKILL);
    for (int number = 1; number < NSIG; number++)
        signal(number, is_ignored(launch, number) ? SIG_IGN : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    report = lift(report);
    if (arrange_descriptors(launch) && (launch->folder == NULL || chdir(launch->folder) == 0))
        execve(program, launch->argv.items, launch->env.items ? launch->env.items : no_variables);
    int cause = errno;
    fs_write_all(report, &cause, sizeof cause);
    _exit(EXEC_FAILED);
}

static sigset_t block_signals(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

/* Returns 0 or an errno. The exec is not waited for: on a slow disk it can take any time. */
static int fork_and_exec(struct child *child, const char *program, const struct launch *launch)
{
    int report[2];
    if (pipe2(child->tether, O_CLOEXEC) != 0 || pipe2(report, O_CLOEXEC | O_NONBLOCK) != 0)
        return errno;
    sigset_t before = block_signals();
    child->pid = fork();
    if (child->pid == 0)
        become(program, launch, child->tether, report[1]);
    child->running = child->pid > 0;
    int cause = child->running ? 0 : errno;
    close(report[1]);
    child->report = report[0];
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

static void on_sigchld(void *context)
{
    struct child *child = context;
    siginfo_t info = {0};
    /* Until it is reaped the child holds its id, so the group can be killed with no race. */
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        info.si_pid == 0)
        return;
    child_signal(child, child->needs_notice ? SIGTERM : SIGKILL);
    int status = 0;
    struct rusage usage = {0};
    wait4(child->pid, &status, 0, &usage);
    child->running = false;
    if (read(child->report, &child->start_error, sizeof child->start_error) <= 0)
        child->start_error = 0;
    loop_forget_signal(child->loop, SIGCHLD, child);
    child->ended(child->context, status, &usage);
}

struct child *child_start(struct loop *loop, const struct launch *launch, child_ended_fn *ended,
                          void *context)
{
    char *program = fs_find_program(launch->argv.items[0]);
    if (program == NULL)
        return NULL;
    struct child *child = xmalloc(sizeof *child);
    *child = (struct child){.loop = loop,
                            .tether = {-1, -1},
                            .report = -1,
                            .needs_notice = launch->needs_notice,
                            .ended = ended,
                            .context = context,
                            .next = children};
    children = child;
    loop_on_signal(loop, SIGCHLD, on_sigchld, child);
    int cause = fork_and_exec(child, program, launch);
    free(program);
    if (cause == 0)
        return child;
    child_destroy(child);
    errno = cause;
    return NULL;
}

void child_adopt(struct child *child, child_ended_fn *ended, void *context)
{
    child->ended = ended;
    child->context = context;
}

pid_t child_pid(const struct child *child)
{
    return child->pid;
}

int child_start_error(const struct child *child)
{
    return child->start_error;
}

void child_signal(const struct child *child, int number)
{
    /* Just after the fork it has no group yet, and no children either. */
    if (child->running && kill(-child->pid, number) != 0)
        kill(child->pid, number);
}

static void *reap(void *pid)
{
    waitpid(*(pid_t *)pid, NULL, 0);
    free(pid);
    return NULL;
}

/* A killed process takes a while to give back its memory, and one stuck in the kernel never ends.
 */
static void reap_off_the_loop(pid_t pid)
{
    pid_t *copy = xmalloc(sizeof *copy);
    *copy = pid;
    sigset_t before = block_signals();
    pthread_t reaper;
    if (pthread_create(&reaper, NULL, reap, copy) == 0)
        pthread_detach(reaper);
    else
        free(copy);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void child_destroy(struct child *child)
{
    if (child == NULL)
        return;
    child_signal(child, SIGKILL);
    if (child->running)
        reap_off_the_loop(child->pid);
    child_let_go(child);
}

void child_reap_strays(void)
{
    siginfo_t info = {0};
    for (; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
         info.si_pid = 0) {
        for (const struct child *child = children; child != NULL; child = child->next)
            if (child->running && child->pid == info.si_pid)
                return;
        waitpid(info.si_pid, NULL, WNOHANG);
    }
}

void child_let_go(struct child *child)
{
    if (child == NULL)
        return;
    struct child **link = &children;
    while (*link != child)
        link = &(*link)->next;
    *link = child->next;
    fs_close(&child->report);
    loop_forget_signal(child->loop, SIGCHLD, child);
    fs_close(&child->tether[0]);
    fs_close(&child->tether[1]);
    free(child);
}
