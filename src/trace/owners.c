/*
 * Whose work an event is. A runner's is the running cell's, and has no owner. The processes that a
 * cell starts are its family, and work for it. A pool or a server is a family that later cells talk
 * to, so a family passes to the latest cell that wrote to a channel from which it reads. A thread
 * that runs a task of a scheduler's, or a cell beside another, is told the owner.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "trace/tracer.h"

enum { PTY_MASTER_MAJOR = 5, PTY_MASTER_MINOR = 2, PTY_MAJOR = 136 };

static uint64_t family;
static long main_thread;
static THREAD_LOCAL uint64_t forked_family;
static THREAD_LOCAL uint64_t task_owner;
static THREAD_LOCAL bool is_hushed;
/* A library's own threads work for the task that began last. */
static _Atomic uint64_t latest_task_owner;
static _Atomic int tasks;

uint64_t running_cell(void)
{
    return gateway.area->runners[gateway.runner].cell;
}

static uint64_t owner_of_task(void)
{
    if (task_owner != 0)
        return task_owner;
    return family != 0 && tasks > 0 && !is_hushed ? latest_task_owner : 0;
}

static struct trace_heir *heir_of(uint64_t cell)
{
    return &gateway.area->heirs[cell % TRACE_HEIRS];
}

uint64_t current_owner(void)
{
    uint64_t owner = owner_of_task();
    if (owner != 0 || family == 0)
        return owner;
    return heir_of(family)->family == family ? heir_of(family)->cell : family;
}

uint64_t signed_owner(void)
{
    static THREAD_LOCAL long thread;
    if (family != 0)
        return current_owner();
    if (thread == 0)
        thread = RAW(SYS_gettid);
    return task_owner | (task_owner != 0 || thread == main_thread ? TRACE_DIRECT : 0);
}

uint64_t told_owner(void)
{
    return task_owner;
}

uint64_t family_of_child(void)
{
    uint64_t owner = owner_of_task();
    return owner != 0 ? owner : family != 0 ? family : running_cell();
}

static void bequeath(uint64_t from, uint64_t to)
{
    if (from != 0 && from != to) {
        heir_of(from)->cell = to;
        heir_of(from)->family = from;
    }
}

/* Ports alone, since one end may spell the addresses for IPv6. A pair is known by its maker. */
static uint64_t socket_channel(int fd)
{
    struct sockaddr_storage ends[2] = {0};
    socklen_t sizes[2] = {sizeof ends[0], sizeof ends[1]};
    if (RAW(SYS_getsockname, fd, &ends[0], &sizes[0]) != 0 ||
        RAW(SYS_getpeername, fd, &ends[1], &sizes[1]) != 0)
        return 0;
    uint64_t key = 0;
    for (size_t i = 0; i < 2; i++) {
        if (ends[i].ss_family != AF_UNIX)
            key += mix(1, ((const struct sockaddr_in *)&ends[i])->sin_port);
        else if (sizes[i] > sizeof(sa_family_t) && sizes[i] <= sizeof ends[i])
            key += mix_bytes(2, (const char *)&ends[i], sizes[i]);
    }
    struct ucred maker;
    socklen_t size = sizeof maker;
    if (key == 0 && RAW(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0)
        key = mix(3, (uint64_t)maker.pid);
    return key;
}

/* The same at both ends of a pipe, a socket or a terminal. 0 for anything else. */
static uint64_t channel_of(int fd, const struct stat *status)
{
    if (S_ISFIFO(status->st_mode))
        return mix(4, status->st_ino);
    if (S_ISSOCK(status->st_mode))
        return socket_channel(fd);
    unsigned number = minor(status->st_rdev);
    bool is_terminal = S_ISCHR(status->st_mode) &&
                       (major(status->st_rdev) == PTY_MAJOR ||
                        (status->st_rdev == makedev(PTY_MASTER_MAJOR, PTY_MASTER_MINOR) &&
                         RAW(SYS_ioctl, fd, TIOCGPTN, &number) == 0));
    return is_terminal ? mix(5, number) : 0;
}

/* Either end may come first: a worker that waits has begun its read in an earlier cell. */
void note_channel(int fd, const struct stat *status, enum use use)
{
    uint64_t cell = running_cell();
    uint64_t owner = current_owner();
    bool matters = use == USE_READ ? family != 0 : cell != 0 && (owner == 0 || owner == cell);
    uint64_t key = matters ? channel_of(fd, status) : 0;
    if (key == 0)
        return;
    struct trace_channel *channel = &gateway.area->channels[key % TRACE_CHANNELS];
    if (atomic_exchange(&channel->key, key) != key)
        channel->reader = channel->writer = 0;
    if (use == USE_READ)
        channel->reader = family;
    else
        channel->writer = cell;
    if (cell != 0 && channel->writer == cell)
        bequeath(channel->reader, cell);
}

static void before_fork(void)
{
    forked_family = gateway.area != NULL ? family_of_child() : 0;
}

static void in_child(void)
{
    family = forked_family;
    task_owner = 0;
    tasks = 0;
    forget_descriptors();
}

void owners_begin(const char *given)
{
    gateway.given_family = given != NULL ? strtoull(given, NULL, 16) : 0;
    family = given != NULL ? gateway.given_family : running_cell();
    main_thread = RAW(SYS_getpid);
    pthread_atfork(before_fork, NULL, in_child);
    /* libc reads standard input without calling a wrapper. */
    struct stat status;
    if (raw_fstat(STDIN_FILENO, &status) == 0)
        note_channel(STDIN_FILENO, &status, USE_READ);
}

bool is_plumbing(void)
{
    return is_hushed;
}

uint64_t cellgate_trace_owner(void)
{
    uint64_t owner = is_tracing() ? current_owner() : 0;
    return owner != 0 || !is_tracing() ? owner : running_cell();
}

void cellgate_trace_work_for(uint64_t cell)
{
    tasks += (cell != 0) - (task_owner != 0);
    task_owner = cell;
    /* A descriptor's use is reported once, and the new owner has yet to hear of it. */
    if (cell != 0 && atomic_exchange(&latest_task_owner, cell) != cell)
        forget_descriptors();
}

void cellgate_trace_hush(void)
{
    is_hushed = true;
}

void cellgate_trace_tell(uint64_t cell, int news, const char *text)
{
    uint64_t outer = task_owner;
    task_owner = cell;
    send_event(TRACE_JOB, &(struct stat){.st_mode = (mode_t)news}, text, NULL,
               news == NEWS_SETTLED);
    task_owner = outer;
}

const char *cellgate_trace_gateway(void)
{
    return is_tracing() ? gateway.variable + sizeof TRACE_VARIABLE + 1 : "";
}

const char *cellgate_trace_workspace(void)
{
    return gateway.workspace;
}

bool cellgate_trace_is_in_job(void)
{
    return is_tracing() && gateway.area->is_job;
}
