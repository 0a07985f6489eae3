#include "capture/event_thread.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/worker.h"
#include "capture/guests.h"
#include "capture/jobs.h"
#include "capture/preload.h"
#include "capture/sources.h"
#include "capture/trace_reader.h"
#include "store/files.h"
#include "store/platform.h"
#include "versions/inbox.h"

/* Events come in bursts, so after one the thread naps, and writers need not wake it. */
#define NAP_SECONDS 0.01
#define STALL_SECONDS 0.001
/* Background is recorded this long after it starts; the wait doubles while it keeps coming. */
#define SHORTEST_BACKGROUND_SECONDS 0.5
#define LONGEST_BACKGROUND_SECONDS 300.0

/* The upkeep starts after a pause, which is longer for what the recorder may be slower to write. */
#define UPKEEP_AFTER_CELL_SECONDS 0.05
#define UPKEEP_AFTER_BACKGROUND_SECONDS 0.5

#define NOT_STARTING UINT64_MAX

_Static_assert((int)LANGUAGE_COUNT <= (int)TRACE_RUNNERS, "each language needs its own flags");

struct runner_state {
    _Atomic uint64_t starting_from; /* the ring's position when it was attached */
    _Atomic uint32_t last_effects;  /* of the generation before, which died in a cell */
    _Atomic bool always_traceable;
    _Atomic bool untraceable; /* an outside runner that is, or starts with, such a program */
};

struct event_thread {
    struct loop *loop;
    const struct workspace *workspace;
    const struct settings *settings;
    struct recorder *recorder;
    char *library;
    char *address;
    struct trace_reader *_Atomic reader; /* NULL until a runner is attached */
    pthread_t thread;
    _Atomic bool stopping;
    _Atomic bool stopped;
    struct runner_state runners[TRACE_RUNNERS];
    struct upkeep *upkeep;
    struct waiting waiting;

    /* Whoever wants `lock` queues at the turnstile, so a flood of events starves nobody. */
    pthread_mutex_t turnstile;
    pthread_mutex_t lock;
    struct activity *activity;
    struct jobs *jobs; /* NULL until a runner is attached */
    struct guests guests;
    struct connections connections;
    bool in_cell;
    uint64_t cell;       /* as an owner; 0 between cells */
    uint32_t effects;    /* of that cell, from before a guest began or ended */
    bool may_be_flagged; /* something untraceable was started, and not yet seen to have ended */
    double background_wait;
    double background_due; /* 0 while there is none */
};

struct background {
    struct recorder *recorder;
    char cell_id[SHORT_ID_SIZE]; /* for a job's */
    struct capture capture;
};

static void lock(struct event_thread *thread)
{
    pthread_mutex_lock(&thread->turnstile);
    pthread_mutex_lock(&thread->lock);
    pthread_mutex_unlock(&thread->turnstile);
}

static void unlock(struct event_thread *thread)
{
    pthread_mutex_unlock(&thread->lock);
}

static bool changes_workspace(const struct event_thread *thread, const struct event *event)
{
    const char *root = thread->workspace->root;
    return event->kind >= TRACE_WILL_APPEND && event->kind != TRACE_BLIND &&
           (fs_path_within(root, event->path) || fs_path_within(root, event->second));
}

/* Such as .Rprofile: no cell's input, but `reproduce` needs it. */
static bool reads_profile(const struct event_thread *thread, const struct event *event)
{
    return event->kind == TRACE_READ && !thread->in_cell &&
           fs_path_within(thread->workspace->root, event->path);
}

static void credit(struct event_thread *thread, const struct event *event, uint64_t position)
{
    struct runner_state *runner = &thread->runners[event->runner];
    if (event->owner != 0 && event->owner != thread->cell)
        jobs_add(thread->jobs, event->owner, event);
    else if (position < runner->starting_from || changes_workspace(thread, event) ||
             reads_profile(thread, event))
        activity_add(thread->activity, event);
    else if (event->kind == TRACE_BLIND && !runner->always_traceable)
        runner->untraceable = true;
}

static void on_event(void *context, const struct event *event, uint64_t position)
{
    struct event_thread *thread = context;
    thread->may_be_flagged |= event->kind == TRACE_BLIND;
    if (trace_is_held(event->kind)) {
        const char *inside = fs_path_within(thread->workspace->root, event->path);
        waiting_begin(&thread->waiting, inside ? inside : event->path, position);
    }
    jobs_make_way(thread->jobs, event->owner, event);
    guests_weigh(&thread->guests, thread->in_cell ? thread->activity : NULL, thread->cell, event);
    struct guest *guest = guests_find(&thread->guests, event->owner);
    if (guest != NULL)
        activity_add(guest->activity, event);
    /* A mapping outlasts its cell, and only this activity does too. */
    if (guest != NULL && event->kind == TRACE_MAPPED)
        activity_add(thread->activity, event);
    if (guest == NULL)
        credit(thread, event, position);
    waiting_end(&thread->waiting);
}

/* Everything that was begun before the call is then in the activity. */
static void catch_up(struct event_thread *thread)
{
    struct trace_reader *reader = thread->reader;
    if (reader == NULL)
        return;
    uint64_t end = trace_reader_area(reader)->head;
    while (trace_reader_read(reader, end, on_event, thread) == TRACE_READER_STALLED)
        usleep((useconds_t)(STALL_SECONDS * 1e6));
    trace_reader_area(reader)->epoch++;
}

static void record_background(void *context)
{
    struct background *background = context;
    if (background->cell_id[0] != '\0')
        recorder_job(background->recorder, background->cell_id, &background->capture);
    else
        recorder_background(background->recorder, "files", NULL, &background->capture);
    capture_free(&background->capture);
    free(background);
}

static void deliver_job(void *context, struct job_stretch *stretch)
{
    struct event_thread *thread = context;
    if (stretch->has_work)
        upkeep_wake(thread->upkeep, UPKEEP_AFTER_BACKGROUND_SECONDS);
    if (!capture_has_news(&stretch->capture))
        return;
    struct background *background = xmalloc(sizeof *background);
    *background = (struct background){.recorder = thread->recorder, .capture = stretch->capture};
    memcpy(background->cell_id, stretch->cell_id, sizeof background->cell_id);
    stretch->capture = (struct capture){0};
    loop_post(thread->loop, record_background, background);
}

/* Whoever reads what a job wrote is recorded after it. */
static void finish_jobs(struct event_thread *thread)
{
    catch_up(thread);
    if (thread->jobs != NULL)
        jobs_finish(thread->jobs);
}

static void finish_background(struct event_thread *thread)
{
    struct background *background = xcalloc(1, sizeof *background);
    struct buf unheard = {0};
    background->recorder = thread->recorder;
    background->capture.evidence = EVIDENCE_COMPLETE;
    catch_up(thread);
    if (activity_finish(thread->activity, &background->capture, &unheard).has_work)
        upkeep_wake(thread->upkeep, UPKEEP_AFTER_BACKGROUND_SECONDS);
    buf_free(&unheard);
    thread->background_due = 0;
    if (background->capture.input_count + background->capture.change_count > 0) {
        loop_post(thread->loop, record_background, background);
    } else {
        capture_free(&background->capture);
        free(background);
    }
}

/* Returns how long until it wants to be asked again, or -1. */
static double tend_background(struct event_thread *thread)
{
    if (thread->in_cell || !activity_has_news(thread->activity))
        return -1;
    double now = clock_monotonic();
    if (thread->background_due == 0)
        thread->background_due = now + thread->background_wait;
    if (now < thread->background_due)
        return thread->background_due - now;
    finish_background(thread);
    if (thread->background_wait < LONGEST_BACKGROUND_SECONDS)
        thread->background_wait *= 2;
    return -1;
}

/* Reads what there is, and returns how long to sleep. */
static double tend(struct event_thread *thread, struct trace_reader *reader)
{
    struct trace_area *area = trace_reader_area(reader);
    enum trace_reader_progress progress = trace_reader_read(reader, area->head, on_event, thread);
    double wait = tend_background(thread);
    double wait_for_jobs = jobs_tend(thread->jobs);
    if (wait < 0 || (wait_for_jobs >= 0 && wait_for_jobs < wait))
        wait = wait_for_jobs;
    if (activity_work_ahead(thread->activity))
        return 0;
    if (progress != TRACE_READER_IDLE)
        return progress == TRACE_READER_STALLED ? STALL_SECONDS : NAP_SECONDS;
    area->wake_wanted = 1;
    return trace_reader_is_empty(reader) ? wait : 0;
}

static void *watch(void *context)
{
    struct event_thread *thread = context;
    struct trace_area *area = trace_reader_area(thread->reader);
    /* An earlier kernel may have been killed with work left. */
    if (version_on_disk(thread->workspace->ledger, STORE_FOLDER).mode != 0 ||
        inbox_has_reports(thread->workspace->root))
        upkeep_wake(thread->upkeep, UPKEEP_AFTER_BACKGROUND_SECONDS);
    while (!thread->stopping) {
        uint32_t doorbell = area->doorbell;
        lock(thread);
        double sleep = tend(thread, thread->reader);
        unlock(thread);
        platform_wait(&area->doorbell, doorbell, sleep);
    }
    thread->stopped = true;
    return NULL;
}

struct event_thread *event_thread_new(struct loop *loop, const struct workspace *workspace,
                                      const struct settings *settings, struct recorder *recorder)
{
    struct event_thread *thread = xmalloc(sizeof *thread);
    *thread = (struct event_thread){.loop = loop,
                                    .workspace = workspace,
                                    .settings = settings,
                                    .recorder = recorder,
                                    .upkeep = upkeep_new(workspace, settings),
                                    .waiting = {.loop = loop},
                                    .background_wait = SHORTEST_BACKGROUND_SECONDS};
    thread->activity = activity_new(workspace, settings, thread->upkeep, &thread->connections);
    store_watch(activity_store(thread->activity), waiting_goes_on, &thread->waiting);
    pthread_mutex_init(&thread->turnstile, NULL);
    pthread_mutex_init(&thread->lock, NULL);
    for (size_t i = 0; i < TRACE_RUNNERS; i++)
        thread->runners[i].starting_from = NOT_STARTING;
    return thread;
}

void event_thread_destroy(struct event_thread *thread)
{
    thread->waiting.notice = NULL;
    if (thread->reader != NULL) {
        /* The doorbell is anyone's to write, so one ring is not sure to be heard. */
        for (thread->stopping = true; !thread->stopped; usleep(100))
            trace_reader_ring(thread->reader);
        pthread_join(thread->thread, NULL);
        finish_jobs(thread);
        if (!thread->in_cell)
            finish_background(thread);
        jobs_destroy(thread->jobs);
        trace_reader_destroy(thread->reader);
        loop_run_posted(thread->loop);
    }
    guests_free(&thread->guests);
    activity_destroy(thread->activity);
    connections_free(&thread->connections);
    upkeep_destroy(thread->upkeep);
    pthread_mutex_destroy(&thread->turnstile);
    pthread_mutex_destroy(&thread->lock);
    free(thread->library);
    free(thread->address);
    free(thread);
}

static bool start(struct event_thread *thread)
{
    replace_string(&thread->address, preload_address(thread->settings->sandbox != SANDBOX_OFF));
    thread->reader = trace_reader_new(thread->loop, thread->address);
    if (thread->reader == NULL)
        return false;
    struct trace_area *area = trace_reader_area(thread->reader);
    activity_share(thread->activity, area);
    /* A sandbox hides the inbox, and a job would be a way out of it. */
    if (thread->settings->sandbox == SANDBOX_OFF)
        trace_reader_allow_jobs(thread->reader, thread->settings);
    thread->jobs = jobs_new(&(struct jobs_config){
        thread->workspace, thread->settings, thread->upkeep, &thread->connections, area,
        SHORTEST_BACKGROUND_SECONDS, deliver_job, thread});
    thread->thread = thread_start(watch, thread);
    return true;
}

bool event_thread_attach(struct event_thread *thread, enum language language, bool is_traceable,
                         struct launch *launch)
{
    if (thread->reader != NULL)
        trace_reader_area(thread->reader)->runners[language].loaded = 0;
    replace_string(&thread->library, preload_library());
    if (thread->library == NULL || (thread->reader == NULL && !start(thread)))
        return false;
    struct trace_area *area = trace_reader_area(thread->reader);
    struct runner_state *runner = &thread->runners[language];
    trace_reader_publish(thread->reader, thread->workspace->root, thread->library);
    area->runners[language].quiet = 0;
    area->runners[language].cell = 0;
    if (runner->starting_from == NOT_STARTING) {
        runner->last_effects = atomic_exchange(&area->runners[language].effects, 0);
        runner->starting_from = area->head;
    }
    runner->always_traceable = is_traceable;
    runner->untraceable = false;
    preload_amend(launch, thread->library, thread->address, language);
    return true;
}

struct trace_area *event_thread_area(const struct event_thread *thread)
{
    return trace_reader_area(thread->reader);
}

bool event_thread_sees(const struct event_thread *thread, enum language language)
{
    const struct trace_area *area = thread->reader ? trace_reader_area(thread->reader) : NULL;
    return area != NULL && area->runners[language].loaded && !area->closed;
}

void event_thread_on_wait(struct event_thread *thread, waiting_notice_fn *notice, void *context)
{
    thread->waiting.notice = notice;
    thread->waiting.context = context;
}

void event_thread_interrupt(struct event_thread *thread)
{
    if (thread->reader != NULL)
        waiting_interrupt(&thread->waiting, trace_reader_area(thread->reader));
}

void event_thread_wake_upkeep(struct event_thread *thread)
{
    upkeep_wake(thread->upkeep, UPKEEP_AFTER_CELL_SECONDS);
}

/* Takes the lock if there is nothing to read and nothing to look at. */
static bool lock_if_quiet(struct event_thread *thread)
{
    if (pthread_mutex_trylock(&thread->lock) != 0)
        return false;
    struct trace_reader *reader = thread->reader;
    if ((reader == NULL || trace_reader_is_empty(reader)) && !activity_has_news(thread->activity) &&
        !activity_has_mappings(thread->activity) && !thread->may_be_flagged &&
        (thread->jobs == NULL || !jobs_have_news(thread->jobs))) {
        if (reader != NULL)
            trace_reader_area(reader)->epoch++;
        return true;
    }
    unlock(thread);
    return false;
}

/* A runner has one set of effects, so those since the last call count for all its cells. */
static void share_effects(struct event_thread *thread, enum language language)
{
    if (thread->reader == NULL)
        return;
    const struct runner_state *runner = &thread->runners[language];
    struct trace_area *area = trace_reader_area(thread->reader);
    uint32_t effects = runner->starting_from != NOT_STARTING
                           ? runner->last_effects
                           : atomic_exchange(&area->runners[language].effects, 0);
    if (trace_reader_take_loss(thread->reader) || area->closed)
        effects |= TRACE_LOST_EVENT;
    thread->effects |= effects;
    for (size_t i = 0; i < thread->guests.count; i++)
        thread->guests.each[i].effects |= effects;
}

static void note_effects(struct capture *capture, uint32_t effects)
{
    if (capture->evidence == EVIDENCE_NONE)
        return;
    capture->started_process = effects & TRACE_STARTED_PROCESS;
    if (effects & TRACE_LOST_EVENT) {
        capture->evidence = EVIDENCE_PARTIAL;
        replace_string(&capture->evidence_reason, xstrdup("some file events were lost"));
    }
}

static void enter_cell(struct event_thread *thread, const struct record *record)
{
    thread->in_cell = true;
    thread->background_wait = SHORTEST_BACKGROUND_SECONDS;
    thread->runners[record->language].starting_from = NOT_STARTING;
    activity_own(thread->activity, record->cell_id, record->pin);
    thread->cell = owner_of_cell(record->cell_id);
    share_effects(thread, record->language);
    thread->effects = 0;
    if (thread->reader != NULL) {
        struct trace_area *area = trace_reader_area(thread->reader);
        struct trace_runner *runner = &area->runners[record->language];
        runner->cell = runner->latest_cell = thread->cell;
        area->epoch++;
    }
}

static void look_for_flags(struct event_thread *thread, struct activity *activity)
{
    enum trace_blindness flag =
        thread->may_be_flagged ? trace_reader_find_flag(thread->reader) : BLIND_NOT;
    thread->may_be_flagged = flag != BLIND_NOT;
    if (flag != BLIND_NOT)
        activity_stay_blind(activity, flag);
}

bool event_thread_begin_at_once(struct event_thread *thread, const struct record *record)
{
    if (thread->runners[record->language].untraceable || !lock_if_quiet(thread))
        return false;
    enter_cell(thread, record);
    unlock(thread);
    return true;
}

void event_thread_begin(struct event_thread *thread, const struct record *record)
{
    lock(thread);
    finish_jobs(thread);
    finish_background(thread);
    enter_cell(thread, record);
    if (thread->runners[record->language].untraceable)
        activity_go_blind(thread->activity, "the runner itself cannot be traced");
    look_for_flags(thread, thread->activity);
    unlock(thread);
}

void event_thread_begin_guest(struct event_thread *thread, const struct record *record)
{
    struct activity *activity =
        activity_new(thread->workspace, thread->settings, thread->upkeep, &thread->connections);
    store_watch(activity_store(activity), waiting_goes_on, &thread->waiting);
    lock(thread);
    finish_jobs(thread);
    share_effects(thread, record->language);
    if (thread->reader != NULL)
        activity_share(activity, trace_reader_area(thread->reader));
    guests_add(&thread->guests, record, activity, thread->activity);
    look_for_flags(thread, activity);
    unlock(thread);
}

static void leave_cell(struct event_thread *thread, struct record *record)
{
    thread->in_cell = false;
    thread->cell = 0;
    if (thread->reader != NULL)
        trace_reader_area(thread->reader)->runners[record->language].cell = 0;
    share_effects(thread, record->language);
    note_effects(&record->capture, thread->effects);
}

bool event_thread_end_at_once(struct event_thread *thread, struct record *record)
{
    if (upkeep_has_losses(thread->upkeep) || !lock_if_quiet(thread))
        return false;
    leave_cell(thread, record);
    activity_own(thread->activity, "", false);
    unlock(thread);
    return true;
}

struct leftovers event_thread_end(struct event_thread *thread, struct record *record, pid_t runner,
                                  const struct strv *reported, bool is_local, struct buf *warning)
{
    lock(thread);
    finish_jobs(thread);
    struct guest *guest = guests_find(&thread->guests, owner_of_cell(record->cell_id));
    struct activity *activity = guest ? guest->activity : thread->activity;
    for (size_t i = 0; i < reported->count; i++)
        activity_add_reported(activity, reported->items[i], is_local);
    if (guest != NULL) {
        share_effects(thread, record->language);
        note_effects(&record->capture, guest->effects);
    } else {
        leave_cell(thread, record);
    }
    activity_look_through(activity, runner);
    struct leftovers leftovers = activity_finish(activity, &record->capture, warning);
    if (guest != NULL)
        guests_remove(&thread->guests, guest);
    unlock(thread);
    return leftovers;
}
