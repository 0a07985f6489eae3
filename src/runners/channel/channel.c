#include "runners/channel/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { YIELDS_BEFORE_SLEEP = 50, SLEEP_NS = 100000, NS_IN_A_SECOND = 1000000000 };
/* The first few are slow, from cold caches. */
enum { ANSWERS_TO_TIME = 1000 };

static struct ring *ring;
static pid_t runner; /* forked children share its ring */
static struct stat doorbell;

bool channel_open(void)
{
    for (int fd = RUNNER_FD_REQUESTS; fd < RUNNER_FD_END; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    void *mapped = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, RUNNER_FD_RING, 0);
    if (mapped == MAP_FAILED || fstat(RUNNER_FD_FRAMES, &doorbell) != 0)
        return false;
    ring = mapped;
    runner = getpid();
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&ring->writing, &shared);
    pthread_mutexattr_destroy(&shared);
    /* On a pipe C code's output would otherwise wait for a full buffer, and die with a crash. */
    static char line[BUFSIZ];
    fflush(stdout);
    setvbuf(stdout, line, _IOLBF, sizeof line);
    return true;
}

void channel_leave(void)
{
    if (ring != NULL)
        munmap(ring, sizeof *ring);
    ring = NULL;
}

/* A forked child may close its descriptors and reuse the number for a file of the user's. */
static bool doorbell_is_ours(void)
{
    struct stat now;
    return fstat(RUNNER_FD_FRAMES, &now) == 0 && now.st_ino == doorbell.st_ino &&
           now.st_dev == doorbell.st_dev;
}

static void wake_gateway(void)
{
    atomic_store(&ring->wake_wanted, 0);
    while (doorbell_is_ours() && write(RUNNER_FD_FRAMES, "\n", 1) < 0 && errno == EINTR)
        continue;
}

/* Gives the gateway a moment; false when it is gone, as it may be for a detached child. */
static bool wait_a_little(unsigned *round)
{
    if (++*round < YIELDS_BEFORE_SLEEP) {
        sched_yield();
        return true;
    }
    struct timespec pause = {.tv_nsec = SLEEP_NS};
    nanosleep(&pause, NULL);
    struct pollfd reader = {.fd = RUNNER_FD_FRAMES};
    return doorbell_is_ours() && poll(&reader, 1, 0) <= 0;
}

static bool pipes_are_unread(void)
{
    struct epoll_event event;
    return epoll_wait(RUNNER_FD_UNREAD, &event, 1, 0) > 0;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_IN_A_SECOND + now.tv_nsec;
}

/*
 * Asking is half the cost of a print, whose pieces come one right after the other. Writing to a
 * pipe takes longer than asking about an empty one, so a thread that found them empty less than the
 * quickest answer's time ago cannot have written since, nor waited for anyone who has.
 */
static bool pipes_may_have_news(void)
{
    static _Thread_local struct {
        int64_t latest, quickest;
        unsigned count;
    } empty_answers;
    int64_t asked = now_ns();
    if (empty_answers.count == ANSWERS_TO_TIME &&
        asked - empty_answers.latest < empty_answers.quickest)
        return false;
    if (pipes_are_unread())
        return true;
    empty_answers.latest = now_ns();
    if (empty_answers.count == 0 || empty_answers.latest - asked < empty_answers.quickest)
        empty_answers.quickest = empty_answers.latest - asked;
    empty_answers.count += empty_answers.count < ANSWERS_TO_TIME;
    return false;
}

/* Lets what was written to descriptors 1 and 2 go first. */
static void wait_for_pipes(void)
{
    /* The lock's holder may be waiting for this very thread to empty a pipe on descriptor 1. */
    if (__fpending(stdout) > 0 && ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
    if (!pipes_may_have_news())
        return;
    /* Two passes cover every byte that is there now, however fast a child adds more. */
    uint32_t before = atomic_load(&ring->pipe_reads);
    unsigned round = 0;
    while (atomic_load(&ring->pipe_reads) - before < 2 && pipes_are_unread() &&
           wait_a_little(&round))
        continue;
}

static void copy_in(uint64_t position, const void *bytes, size_t size)
{
    size_t offset = position % RING_SIZE;
    size_t first = size < RING_SIZE - offset ? size : RING_SIZE - offset;
    memcpy(ring->data + offset, bytes, first);
    memcpy(ring->data, (const char *)bytes + first, size - first);
}

static bool add_record(enum ring_kind kind, const char *bytes, size_t size)
{
    uint32_t word = (uint32_t)kind << RING_KIND_SHIFT | (uint32_t)size;
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    uint64_t next = head + sizeof word + size;
    for (unsigned round = 0; next - atomic_load(&ring->tail) > RING_SIZE;) {
        if (round == 0)
            wake_gateway();
        if (!wait_a_little(&round))
            return false;
    }
    copy_in(head, &word, sizeof word);
    copy_in(head + sizeof word, bytes, size);
    atomic_store(&ring->head, next);
    /* A flood wakes the gateway before the ring is full, so that the two work side by side. */
    if (head / RING_LARGEST_RECORD != next / RING_LARGEST_RECORD)
        wake_gateway();
    return true;
}

static void send_pieces(enum ring_kind kind, const struct iovec *pieces, size_t count, bool urgent)
{
    if (ring == NULL)
        return;
    int saved = errno;
    wait_for_pipes();
    if (pthread_mutex_lock(&ring->writing) == EOWNERDEAD)
        pthread_mutex_consistent(&ring->writing);
    bool heard = true;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; heard && at < pieces[i].iov_len; at += RING_LARGEST_RECORD) {
            size_t left = pieces[i].iov_len - at;
            heard = add_record(kind, (const char *)pieces[i].iov_base + at,
                               left < RING_LARGEST_RECORD ? left : RING_LARGEST_RECORD);
            kind = kind == RING_FRAME ? RING_MORE : kind;
        }
    }
    pthread_mutex_unlock(&ring->writing);
    if (urgent || atomic_load(&ring->wake_wanted))
        wake_gateway();
    errno = saved;
}

void channel_text(enum ring_kind kind, const void *bytes, size_t size)
{
    struct iovec piece = {(void *)bytes, size};
    send_pieces(kind, &piece, 1, false);
}

/* Only a parent can ask this, and the gateway's samples miss a child that is soon over. */
static void note_children_peak(void)
{
    struct rusage usage;
    if (ring != NULL && getrusage(RUSAGE_CHILDREN, &usage) == 0 &&
        usage.ru_maxrss > atomic_load(&ring->children_peak_kb))
        atomic_store(&ring->children_peak_kb, usage.ru_maxrss);
}

void channel_frame(const struct iovec *pieces, size_t count, bool urgent)
{
    if (urgent)
        note_children_peak();
    send_pieces(RING_FRAME, pieces, count, urgent);
}

void channel_count_interrupt(void)
{
    if (ring != NULL && getpid() == runner)
        atomic_fetch_add(&ring->interrupts, 1);
}

void channel_forget_interrupts(void)
{
    if (ring != NULL)
        atomic_store(&ring->interrupts, 0);
}
