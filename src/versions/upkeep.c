#include "versions/upkeep.h"

#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/worker.h"
#include "config/resources.h"
#include "store/platform.h"
#include "versions/backlog.h"
#include "versions/inbox.h"
#include "versions/journal.h"
#include "versions/sweep.h"

/* A quick cell has the machine to itself, and a burst of cells is worked off in one go. */
#define LONGEST_DELAY 1.0
#define DISK_WATCH_SECONDS 0.25
/* Syncing the index holds its lock, so that waits for a pause. */
#define REST_SECONDS 2.0
#define SHUTDOWN_SECONDS 1.0
#define INBOX_SECONDS 2.0
#define NEVER INFINITY

struct early_copy {
    char *path;
    struct version version;
};

struct upkeep {
    const struct workspace *workspace;
    const struct settings *settings;
    _Atomic uint32_t doorbell;
    _Atomic double deadline; /* for all work, once the kernel is ending */
    _Atomic bool has_losses;

    pthread_mutex_t lock;
    pthread_t thread;
    bool has_thread;
    double backlog_due; /* these are on the monotonic clock */
    double backlog_latest;
    double copies_due;
    double watch_due;
    double inbox_due;
    struct early_copy *copies;
    size_t copy_count;
    size_t copies_done;
    struct map losses;

    /* The thread's. */
    struct store *store;
    struct ledger *ledger;
    double rest_due;
    int64_t excess; /* that the last sweep could do nothing about */
    bool unfinished;
};

struct upkeep *upkeep_new(const struct workspace *workspace, const struct settings *settings)
{
    struct upkeep *upkeep = xcalloc(1, sizeof *upkeep);
    upkeep->workspace = workspace;
    upkeep->settings = settings;
    upkeep->deadline = NEVER;
    upkeep->backlog_due = upkeep->backlog_latest = upkeep->copies_due = NEVER;
    upkeep->watch_due = upkeep->inbox_due = upkeep->rest_due = NEVER;
    pthread_mutex_init(&upkeep->lock, NULL);
    return upkeep;
}

static bool goes_on(void *context, int64_t done, int64_t total)
{
    const struct upkeep *upkeep = context;
    return clock_monotonic() < upkeep->deadline;
}

static struct ledger *open_ledger(struct upkeep *upkeep)
{
    if (upkeep->ledger == NULL)
        upkeep->ledger = ledger_open(upkeep->workspace, LEDGER_EXISTING);
    return upkeep->ledger;
}

static void close_ledger(struct upkeep *upkeep)
{
    ledger_close(upkeep->ledger);
    upkeep->ledger = NULL;
}

static void sweep_if_full(struct upkeep *upkeep)
{
    enum { WORTH_A_SWEEP_SHARE = 20 };
    store_refresh(upkeep->store);
    int64_t usage = store_usage(upkeep->store);
    int64_t excess = sweep_excess(upkeep->store);
    if (excess <= 0)
        upkeep->excess = 0;
    if (excess <= 0 ||
        (upkeep->excess > 0 && excess < upkeep->excess + usage / WORTH_A_SWEEP_SHARE))
        return;
    struct sweep sweep = {0};
    sweep_to_allowance(upkeep->store, open_ledger(upkeep), &sweep);
    upkeep->excess = sweep_excess(upkeep->store);
    const struct map *lost = &sweep.eviction.lost_by_label;
    pthread_mutex_lock(&upkeep->lock);
    for (size_t i = 0; i < lost->count; i++)
        map_add(&upkeep->losses, map_key(map_at(lost, i)));
    upkeep->has_losses = upkeep->losses.count > 0;
    pthread_mutex_unlock(&upkeep->lock);
    sweep_free(&sweep);
}

static void work_off_backlog(struct upkeep *upkeep)
{
    struct ledger *ledger = open_ledger(upkeep);
    if (ledger_fault(ledger) == FAULT_NONE) {
        journal_replay(ledger);
        inbox_collect(ledger, upkeep->settings);
        backlog_finish(upkeep->store, ledger);
        struct pending_rows left = {0};
        bool has_time = goes_on(upkeep, 0, 0);
        upkeep->unfinished = !has_time && ledger_list_pending(ledger, 0, true, 1, &left);
        pending_rows_free(&left);
        if (has_time)
            sweep_if_full(upkeep);
    }
}

static void look_for_reports(struct upkeep *upkeep)
{
    if (inbox_has_reports(upkeep->workspace->root))
        work_off_backlog(upkeep);
}

/* These are called with the lock, and let go of it while they work. */

static void copy_next(struct upkeep *upkeep)
{
    if (upkeep->copies_done == upkeep->copy_count) {
        upkeep->copies_due = NEVER;
        return;
    }
    struct early_copy copy = upkeep->copies[upkeep->copies_done];
    upkeep->copies[upkeep->copies_done++].path = NULL;
    pthread_mutex_unlock(&upkeep->lock);
    enum keeping keeping;
    backlog_copy(upkeep->store, copy.path, &copy.version, NULL, &keeping);
    free(copy.path);
    pthread_mutex_lock(&upkeep->lock);
}

static void run_unlocked(struct upkeep *upkeep, void (*work)(struct upkeep *))
{
    pthread_mutex_unlock(&upkeep->lock);
    work(upkeep);
    close_ledger(upkeep);
    store_rest(upkeep->store, false);
    pthread_mutex_lock(&upkeep->lock);
}

static void rest(struct upkeep *upkeep)
{
    store_rest(upkeep->store, true);
}

/* Does one thing that is due. Otherwise returns false. */
static bool step(struct upkeep *upkeep, double now, bool is_ending)
{
    if (upkeep->watch_due <= now && !is_ending) {
        upkeep->watch_due = now + DISK_WATCH_SECONDS;
        run_unlocked(upkeep, sweep_if_full);
        return true;
    }
    if (upkeep->inbox_due <= now && !is_ending) {
        run_unlocked(upkeep, look_for_reports);
        upkeep->inbox_due = clock_monotonic() + INBOX_SECONDS;
        return true;
    }
    if (upkeep->backlog_due <= now || (is_ending && upkeep->backlog_due != NEVER)) {
        upkeep->backlog_due = upkeep->backlog_latest = NEVER;
        run_unlocked(upkeep, work_off_backlog);
    } else if (upkeep->copies_due <= now && !is_ending) {
        copy_next(upkeep);
    } else if (upkeep->rest_due <= now && !is_ending) {
        upkeep->rest_due = NEVER;
        if (upkeep->backlog_due == NEVER && upkeep->watch_due == NEVER)
            run_unlocked(upkeep, rest);
        return true;
    } else {
        return false;
    }
    upkeep->rest_due = clock_monotonic() + REST_SECONDS;
    return true;
}

static void *run(void *context)
{
    struct upkeep *upkeep = context;
    platform_lower_priority();
    upkeep->store = store_new(upkeep->workspace, upkeep->settings);
    store_watch(upkeep->store, goes_on, upkeep);
    pthread_mutex_lock(&upkeep->lock);
    for (;;) {
        uint32_t doorbell = upkeep->doorbell;
        bool is_ending = upkeep->deadline != NEVER;
        double now = clock_monotonic();
        if (step(upkeep, now, is_ending))
            continue;
        if (is_ending)
            break;
        double due = fmin(fmin(upkeep->backlog_due, upkeep->copies_due),
                          fmin(fmin(upkeep->watch_due, upkeep->inbox_due), upkeep->rest_due));
        pthread_mutex_unlock(&upkeep->lock);
        platform_wait(&upkeep->doorbell, doorbell, due == NEVER ? -1 : due - now);
        pthread_mutex_lock(&upkeep->lock);
    }
    pthread_mutex_unlock(&upkeep->lock);
    store_destroy(upkeep->store);
    return NULL;
}

/* With the lock. The thread is woken only if it would otherwise sleep past the time. */
static void set_due(struct upkeep *upkeep, double *slot, double due)
{
    double next = fmin(fmin(upkeep->backlog_due, upkeep->copies_due), upkeep->watch_due);
    *slot = due;
    if (!upkeep->has_thread) {
        upkeep->has_thread = true;
        upkeep->thread = thread_start(run, upkeep);
    } else if (due < next) {
        upkeep->doorbell++;
        platform_wake_all(&upkeep->doorbell);
    }
}

void upkeep_wake(struct upkeep *upkeep, double seconds)
{
    double now = clock_monotonic();
    pthread_mutex_lock(&upkeep->lock);
    upkeep->backlog_latest = fmin(upkeep->backlog_latest, now + LONGEST_DELAY);
    set_due(upkeep, &upkeep->backlog_due, fmin(now + seconds, upkeep->backlog_latest));
    pthread_mutex_unlock(&upkeep->lock);
}

void upkeep_add(struct upkeep *upkeep, const char *path, const struct version *version)
{
    if (upkeep == NULL)
        return;
    pthread_mutex_lock(&upkeep->lock);
    ARRAY_ADD(upkeep->copies, upkeep->copy_count, (struct early_copy){xstrdup(path), *version});
    if (upkeep->copies_due == NEVER)
        set_due(upkeep, &upkeep->copies_due, clock_monotonic() + LONGEST_DELAY);
    pthread_mutex_unlock(&upkeep->lock);
}

void upkeep_watch_disk(struct upkeep *upkeep)
{
    pthread_mutex_lock(&upkeep->lock);
    if (upkeep->watch_due == NEVER)
        set_due(upkeep, &upkeep->watch_due, clock_monotonic() + DISK_WATCH_SECONDS);
    pthread_mutex_unlock(&upkeep->lock);
}

void upkeep_expect_reports(struct upkeep *upkeep)
{
    if (upkeep == NULL)
        return;
    pthread_mutex_lock(&upkeep->lock);
    if (upkeep->inbox_due == NEVER)
        set_due(upkeep, &upkeep->inbox_due, clock_monotonic() + INBOX_SECONDS);
    pthread_mutex_unlock(&upkeep->lock);
}

void upkeep_end_stretch(struct upkeep *upkeep)
{
    pthread_mutex_lock(&upkeep->lock);
    for (size_t i = 0; i < upkeep->copy_count; i++)
        free(upkeep->copies[i].path);
    free(upkeep->copies);
    upkeep->copies = NULL;
    upkeep->copy_count = upkeep->copies_done = 0;
    upkeep->copies_due = upkeep->watch_due = NEVER;
    pthread_mutex_unlock(&upkeep->lock);
}

bool upkeep_has_losses(const struct upkeep *upkeep)
{
    return upkeep->has_losses;
}

void upkeep_take_losses(struct upkeep *upkeep, struct map *labels)
{
    pthread_mutex_lock(&upkeep->lock);
    for (size_t i = 0; i < upkeep->losses.count; i++)
        map_add(labels, map_key(map_at(&upkeep->losses, i)));
    map_free(&upkeep->losses);
    upkeep->has_losses = false;
    pthread_mutex_unlock(&upkeep->lock);
}

/* In a session of its own, since clients kill a kernel's process group once it has answered. */
static void hand_over(const struct upkeep *upkeep)
{
    struct strv words = {0};
    strv_add_each(&words, resource_program(), "gc", "--pending", NULL);
    strv_push(&words, xasprintf("--set=ledger=%s", upkeep->workspace->ledger));
    strv_push(&words, xasprintf("--set=store_limit=%llu",
                                (unsigned long long)upkeep->settings->store_limit));
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    pid_t helper = 0;
    posix_spawn(&helper, words.items[0], &actions, &attributes, words.items, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    strv_free(&words);
}

void upkeep_destroy(struct upkeep *upkeep)
{
    upkeep_end_stretch(upkeep);
    if (upkeep->has_thread) {
        upkeep->deadline = clock_monotonic() + SHUTDOWN_SECONDS;
        upkeep->doorbell++;
        platform_wake_all(&upkeep->doorbell);
        pthread_join(upkeep->thread, NULL);
    }
    if (upkeep->unfinished)
        hand_over(upkeep);
    map_free(&upkeep->losses);
    pthread_mutex_destroy(&upkeep->lock);
    free(upkeep);
}
