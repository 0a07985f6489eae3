#include "capture/event_thread.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/worker.h"
#include "capture/activity.h"
#include "capture/trace_reader.h"
#include "store/platform.h"
#include "capture/preload.h"

/* Events come in bursts, so after one the thread naps, and writers need not wake it. */
#define NAP_SECONDS 0.01
#define STALL_SECONDS 0.001
/* Background is recorded this long after it starts; the wait doubles while it keeps coming. */
#define SHORTEST_BACKGROUND_SECONDS 0.5
#define LONGEST_BACKGROUND_SECONDS 300.0

#define NOT_STARTING UINT64_MAX

_Static_assert((int)LANGUAGE_COUNT <= (int)TRACE_RUNNERS, "each language needs its own flags");

struct runner_state {
    _Atomic uint64_t starting_from; /* the ring's position when it was attached */
    _Atomic uint32_t last_effects;  /* of the generation before, which died in a cell */
    _Atomic bool untraceable;       /* an outside runner that is, or starts with, such a program */
};

struct watcher {
    struct loop *loop;
    const struct workspace *workspace;
    const struct settings *settings;
    struct recorder *recorder;
    char *library;
    char *address;
    struct feed *_Atomic feed; /* NULL until a runner is attached */
    pthread_t thread;
    _Atomic bool stopping;
    _Atomic bool stopped;
    struct runner_state runners[TRACE_RUNNERS];

    /* Whoever wants `lock` queues at the turnstile, so a flood of events starves nobody. */
    pthread_mutex_t turnstile;
    pthread_mutex_t lock;
    struct activity *activity;
    bool in_cell;
    bool may_be_flagged; /* something untraceable was started, and not yet seen to have ended */
    double background_wait;
    double background_due; /* 0 while there is none */
};

struct background {
    struct recorder *recorder;
    struct capture capture;
};

static void lock(struct watcher *watcher)
{
    pthread_mutex_lock(&watcher->turnstile);
    pthread_mutex_lock(&watcher->lock);
    pthread_mutex_unlock(&watcher->turnstile);
}

static void unlock(struct watcher *watcher)
{
    pthread_mutex_unlock(&watcher->lock);
}

static bool changes_workspace(const struct watcher *watcher, const struct event *event)
{
    const char *root = watcher->workspace->root;
    return event->kind >= TRACE_WILL_APPEND && event->kind != TRACE_BLIND &&
           (fs_path_within(root, event->path) || fs_path_within(root, event->second));
}

/* Such as .Rprofile: no cell's input, but `reproduce` needs it. */
static bool reads_profile(const struct watcher *watcher, const struct event *event)
{
    return event->kind == TRACE_READ && !watcher->in_cell &&
           fs_path_within(watcher->workspace->root, event->path);
}

static void on_event(void *context, const struct event *event, uint64_t position)
{
    struct watcher *watcher = context;
    struct runner_state *runner = &watcher->runners[event->runner];
    watcher->may_be_flagged |= event->kind == TRACE_BLIND;
    if (position < runner->starting_from || changes_workspace(watcher, event) ||
        reads_profile(watcher, event))
        activity_add(watcher->activity, event);
    else if (event->kind == TRACE_BLIND && watcher->settings->runner.count > 0)
        runner->untraceable = true;
}

/* Everything that was begun before the call is then in the activity. */
static void catch_up(struct watcher *watcher)
{
    struct feed *feed = watcher->feed;
    if (feed == NULL)
        return;
    uint64_t end = feed_area(feed)->head;
    while (feed_read(feed, end, on_event, watcher) == FEED_STALLED)
        usleep((useconds_t)(STALL_SECONDS * 1e6));
    feed_area(feed)->epoch++;
}

static void record_background(void *context)
{
    struct background *background = context;
    recorder_background(background->recorder, "files", NULL, &background->capture);
    capture_free(&background->capture);
    free(background);
}

static void finish_background(struct watcher *watcher)
{
    struct background *background = xcalloc(1, sizeof *background);
    struct buf unheard = {0};
    background->recorder = watcher->recorder;
    background->capture.evidence = EVIDENCE_COMPLETE;
    catch_up(watcher);
    activity_finish(watcher->activity, &background->capture, &unheard);
    buf_free(&unheard);
    watcher->background_due = 0;
    if (background->capture.input_count + background->capture.change_count > 0) {
        loop_post(watcher->loop, record_background, background);
    } else {
        capture_free(&background->capture);
        free(background);
    }
}

/* Returns how long until it wants to be asked again, or -1. */
static double tend_background(struct watcher *watcher)
{
    if (watcher->in_cell || !activity_has_news(watcher->activity))
        return -1;
    double now = clock_monotonic();
    if (watcher->background_due == 0)
        watcher->background_due = now + watcher->background_wait;
    if (now < watcher->background_due)
        return watcher->background_due - now;
    finish_background(watcher);
    if (watcher->background_wait < LONGEST_BACKGROUND_SECONDS)
        watcher->background_wait *= 2;
    return -1;
}

/* Reads what there is, and returns how long to sleep. */
static double tend(struct watcher *watcher, struct feed *feed)
{
    struct trace_area *area = feed_area(feed);
    enum feed_progress progress = feed_read(feed, area->head, on_event, watcher);
    double wait = tend_background(watcher);
    if (progress != FEED_IDLE)
        return progress == FEED_STALLED ? STALL_SECONDS : NAP_SECONDS;
    area->wake_wanted = 1;
    return feed_is_empty(feed) ? wait : 0;
}

static void *watch(void *context)
{
    struct watcher *watcher = context;
    struct trace_area *area = feed_area(watcher->feed);
    while (!watcher->stopping) {
        uint32_t doorbell = area->doorbell;
        lock(watcher);
        double sleep = tend(watcher, watcher->feed);
        unlock(watcher);
        platform_wait(&area->doorbell, doorbell, sleep);
    }
    watcher->stopped = true;
    return NULL;
}

struct watcher *watcher_new(struct loop *loop, const struct workspace *workspace,
                            const struct settings *settings, struct recorder *recorder)
{
    struct watcher *watcher = xmalloc(sizeof *watcher);
    *watcher = (struct watcher){.loop = loop,
                                .workspace = workspace,
                                .settings = settings,
                                .recorder = recorder,
                                .activity = activity_new(workspace, settings),
                                .background_wait = SHORTEST_BACKGROUND_SECONDS};
    pthread_mutex_init(&watcher->turnstile, NULL);
    pthread_mutex_init(&watcher->lock, NULL);
    for (size_t i = 0; i < TRACE_RUNNERS; i++)
        watcher->runners[i].starting_from = NOT_STARTING;
    return watcher;
}

void watcher_destroy(struct watcher *watcher)
{
    if (watcher->feed != NULL) {
        /* The doorbell is anyone's to write, so one ring is not sure to be heard. */
        for (watcher->stopping = true; !watcher->stopped; usleep(100))
            feed_ring(watcher->feed);
        pthread_join(watcher->thread, NULL);
        if (!watcher->in_cell)
            finish_background(watcher);
        feed_destroy(watcher->feed);
        loop_run_posted(watcher->loop);
    }
    activity_destroy(watcher->activity);
    pthread_mutex_destroy(&watcher->turnstile);
    pthread_mutex_destroy(&watcher->lock);
    free(watcher->library);
    free(watcher->address);
    free(watcher);
}

static bool start(struct watcher *watcher)
{
    replace_string(&watcher->address, preload_address(watcher->settings->sandbox != SANDBOX_OFF));
    watcher->feed = feed_new(watcher->loop, watcher->address);
    if (watcher->feed != NULL)
        watcher->thread = thread_start(watch, watcher);
    return watcher->feed != NULL;
}

bool watcher_attach(struct watcher *watcher, enum language language, struct plan *plan)
{
    if (watcher->feed != NULL)
        feed_area(watcher->feed)->runners[language].loaded = 0;
    replace_string(&watcher->library, preload_library());
    if (watcher->library == NULL || (watcher->feed == NULL && !start(watcher)))
        return false;
    struct trace_area *area = feed_area(watcher->feed);
    struct runner_state *runner = &watcher->runners[language];
    feed_publish(watcher->feed, watcher->workspace->root, watcher->library);
    area->runners[language].quiet = 0;
    if (runner->starting_from == NOT_STARTING) {
        runner->last_effects = atomic_exchange(&area->runners[language].effects, 0);
        runner->starting_from = area->head;
    }
    runner->untraceable = false;
    preload_amend(plan, watcher->library, watcher->address, language);
    return true;
}

bool watcher_sees(const struct watcher *watcher, enum language language)
{
    const struct trace_area *area = watcher->feed ? feed_area(watcher->feed) : NULL;
    return area != NULL && area->runners[language].loaded && !area->closed;
}

struct store *watcher_store(struct watcher *watcher)
{
    return activity_store(watcher->activity);
}

/* Takes the lock if there is nothing to read and nothing to look at. */
static bool lock_if_quiet(struct watcher *watcher)
{
    if (pthread_mutex_trylock(&watcher->lock) != 0)
        return false;
    struct feed *feed = watcher->feed;
    if ((feed == NULL || feed_is_empty(feed)) && !activity_has_news(watcher->activity) &&
        !activity_has_mappings(watcher->activity) && !watcher->may_be_flagged) {
        if (feed != NULL)
            feed_area(feed)->epoch++;
        return true;
    }
    unlock(watcher);
    return false;
}

static void enter_cell(struct watcher *watcher, const struct record *record)
{
    watcher->in_cell = true;
    watcher->background_wait = SHORTEST_BACKGROUND_SECONDS;
    watcher->runners[record->language].starting_from = NOT_STARTING;
    activity_own(watcher->activity, record->cell_id, record->pin);
    if (watcher->feed != NULL) {
        feed_area(watcher->feed)->runners[record->language].effects = 0;
        feed_take_loss(watcher->feed);
    }
}

bool watcher_begin_at_once(struct watcher *watcher, const struct record *record)
{
    if (watcher->runners[record->language].untraceable || !lock_if_quiet(watcher))
        return false;
    enter_cell(watcher, record);
    unlock(watcher);
    return true;
}

void watcher_begin(struct watcher *watcher, const struct record *record)
{
    lock(watcher);
    finish_background(watcher);
    enter_cell(watcher, record);
    if (watcher->runners[record->language].untraceable)
        activity_go_blind(watcher->activity, "the runner itself cannot be traced");
    enum trace_blindness flag = watcher->may_be_flagged ? feed_find_flag(watcher->feed) : BLIND_NOT;
    watcher->may_be_flagged = flag != BLIND_NOT;
    if (flag != BLIND_NOT)
        activity_stay_blind(watcher->activity, flag);
    unlock(watcher);
}

static void leave_cell(struct watcher *watcher, struct record *record)
{
    struct capture *capture = &record->capture;
    watcher->in_cell = false;
    if (watcher->feed == NULL || capture->evidence == EVIDENCE_NONE)
        return;
    const struct runner_state *runner = &watcher->runners[record->language];
    uint32_t effects = feed_area(watcher->feed)->runners[record->language].effects;
    if (runner->starting_from != NOT_STARTING)
        effects = runner->last_effects;
    capture->started_process = effects & TRACE_STARTED_PROCESS;
    capture->sent_on_socket = effects & TRACE_SENT_ON_SOCKET;
    if (feed_take_loss(watcher->feed) || (effects & TRACE_LOST_EVENT) ||
        feed_area(watcher->feed)->closed) {
        capture->evidence = EVIDENCE_PARTIAL;
        replace_string(&capture->evidence_reason, xstrdup("some file events were lost"));
    }
}

bool watcher_end_at_once(struct watcher *watcher, struct record *record)
{
    if (!lock_if_quiet(watcher))
        return false;
    leave_cell(watcher, record);
    activity_own(watcher->activity, "", false);
    unlock(watcher);
    return true;
}

bool watcher_end(struct watcher *watcher, struct record *record, pid_t runner,
                 const struct strv *reported, struct buf *warning)
{
    lock(watcher);
    catch_up(watcher);
    for (size_t i = 0; i < reported->count; i++)
        activity_add_reported(watcher->activity, reported->items[i], !watcher->settings->remote);
    leave_cell(watcher, record);
    activity_look_through(watcher->activity, runner);
    bool has_journal = activity_finish(watcher->activity, &record->capture, warning);
    unlock(watcher);
    return has_journal;
}
