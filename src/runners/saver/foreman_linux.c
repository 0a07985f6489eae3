/* Making the copy of a runner, cutting it loose, and watching its workers. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runners/channel/channel.h"
#include "runners/saver/internal.h"

enum {
    LIFE_SECONDS = 1800,
    LOOK_MS = 250,
    /* Without progress. A worker that gets little of a busy processor is in neither state. */
    MOST_LOOKS_ASLEEP = 12,
    MOST_CPU_SECONDS = 30,
    NICENESS = 10
};

struct shift *shift;

/* The tracer's, and null when it is not loaded. */
void cellgate_trace_quiet_begin(void) __attribute__((weak));
void cellgate_trace_quiet_end(void) __attribute__((weak));
void cellgate_trace_leave(void) __attribute__((weak));

static void call_if_loaded(void (*function)(void))
{
    if (function != NULL)
        function();
}

int saver_take_socket(void)
{
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec piece = {&byte, 1};
    struct msghdr message = {.msg_iov = &piece,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    long got = syscall(SYS_recvmsg, RUNNER_FD_SNAPSHOTS, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = got == 1 ? CMSG_FIRSTHDR(&message) : NULL;
    int socket = -1;
    if (header != NULL && header->cmsg_type == SCM_RIGHTS)
        memcpy(&socket, CMSG_DATA(header), sizeof socket);
    return socket;
}

/*
 * Not fork(), whose handlers run in the runner: OpenBLAS's stops its threads under whoever is using
 * them, and others print warnings. The price is that a lock of another thread may stay held in the
 * copy, which then hangs and is ended.
 */
static pid_t copy_process(int flags)
{
    return (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
}

/*
 * Each descriptor gives way to one that can only be closed. Were it gone, a finaliser's close would
 * fail, which Matplotlib 3.6 does not survive, or would hit whatever had taken its number.
 */
static void keep_only(int socket)
{
    dup2(socket, SAVER_SOCKET);
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd < SAVER_SOCKET; fd++)
        dup2(nothing, fd);
    int blank = open("/dev/null", O_PATH);
    int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    if (nothing < 0 || blank < 0 || listing < 0)
        _exit(1);
    /* opendir would allocate, and another thread may have held that lock. */
    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, listing, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            int fd = (int)strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);
            if (fd > SAVER_SOCKET && fd != listing)
                dup2(blank, fd);
        }
    }
    close(listing);
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++) {
        /* What is meant for the kernel must not cost the variables that it leaves. */
        bool is_for_kernel = number == SIGINT || number == SIGTERM || number == SIGHUP ||
                             number == SIGUSR1 || number == SIGUSR2;
        signal(number, is_for_kernel ? SIG_IGN : SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void become_disposable(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY);
    if (fd >= 0 && write(fd, "1000", 4) != 4)
        _exit(1);
    close(fd);
    prctl(PR_SET_NAME, "cellgate saver");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* With the cache, cells wait for saves. */
    if (getenv("_CELLGATE_CACHE") == NULL)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    alarm(LIFE_SECONDS);
}

/* OpenMP's threads were not copied, and LightGBM would wait for them. */
static int forbid_threads(struct dl_phdr_info *library, size_t size, void *unused)
{
    void *handle = strstr(library->dlpi_name, "omp") != NULL
                       ? dlopen(library->dlpi_name, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    void (*set_levels)(int) = NULL;
    if (handle != NULL)
        *(void **)&set_levels = dlsym(handle, "omp_set_max_active_levels");
    if (set_levels != NULL)
        set_levels(0);
    return 0;
}

static double cpu_seconds(clockid_t clock)
{
    struct timespec used = {0};
    clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* Not when it waits for the processor or the disk. */
static bool is_asleep(pid_t process)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)process);
    int fd = open(text, O_RDONLY);
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    return strstr(text, ") R ") == NULL && strstr(text, ") D ") == NULL;
}

/* Returns when the worker has ended, or false when it hangs. `pulse` closes with it. */
static bool watch(pid_t worker, int pulse)
{
    clockid_t clock = 0;
    clock_getcpuclockid(worker, &clock);
    uint64_t progress = 0;
    double at_progress = 0;
    for (int looks_asleep = 0; looks_asleep < MOST_LOOKS_ASLEEP;) {
        struct pollfd ends[] = {{pulse, POLLIN, 0}, {SAVER_SOCKET, POLLRDHUP, 0}};
        poll(ends, 2, LOOK_MS);
        if (ends[1].revents != 0)
            kill(0, SIGKILL);
        if (ends[0].revents != 0)
            return true;
        double used = cpu_seconds(clock);
        bool gets_on = shift->is_talking || shift->progress != progress;
        progress = shift->progress;
        at_progress = gets_on ? used : at_progress;
        looks_asleep = gets_on || !is_asleep(worker) ? 0 : looks_asleep + 1;
        if (used - at_progress > MOST_CPU_SECONDS)
            break;
    }
    return false;
}

/* Returns only in a worker. */
static void oversee(void)
{
    shift = mmap(NULL, sizeof *shift, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int pulse[2];
    while (shift != MAP_FAILED && shift->culprit_count < MOST_CULPRITS && pipe(pulse) == 0) {
        shift->value = 0;
        pid_t worker = copy_process(0);
        if (worker == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            dl_iterate_phdr(forbid_threads, NULL);
            if (!seal_process())
                _exit(1);
            return;
        }
        close(pulse[1]);
        if (worker < 0)
            break;
        bool hung = !watch(worker, pulse[0]);
        int status = 0;
        if (hung)
            kill(worker, SIGKILL);
        waitpid(worker, &status, 0);
        close(pulse[0]);
        bool was_killed = !hung && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        if (was_killed || shift->value == 0 || shift->is_talking)
            break;
        shift->culprits[shift->culprit_count].value = shift->value;
        shift->culprits[shift->culprit_count++].hung = hung;
    }
    _exit(0);
}

bool saver_fork(int socket)
{
    int apart[2];
    if (socket < 0 || pipe2(apart, O_CLOEXEC) != 0) {
        close(socket);
        return false;
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    call_if_loaded(cellgate_trace_quiet_begin);
    if (copy_process(CLONE_PARENT) == 0) {
        call_if_loaded(cellgate_trace_leave);
        channel_leave();
        setpgid(0, 0);
        keep_only(socket);
        reset_signals();
        become_disposable();
        oversee();
        return true;
    }
    close(socket);
    close(apart[1]);
    /* Until the copy has left the group and let go of every file, the next cell would notice it. */
    char byte;
    while (read(apart[0], &byte, 1) < 0 && errno == EINTR)
        continue;
    close(apart[0]);
    call_if_loaded(cellgate_trace_quiet_end);
    static char saving[] = "{\"type\":\"saving\"}\n";
    channel_frame(&(struct iovec){saving, sizeof saving - 1}, 1, true);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return false;
}
