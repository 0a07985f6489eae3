/*
 * Entries wait in one queue and are committed in its order.
 *
 * A small batch is tried on the loop, where a WAL commit costs less than a hop to a thread and
 * back. Whatever could wait (a lock, a sync, opening, bulk) goes to the worker. The writer, `batch`
 * and `written` are the worker's while it has a task, and the loop's otherwise.
 *
 * A batch that fails goes back to the head of the queue, its callers are told why, and it is tried
 * again with the next cell and on a timer. Meanwhile output is the first thing to be dropped, then
 * whole cells, and each leaves a mark.
 */
#include "ledger/write/recorder.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "ledger/connection.h"
#include "ledger/read/history.h"
#include "ledger/write/checkpointer.h"
#include "ledger/write/output_quota.h"
#include "ledger/write/writer.h"

#define OUTPUT_DELAY 0.25
/* Soon, so that a cell whose kernel is killed is known to have started. */
#define PROGRESS_DELAY 0.002
#define FIRST_RETRY 0.25
#define LAST_RETRY 4.0
/* Once a lock has been waited out, each further cell is not held up as long again. */
#define FAILING_PATIENCE 0.1
/* Clients kill a kernel that takes a few seconds to shut down. */
#define CLOSING_PATIENCE 1.0

enum {
    INLINE_WEIGHT = 64 << 10,
    EAGER_WEIGHT = 1 << 20,
    CONGESTED_WEIGHT = 8 << 20,
    BACKLOG_OUTPUT_LIMIT = 16 << 20,
    BACKLOG_LIMIT = 32 << 20
};

/* A cell between its two commits. */
struct open_cell {
    struct output_quota output; /* its `record` is the cell as it was allocated, and is owned */
    struct record *progress;    /* what is newer than that and not yet queued, or NULL */
    struct entries early;       /* of its jobs, which must follow its ending */
    bool has_started;
    struct open_cell *next; /* allocated before it */
};

struct recorder {
    struct loop *loop;
    struct worker *worker;
    struct checkpointer *checkpointer;
    struct writer writer;

    struct entries queue;
    struct timer timer;
    double retry_delay;
    char *notice; /* of a removed ledger, for the next caller */

    struct entries batch;
    struct entries written;
    size_t batch_weight;
    double patience;

    struct open_cell *open;
    struct output_quota background;

    unsigned reopenings;

    bool is_shut_out; /* a fault has closed the ledger, or kept it closed */
    bool keeps_outputs;
    bool writing;
    bool urgent; /* the queue is to be written as soon as the worker is free */
    bool failing;
    bool marked_activity; /* a gap for dropped background activity is queued */
    bool closing;
};

static void flush(struct recorder *recorder);

static void timer_fired(void *recorder)
{
    flush(recorder);
}

static void flush_within(struct recorder *recorder, double seconds)
{
    if (recorder->closing)
        return;
    if (!recorder->timer.armed ||
        (!recorder->failing && recorder->timer.due > clock_monotonic() + seconds))
        loop_timer_start(recorder->loop, &recorder->timer, seconds, timer_fired, recorder);
}

static size_t backlog(const struct recorder *recorder)
{
    return recorder->queue.weight + recorder->batch_weight;
}

static bool has_room(const struct recorder *recorder, size_t size, size_t limit)
{
    return !recorder->failing || backlog(recorder) + size <= limit;
}

/* Gives `cause` to each entry whose caller waits, and says whether there was one. */
static bool blame(struct entries *entries, const char *cause)
{
    bool any = false;
    for (struct entry *entry = entries->first; entry != NULL; entry = entry->next) {
        if (entry->done == NULL)
            continue;
        any = true;
        replace_string(&entry->cause, xstrdup(cause));
        if (entry->strict)
            record_set_state(entry->record, STATE_RECORD_FAILED);
    }
    return any;
}

/* Moves the callers of entries that stay queued to entries of their own in `answers`. */
static void detach_callers(struct entries *entries, struct entries *answers)
{
    for (struct entry *entry = entries->first; entry != NULL; entry = entry->next) {
        if (entry->done == NULL)
            continue;
        struct entry *answer = entry_new(entry->type, NULL, 0);
        answer->done = entry->done;
        answer->context = entry->context;
        answer->cause = entry->cause;
        entry->done = NULL;
        entry->cause = NULL;
        entries_add(answers, answer);
    }
}

static void note_failure(struct recorder *recorder, struct entries *answers)
{
    char *cause = xasprintf("This cell is not in the ledger yet. %s Its record waits in memory "
                            "until the ledger can be written.",
                            recorder->writer.problem);
    blame(&recorder->batch, cause);
    free(cause);
    detach_callers(&recorder->batch, answers);
    double doubled = recorder->retry_delay * 2;
    recorder->retry_delay = !recorder->failing ? FIRST_RETRY : fmin(doubled, LAST_RETRY);
    recorder->failing = true;
    loop_timer_stop(recorder->loop, &recorder->timer);
    flush_within(recorder, recorder->retry_delay);
}

/* A caller may come straight back with more, so all is in order before the first is called. */
static void settle(void *context)
{
    struct recorder *recorder = context;
    const struct writer *writer = &recorder->writer;
    struct entries answers = {0};
    entries_join(&answers, &recorder->written);
    recorder->writing = false;
    recorder->batch_weight = 0;
    if (writer->ledger != NULL && writer->ledger->uses_wal && !recorder->closing)
        checkpointer_note_commit(recorder->checkpointer, writer->ledger->wal_frames);
    recorder->reopenings += recorder->is_shut_out && writer->ledger != NULL;
    recorder->is_shut_out = writer->ledger == NULL;

    if (writer->fault == FAULT_REMOVED) {
        replace_string(&recorder->notice, xstrdup(writer->problem));
        recorder->urgent = true;
    } else if (writer->fault != FAULT_NONE) {
        note_failure(recorder, &answers);
    } else {
        recorder->failing = false;
        recorder->marked_activity = false;
    }
    entries_join(&recorder->batch, &recorder->queue);
    entries_join(&recorder->queue, &recorder->batch);
    if (recorder->failing) {
        output_quota_shed(&recorder->queue, BACKLOG_OUTPUT_LIMIT);
        entries_shed_cells(&recorder->queue, BACKLOG_LIMIT);
    }

    for (struct entry *entry; (entry = entries_take_first(&answers)) != NULL; entry_free(entry))
        if (entry->done != NULL)
            entry->done(entry->context, entry->cause);
    if (recorder->urgent)
        flush(recorder);
}

static void write_batch(void *context)
{
    struct recorder *recorder = context;
    writer_write(&recorder->writer, &recorder->batch, &recorder->written, recorder->patience);
}

static void queue_progress(struct recorder *recorder, struct open_cell *cell)
{
    if (cell->progress != NULL)
        entries_add(&recorder->queue, entry_new(ENTRY_PROGRESS, cell->progress, 0));
    record_unref(cell->progress);
    cell->progress = NULL;
}

static void flush(struct recorder *recorder)
{
    recorder->urgent = recorder->writing;
    if (recorder->writing)
        return;
    loop_timer_stop(recorder->loop, &recorder->timer);
    for (struct open_cell *cell = recorder->open; cell != NULL; cell = cell->next)
        queue_progress(recorder, cell);
    if (recorder->notice != NULL && blame(&recorder->queue, recorder->notice))
        replace_string(&recorder->notice, NULL);

    recorder->writing = true;
    recorder->batch_weight = recorder->queue.weight;
    double usual = recorder->closing ? CLOSING_PATIENCE : LEDGER_PATIENCE;
    recorder->patience = recorder->failing ? FAILING_PATIENCE : usual;
    entries_join(&recorder->batch, &recorder->queue);
    if (recorder->batch_weight <= INLINE_WEIGHT && recorder->batch.first != NULL &&
        worker_is_idle(recorder->worker) &&
        writer_try(&recorder->writer, &recorder->batch, &recorder->written))
        settle(recorder);
    else
        worker_submit(recorder->worker, write_batch, settle, recorder);
}

static void flush_in_time(struct recorder *recorder)
{
    if (recorder->queue.weight >= EAGER_WEIGHT && !recorder->failing)
        flush(recorder);
    else if (recorder->queue.first != NULL)
        flush_within(recorder, OUTPUT_DELAY);
}

struct recorder *recorder_new(struct loop *loop, const struct workspace *workspace,
                              const struct settings *settings, const struct session *session)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->loop = loop;
    recorder->worker = worker_new(loop);
    recorder->checkpointer = checkpointer_new(loop, workspace);
    recorder->keeps_outputs = settings->record_outputs;
    writer_init(&recorder->writer, workspace, settings, session);
    flush(recorder);
    return recorder;
}

static void close_output(struct recorder *recorder, struct output_quota *quota)
{
    output_quota_close(quota, &recorder->queue, has_room(recorder, 0, BACKLOG_OUTPUT_LIMIT));
}

/* Where the list has that cell, or ends. */
static struct open_cell **find_open(struct recorder *recorder, const char *cell_id)
{
    struct open_cell **link = &recorder->open;
    while (*link != NULL && !text_is((*link)->output.record->cell_id, cell_id))
        link = &(*link)->next;
    return link;
}

/* `ending` may be NULL. */
static void close_cell(struct recorder *recorder, struct open_cell **link, struct entry *ending)
{
    struct open_cell *cell = *link;
    struct record *allocated = cell->output.record;
    *link = cell->next;
    close_output(recorder, &cell->output);
    close_output(recorder, &recorder->background);
    if (ending != NULL)
        entries_add(&recorder->queue, ending);
    else
        queue_progress(recorder, cell);
    entries_join(&recorder->queue, &cell->early);
    record_unref(cell->progress);
    record_unref(allocated);
    free(cell);
}

/* There is no later, so a lock is waited for once more, and output gives way to the cells. */
static void write_last(struct recorder *recorder)
{
    if (recorder->writer.fault == FAULT_NO_ROOM)
        output_quota_shed(&recorder->queue, 0);
    writer_write(&recorder->writer, &recorder->queue, &recorder->written, CLOSING_PATIENCE);
    entries_free(&recorder->written);
}

void recorder_destroy(struct recorder *recorder)
{
    recorder->closing = true;
    while (recorder->open != NULL)
        close_cell(recorder, &recorder->open, NULL);
    close_output(recorder, &recorder->background);
    if (recorder->queue.first != NULL)
        flush(recorder);
    worker_destroy(recorder->worker);
    checkpointer_destroy(recorder->checkpointer);
    loop_timer_stop(recorder->loop, &recorder->timer);
    if (recorder->queue.first != NULL)
        write_last(recorder);
    if (recorder->queue.first == NULL)
        writer_end_session(&recorder->writer, CLOSING_PATIENCE);
    else
        log_error("the end of this session is not on record. %s", recorder->writer.problem);
    entries_free(&recorder->queue);
    writer_free(&recorder->writer);
    free(recorder->notice);
    free(recorder);
}

void recorder_allocate(struct recorder *recorder, const struct record *record,
                       recorder_done_fn *done, void *context)
{
    close_output(recorder, &recorder->background);
    struct open_cell *cell = xmalloc(sizeof *cell);
    *cell = (struct open_cell){
        .output = {.record = record_snapshot(record, true), .position = record->index},
        .next = recorder->open};
    recorder->open = cell;
    recorder->background.position = record->index;
    struct entry *entry = entry_new(ENTRY_ALLOCATION, cell->output.record, 0);
    entry->done = done;
    entry->context = context;
    entries_add(&recorder->queue, entry);
    flush(recorder);
}

void recorder_progress(struct recorder *recorder, const struct record *record)
{
    struct open_cell *cell = *find_open(recorder, record->cell_id);
    if (cell == NULL)
        return;
    record_unref(cell->progress);
    cell->progress = record_snapshot(record, false);
    cell->has_started = record->executed;
    flush_within(recorder, PROGRESS_DELAY);
}

void recorder_finish(struct recorder *recorder, struct record *record, bool strict,
                     recorder_done_fn *done, void *context)
{
    struct entry *entry = entry_new(ENTRY_ENDING, record, 0);
    entry->strict = strict;
    entry->done = done;
    entry->context = context;
    close_cell(recorder, find_open(recorder, record->cell_id), entry);
    flush(recorder);
}

/* Leaves one gap for all that a full backlog turns away between cells. */
static bool admits_activity(struct recorder *recorder)
{
    if (has_room(recorder, 0, BACKLOG_LIMIT))
        return true;
    if (!recorder->marked_activity)
        entries_add(&recorder->queue, entry_new(ENTRY_GAP, NULL, 0));
    recorder->marked_activity = true;
    return false;
}

/* NULL for output that is not kept. A finished cell is immutable, so its late output is not its. */
static struct output_quota *output_quota_for(struct recorder *recorder, const struct record *record)
{
    if (!recorder->keeps_outputs || (record != NULL && record->is_command))
        return NULL;
    struct open_cell *cell = record ? *find_open(recorder, record->cell_id) : NULL;
    if (cell != NULL)
        return &cell->output;
    return admits_activity(recorder) ? &recorder->background : NULL;
}

void recorder_stream(struct recorder *recorder, const struct record *record, bool is_stderr,
                     const char *text, size_t size)
{
    struct output_quota *quota = output_quota_for(recorder, record);
    if (quota == NULL || size == 0)
        return;
    output_quota_add_text(quota, &recorder->queue, has_room(recorder, size, BACKLOG_OUTPUT_LIMIT),
                          is_stderr, text, size);
    flush_in_time(recorder);
}

void recorder_output(struct recorder *recorder, const struct record *record, const char *msg_type,
                     struct blob *content)
{
    struct output_quota *quota = output_quota_for(recorder, record);
    int kind = text_choice(msg_type, output_kind_names, OUTPUT_KIND_COUNT);
    if (quota == NULL || kind <= OUTPUT_GAP)
        return;
    output_quota_add_content(quota, &recorder->queue,
                             has_room(recorder, content->size, BACKLOG_OUTPUT_LIMIT), kind,
                             content);
    flush_in_time(recorder);
}

bool recorder_keeps_outputs(const struct recorder *recorder)
{
    return recorder->keeps_outputs;
}

unsigned recorder_reopenings(const struct recorder *recorder)
{
    return recorder->reopenings;
}

bool recorder_is_congested(const struct recorder *recorder)
{
    return !recorder->failing && backlog(recorder) > CONGESTED_WEIGHT;
}

/* Takes the entry. */
static void add_activity(struct recorder *recorder, struct entry *entry)
{
    if (admits_activity(recorder))
        entries_add(&recorder->queue, entry);
    else
        entry_free(entry);
    flush_in_time(recorder);
}

void recorder_generation(struct recorder *recorder, const struct generation *generation)
{
    struct entry *entry = entry_new(ENTRY_GENERATION, NULL, recorder->background.position);
    entry->generation = generation_copy(generation);
    add_activity(recorder, entry);
}

void recorder_background(struct recorder *recorder, const char *kind, const char *generation_id,
                         struct capture *capture)
{
    /* What comes to light while a cell is being prepared happened before that cell. */
    const struct open_cell *latest = recorder->open;
    bool is_before = latest != NULL && !latest->has_started &&
                     latest->output.position == recorder->background.position;
    int64_t after = recorder->background.position - is_before;
    struct entry *entry = entry_new(ENTRY_ACTIVITY, NULL, after);
    entry->activity = xstrdup(kind);
    snprintf(entry->generation_id, sizeof entry->generation_id, "%s",
             generation_id ? generation_id : "");
    if (capture != NULL) {
        entry->capture = *capture;
        *capture = (struct capture){0};
    }
    add_activity(recorder, entry);
}

void recorder_job(struct recorder *recorder, const char *cell_id, struct capture *capture)
{
    struct entry *entry = entry_new(ENTRY_JOB, NULL, recorder->background.position);
    entry->activity = xstrdup("files");
    snprintf(entry->cell_id, sizeof entry->cell_id, "%s", cell_id);
    entry->capture = *capture;
    *capture = (struct capture){0};
    struct open_cell *cell = *find_open(recorder, cell_id);
    if (cell != NULL) {
        entries_add(&cell->early, entry);
        return;
    }
    add_activity(recorder, entry);
    /* A %cellgate that is about to start must find it. */
    if (!recorder->failing)
        flush(recorder);
}

struct history_task {
    struct writer *writer;
    json_t *request;
    struct buf answer;
    recorder_history_fn *done;
    void *context;
};

static void read_history(void *context)
{
    struct history_task *task = context;
    struct writer *writer = task->writer;
    if (writer->ledger == NULL) {
        buf_puts(&task->answer, "[]");
        return;
    }
    writer->ledger->patience = LEDGER_PATIENCE;
    history_answer(writer->ledger, writer->session, writer->language, task->request, &task->answer);
    ledger_clear_fault(writer->ledger);
}

static void answer_history(void *context)
{
    struct history_task *task = context;
    task->done(task->context, &task->answer);
    buf_free(&task->answer);
    json_decref(task->request);
    free(task);
}

void recorder_history(struct recorder *recorder, const json_t *request, recorder_history_fn *done,
                      void *context)
{
    struct history_task *task = xmalloc(sizeof *task);
    *task = (struct history_task){&recorder->writer, json_deep_copy(request), {0}, done, context};
    worker_submit(recorder->worker, read_history, answer_history, task);
}

struct reading {
    struct writer *writer;
    recorder_read_fn *read;
    loop_fn *done;
    void *context;
};

static void perform_reading(void *context)
{
    struct reading *reading = context;
    struct writer *writer = reading->writer;
    if (writer->ledger == NULL)
        return;
    reading->read(reading->context, writer->ledger, writer->session, writer->notebook.now);
    ledger_clear_fault(writer->ledger);
}

static void end_reading(void *context)
{
    struct reading *reading = context;
    reading->done(reading->context);
    free(reading);
}

void recorder_read(struct recorder *recorder, recorder_read_fn *read, loop_fn *done, void *context)
{
    struct reading *reading = xmalloc(sizeof *reading);
    *reading = (struct reading){&recorder->writer, read, done, context};
    worker_submit(recorder->worker, perform_reading, end_reading, reading);
}
