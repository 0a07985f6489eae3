/*
 * The loop's side of observing. A cell that touched nothing is begun and ended on the spot. All
 * else goes to one worker, in order, so a cell's end comes after its figures and receipts.
 */
#include "capture/observer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/worker.h"
#include "capture/announce.h"
#include "capture/event_thread.h"
#include "capture/figure.h"
#include "capture/receipts.h"
#include "capture/reported.h"
#include "store/files.h"
#include "versions/journal.h"
#include "versions/lease.h"

#define LEASE_RETRY_SECONDS 0.02
#define LEASE_PATIENCE_SECONDS 30.0

/* Images beyond these are shown but not stored, so that an animation cannot outrun the disk. */
enum { MOST_FIGURES = 10000, MOST_FIGURE_BYTES_WAITING = 256 << 20 };

struct tracing {
    bool is_local;
    bool wanted;
    int failure; /* errno, when the tracer could not even be offered to the runner */
    bool warned;
};

/* A cell, from its begin until its end is known. */
struct watch {
    struct record *record;
    bool is_guest; /* see guests.h */
    bool traced;
    bool has_extras; /* figures or receipts */
    size_t figure_count;
    struct watch *next;

    /* The worker's. */
    struct strv figures;
    struct receipts receipts;
};

struct observer {
    struct loop *loop;
    const struct workspace *workspace;
    const struct settings *settings;
    char *folder; /* where runners start */
    struct event_thread *events;
    struct worker *worker;
    struct tracing tracing[LANGUAGE_COUNT];
    bool closing;

    struct lease lease;
    size_t lease_holders;
    struct timer lease_timer;
    double lease_deadline;
    observer_done_fn *leased;
    void *lease_context;

    struct watch *watches;
    size_t figure_bytes_waiting;
    struct strv journals; /* the cells whose journals can go at the release */
    bool has_work;        /* for the upkeep, likewise */
    struct store *store;  /* the worker's */
};

struct task {
    struct observer *observer;
    observer_done_fn *done;
    observer_end_fn *ended;
    void *context;
    struct watch *watch;
    struct blob *content;
    char *path;
    char *source;
    char *environment;
    pid_t runner;
    bool is_local; /* the runner that reported these */
    struct strv reported;
    char *problem;
    struct buf warning;
    struct leftovers leftovers;
};

struct observer *observer_new(struct loop *loop, const struct workspace *workspace,
                              const struct settings *settings, struct recorder *recorder)
{
    struct observer *observer = xmalloc(sizeof *observer);
    char *folder = getcwd(NULL, 0);
    *observer = (struct observer){.loop = loop,
                                  .workspace = workspace,
                                  .settings = settings,
                                  .folder = folder ? folder : xstrdup(workspace->root),
                                  .events = event_thread_new(loop, workspace, settings, recorder),
                                  .worker = worker_new(loop),
                                  .store = store_new(workspace, settings),
                                  .lease = {.fd = -1}};
    return observer;
}

static struct watch *find_watch(const struct observer *observer, const struct record *record)
{
    struct watch *watch = observer->watches;
    while (watch != NULL && watch->record != record)
        watch = watch->next;
    return watch;
}

static void drop_watch(struct observer *observer, struct watch *watch)
{
    struct watch **link = &observer->watches;
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    record_unref(watch->record);
    strv_free(&watch->figures);
    receipts_clear(&watch->receipts);
    free(watch);
}

void observer_destroy(struct observer *observer)
{
    observer->closing = true;
    loop_timer_stop(observer->loop, &observer->lease_timer);
    worker_destroy(observer->worker);
    if (observer->has_work)
        event_thread_wake_upkeep(observer->events);
    event_thread_destroy(observer->events);
    store_destroy(observer->store);
    lease_close(&observer->lease);
    while (observer->watches != NULL)
        drop_watch(observer, observer->watches);
    strv_free(&observer->journals);
    free(observer->folder);
    free(observer);
}

void observer_attach(struct observer *observer, enum language language, bool is_traceable,
                     struct launch *launch)
{
    struct tracing *tracing = &observer->tracing[language];
    *tracing = (struct tracing){.is_local = true, .wanted = observer->settings->trace};
    if (tracing->wanted && !event_thread_attach(observer->events, language, is_traceable, launch))
        tracing->failure = errno;
}

struct trace_area *observer_attach_far(struct observer *observer, enum language language,
                                       bool is_traceable)
{
    struct launch unused;
    launch_init(&unused);
    observer_attach(observer, language, is_traceable, &unused);
    launch_free(&unused);
    const struct tracing *tracing = &observer->tracing[language];
    return tracing->wanted && tracing->failure == 0 ? event_thread_area(observer->events) : NULL;
}

void observer_on_wait(struct observer *observer, observer_done_fn *notice, void *context)
{
    event_thread_on_wait(observer->events, notice, context);
}

void observer_interrupt(struct observer *observer)
{
    event_thread_interrupt(observer->events);
}

static struct task *task_new(struct observer *observer, observer_done_fn *done, void *context)
{
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){.observer = observer, .done = done, .context = context};
    return task;
}

static void task_free(struct task *task)
{
    blob_unref(task->content);
    free(task->path);
    free(task->source);
    free(task->environment);
    strv_free(&task->reported);
    free(task->problem);
    buf_free(&task->warning);
    free(task);
}

static void task_done(void *context)
{
    struct task *task = context;
    if (task->done != NULL && !task->observer->closing)
        task->done(task->context, task->problem);
    task_free(task);
}

static void try_lease(void *context)
{
    struct observer *observer = context;
    enum lease_kind kind = observer->settings->exclusive ? LEASE_EXCLUSIVE_CELL : LEASE_CELL;
    enum lease_answer answer = lease_try(&observer->lease, observer->workspace, kind);
    const char *problem = NULL;
    if (answer == LEASE_CELL_RUNS) {
        problem = "Another kernel is running a cell in this workspace, and one of the two is set "
                  "to be exclusive. Run this again when that cell has ended.";
    } else if (answer == LEASE_COMMAND_RUNS) {
        if (observer->lease_deadline == 0)
            observer->lease_deadline = clock_monotonic() + LEASE_PATIENCE_SECONDS;
        if (clock_monotonic() < observer->lease_deadline) {
            loop_timer_start(observer->loop, &observer->lease_timer, LEASE_RETRY_SECONDS, try_lease,
                             observer);
            return;
        }
        problem = "cellgate restore or gc is still at work in this workspace. Run this again when "
                  "it has ended.";
    }
    observer->leased(observer->lease_context, problem);
}

void observer_lease(struct observer *observer, observer_done_fn *done, void *context)
{
    if (observer->lease_holders++ > 0) {
        done(context, NULL);
        return;
    }
    observer->leased = done;
    observer->lease_context = context;
    observer->lease_deadline = 0;
    try_lease(observer);
}

static void remove_journal(void *context)
{
    const struct task *task = context;
    journal_remove(task->observer->workspace, task->path);
}

void observer_release(struct observer *observer)
{
    if (--observer->lease_holders == 0) {
        loop_timer_stop(observer->loop, &observer->lease_timer);
        lease_release(&observer->lease);
    }
    if (observer->has_work)
        event_thread_wake_upkeep(observer->events);
    observer->has_work = false;
    /* Another cell's ending may be on its way to the ledger, and its journal must last till then.
     */
    for (size_t i = 0; observer->lease_holders == 0 && i < observer->journals.count; i++) {
        struct task *task = task_new(observer, NULL, NULL);
        task->path = xstrdup(observer->journals.items[i]);
        worker_submit(observer->worker, remove_journal, task_done, task);
    }
    if (observer->lease_holders == 0)
        strv_free(&observer->journals);
}

static void begin_slowly(void *context)
{
    const struct task *task = context;
    if (task->watch->is_guest)
        event_thread_begin_guest(task->observer->events, task->watch->record);
    else
        event_thread_begin(task->observer->events, task->watch->record);
}

void observer_begin(struct observer *observer, struct record *record, observer_done_fn *done,
                    void *context)
{
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){
        .record = record_ref(record),
        .traced = event_thread_sees(observer->events, record->language),
        .next = observer->watches,
        .receipts = {.workspace = observer->workspace, .settings = observer->settings}};
    for (const struct watch *other = watch->next; other != NULL; other = other->next)
        watch->is_guest |= !other->is_guest;
    observer->watches = watch;
    if (!watch->is_guest && event_thread_begin_at_once(observer->events, record)) {
        done(context, NULL);
        return;
    }
    struct task *task = task_new(observer, done, context);
    task->watch = watch;
    worker_submit(observer->worker, begin_slowly, task_done, task);
}

static void store_image(void *context)
{
    const struct task *task = context;
    char *path = figure_store(task->observer->store, task->content);
    if (path != NULL)
        strv_push(&task->watch->figures, path);
}

static void image_stored(void *context)
{
    struct task *task = context;
    task->observer->figure_bytes_waiting -= task->content->size;
    task_free(task);
}

void observer_figure(struct observer *observer, const struct record *record, struct blob *content)
{
    struct watch *watch = find_watch(observer, record);
    if (watch == NULL || !observer->settings->record_outputs ||
        watch->figure_count >= MOST_FIGURES ||
        observer->figure_bytes_waiting > MOST_FIGURE_BYTES_WAITING)
        return;
    watch->has_extras = true;
    watch->figure_count++;
    observer->figure_bytes_waiting += content->size;
    struct task *task = task_new(observer, NULL, NULL);
    task->watch = watch;
    task->content = blob_ref(content);
    worker_submit(observer->worker, store_image, image_stored, task);
}

static void declare(void *context)
{
    struct task *task = context;
    task->problem = receipts_declare(&task->watch->receipts, task->path, task->source);
}

void observer_declare(struct observer *observer, const struct record *record, const char *path,
                      const char *source, observer_done_fn *done, void *context)
{
    if (!observer->tracing[record->language].is_local) {
        done(context, "a remote runner's files are out of the kernel's sight");
        return;
    }
    struct task *task = task_new(observer, done, context);
    task->watch = find_watch(observer, record);
    task->watch->has_extras = true;
    task->path = xstrdup(path);
    task->source = xstrdup(source);
    worker_submit(observer->worker, declare, task_done, task);
}

static void end_slowly(void *context)
{
    struct task *task = context;
    struct watch *watch = task->watch;
    struct capture *capture = &watch->record->capture;
    strv_extend(&capture->figures, &watch->figures);
    task->leftovers = event_thread_end(task->observer->events, watch->record, task->runner,
                                       &task->reported, task->is_local, &task->warning);
    if (task->problem == NULL)
        task->problem = receipts_publish(&watch->receipts, capture);
}

static void ended(void *context)
{
    struct task *task = context;
    struct observer *observer = task->observer;
    observer->has_work |= task->leftovers.has_work;
    if (task->leftovers.has_journal)
        strv_add(&observer->journals, task->watch->record->cell_id);
    if (observer->settings->announce_files)
        task->content = announce_files(task->watch->record, task->environment);
    drop_watch(observer, task->watch);
    if (!observer->closing)
        task->ended(task->context,
                    &(struct observer_result){task->problem, task->warning.data, task->content});
    task_free(task);
}

/* Said once for each generation, and in every cell's record. */
static void note_missing_tracer(struct task *task, struct tracing *tracing)
{
    task->watch->record->capture.evidence_reason = xstrdup("the tracer did not load");
    if (tracing->warned)
        return;
    tracing->warned = true;
    buf_printf(&task->warning,
               "warning: the file tracer did not load (%s), so what cells read and write "
               "is not recorded and cannot be undone. See `cellgate doctor`, or set trace=false.\n",
               tracing->failure ? strerror(tracing->failure) : "the runner did not take it");
}

static void weigh_evidence(struct task *task, const json_t *reported, bool had_runner)
{
    struct observer *observer = task->observer;
    struct capture *capture = &task->watch->record->capture;
    struct tracing *tracing = &observer->tracing[task->watch->record->language];
    bool has_report = reported != NULL && !json_is_null(reported);
    if (has_report &&
        !reported_parse(reported, observer->workspace, observer->folder, &task->reported)) {
        task->problem = xstrdup("The runner's files_read is invalid: it must list at most 256 "
                                "non-empty paths of at most 1,024 characters.");
        has_report = false;
    }
    if (task->watch->traced) {
        capture->evidence = EVIDENCE_COMPLETE;
    } else if (has_report) {
        capture->evidence = EVIDENCE_PARTIAL;
        capture->evidence_reason = xstrdup("only the reads that the runner reported are known");
    } else if (tracing->wanted && had_runner) {
        note_missing_tracer(task, tracing);
    }
}

void observer_end(struct observer *observer, const struct record *record, const json_t *reported,
                  const struct generation *generation, observer_end_fn *done, void *context)
{
    struct task *task = task_new(observer, NULL, context);
    task->ended = done;
    task->watch = find_watch(observer, record);
    weigh_evidence(task, reported, generation != NULL);
    if (!task->watch->is_guest && !task->watch->has_extras && task->reported.count == 0 &&
        event_thread_end_at_once(observer->events, task->watch->record)) {
        ended(task);
        return;
    }
    if (generation != NULL && observer->settings->announce_files)
        task->environment = xstrdup(generation->environment);
    task->is_local = observer->tracing[task->watch->record->language].is_local;
    task->runner = generation ? generation->pid : 0;
    worker_submit(observer->worker, end_slowly, ended, task);
}

void observer_note_growth(struct observer *observer)
{
    event_thread_wake_upkeep(observer->events);
}
