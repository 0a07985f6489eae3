#include "base/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"

enum { WAKE_FOR_POSTS = 0, LONGEST_SLEEP_MS = 3600 * 1000 };

/* A call to make for a descriptor or a signal. NULL marks a free slot. */
struct listener {
    loop_fn *call;
    void *context;
    int signal;
};

struct post {
    loop_fn *call;
    void *context;
    struct post *next;
};

struct loop {
    struct pollfd *fds;
    struct listener *watches;
    size_t watch_count;
    struct listener *signals;
    size_t signal_count;
    struct listener before_sleep;
    struct timer *timers; /* soonest first */
    int wake[2];
    pthread_mutex_t post_lock;
    struct post *posts;
    struct post **last_post;
    bool stopped;
};

static volatile sig_atomic_t signal_fd = -1;
static volatile sig_atomic_t signal_waits;

static void wake(int fd, int reason)
{
    int saved = errno;
    unsigned char byte = (unsigned char)reason;
    /* A full pipe means that the loop is about to wake anyway. */
    ssize_t ignored = write(fd, &byte, 1);
    (void)ignored;
    errno = saved;
}

static void forward_signal(int number)
{
    signal_waits = 1;
    wake(signal_fd, number);
}

void loop_run_posted(struct loop *loop)
{
    pthread_mutex_lock(&loop->post_lock);
    struct post *post = loop->posts;
    loop->posts = NULL;
    loop->last_post = &loop->posts;
    pthread_mutex_unlock(&loop->post_lock);
    while (post != NULL) {
        struct post *next = post->next;
        post->call(post->context);
        free(post);
        post = next;
    }
}

static void on_wake(void *context)
{
    struct loop *loop = context;
    unsigned char reasons[64];
    signal_waits = 0;
    ssize_t count = read(loop->wake[0], reasons, sizeof reasons);
    for (ssize_t i = 0; i < count; i++)
        for (size_t s = 0; s < loop->signal_count; s++)
            if (loop->signals[s].call != NULL && loop->signals[s].signal == reasons[i])
                loop->signals[s].call(loop->signals[s].context);
    loop_run_posted(loop);
}

void loop_take_signals(struct loop *loop)
{
    if (signal_waits)
        on_wake(loop);
}

struct loop *loop_new(void)
{
    struct loop *loop = xcalloc(1, sizeof *loop);
    if (pipe2(loop->wake, O_CLOEXEC | O_NONBLOCK) != 0)
        fatal("out of file descriptors");
    pthread_mutex_init(&loop->post_lock, NULL);
    loop->last_post = &loop->posts;
    loop_watch(loop, loop->wake[0], POLLIN, on_wake, loop);
    return loop;
}

void loop_destroy(struct loop *loop)
{
    loop_run_posted(loop);
    if (signal_fd == loop->wake[1])
        signal_fd = -1;
    close(loop->wake[0]);
    close(loop->wake[1]);
    pthread_mutex_destroy(&loop->post_lock);
    free(loop->fds);
    free(loop->watches);
    free(loop->signals);
    free(loop);
}

static size_t find_watch(const struct loop *loop, int fd)
{
    size_t slot = 0;
    while (slot < loop->watch_count && loop->fds[slot].fd != fd)
        slot++;
    return slot;
}

void loop_watch(struct loop *loop, int fd, short events, loop_fn *ready, void *context)
{
    size_t slot = find_watch(loop, fd);
    if (slot == loop->watch_count)
        slot = find_watch(loop, -1);
    if (slot == loop->watch_count) {
        loop->fds = array_make_room(loop->fds, slot, sizeof *loop->fds);
        ARRAY_ADD(loop->watches, loop->watch_count, (struct listener){0});
    }
    loop->fds[slot] = (struct pollfd){.fd = fd, .events = events};
    loop->watches[slot] = (struct listener){.call = ready, .context = context};
}

void loop_unwatch(struct loop *loop, int fd)
{
    size_t slot = find_watch(loop, fd);
    if (slot < loop->watch_count)
        loop->fds[slot] = (struct pollfd){.fd = -1};
}

void loop_timer_stop(struct loop *loop, struct timer *timer)
{
    if (!timer->armed)
        return;
    struct timer **link = &loop->timers;
    while (*link != timer)
        link = &(*link)->next;
    *link = timer->next;
    timer->armed = false;
}

void loop_timer_start(struct loop *loop, struct timer *timer, double seconds, loop_fn *fire,
                      void *context)
{
    loop_timer_stop(loop, timer);
    double due = clock_monotonic() + seconds;
    struct timer **link = &loop->timers;
    while (*link != NULL && (*link)->due <= due)
        link = &(*link)->next;
    *timer = (struct timer){due, fire, context, *link, true};
    *link = timer;
}

void loop_on_signal(struct loop *loop, int number, loop_fn *arrived, void *context)
{
    size_t slot = 0;
    while (slot < loop->signal_count && loop->signals[slot].call != NULL)
        slot++;
    if (slot == loop->signal_count)
        ARRAY_ADD(loop->signals, loop->signal_count, (struct listener){0});
    loop->signals[slot] = (struct listener){arrived, context, number};

    signal_fd = loop->wake[1];
    struct sigaction action = {.sa_handler = forward_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigaction(number, &action, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void loop_forget_signal(struct loop *loop, int number, void *context)
{
    for (size_t s = 0; s < loop->signal_count; s++)
        if (loop->signals[s].signal == number && loop->signals[s].context == context)
            loop->signals[s].call = NULL;
}

void loop_before_sleep(struct loop *loop, loop_fn *check, void *context)
{
    loop->before_sleep = (struct listener){.call = check, .context = context};
}

void loop_post(struct loop *loop, loop_fn *call, void *context)
{
    struct post *post = xmalloc(sizeof *post);
    *post = (struct post){call, context, NULL};
    pthread_mutex_lock(&loop->post_lock);
    bool first = loop->posts == NULL;
    *loop->last_post = post;
    loop->last_post = &post->next;
    pthread_mutex_unlock(&loop->post_lock);
    if (first)
        wake(loop->wake[1], WAKE_FOR_POSTS);
}

static int sleep_ms(const struct loop *loop)
{
    if (loop->timers == NULL)
        return -1;
    double ms = (loop->timers->due - clock_monotonic()) * 1000;
    if (ms <= 0)
        return 0;
    return ms > LONGEST_SLEEP_MS ? LONGEST_SLEEP_MS : (int)ms + 1;
}

static void fire_timers(struct loop *loop)
{
    double now = clock_monotonic();
    while (loop->timers != NULL && loop->timers->due <= now) {
        struct timer *timer = loop->timers;
        loop_timer_stop(loop, timer);
        timer->fire(timer->context);
    }
}

void loop_run(struct loop *loop)
{
    while (!loop->stopped) {
        if (loop->before_sleep.call != NULL)
            loop->before_sleep.call(loop->before_sleep.context);
        if (loop->stopped)
            break;
        int ready = poll(loop->fds, loop->watch_count, sleep_ms(loop));
        /* A callback that changes a watch clears its revents, so no stale event is delivered. */
        for (size_t slot = 0; ready > 0 && slot < loop->watch_count; slot++)
            if (loop->fds[slot].revents != 0)
                loop->watches[slot].call(loop->watches[slot].context);
        fire_timers(loop);
    }
    loop->stopped = false;
}

void loop_stop(struct loop *loop)
{
    loop->stopped = true;
}
