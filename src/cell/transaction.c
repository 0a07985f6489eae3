#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cell/cell.h"
#include "cell/source.h"

static void admit(struct cell *cell);
static void allocate(struct cell *cell);
static void preflight_network(struct cell *cell);
static void prepare(struct cell *cell);
static void announce(struct cell *cell);
static void begin_capture(struct cell *cell);
static void screen(struct cell *cell);
static void check_runtime(struct cell *cell);
static void look_for_cancellation(struct cell *cell);
static void run(struct cell *cell);
static void capture(struct cell *cell);
static void go_back_if_never_run(struct cell *cell);
static void record(struct cell *cell);

static void admitted(struct cell *cell, const char *problem);
static void committed(struct cell *cell, const char *problem);
static void capture_begun(struct cell *cell, const char *problem);
static void captured(struct cell *cell, const char *problem);

/* Once a cell has its ending, only the steps marked `always` are still taken. */
static const struct step {
    void (*take)(struct cell *cell);
    /* When the step's port answers: a problem is `failure`, unless there is a function for it. */
    void (*then)(struct cell *cell, const char *problem);
    enum state failure;
    bool always;
} steps[] = {
    {admit, .then = admitted},
    {allocate, .then = committed},
    {preflight_network, .failure = STATE_NETWORK_REFUSED},
    {prepare, .failure = STATE_PREPARE_FAILED},
    {announce, .failure = STATE_PROJECTION_FAILED},
    {begin_capture, .then = capture_begun},
    {screen, .failure = STATE_SAFETY_REFUSED},
    {check_runtime, .failure = STATE_RUNTIME_UNAVAILABLE},
    {look_for_cancellation, .failure = STATE_INTERRUPTED},
    {run, .failure = STATE_WORKER_DIED},
    {capture, .then = captured, .always = true},
    {go_back_if_never_run, .failure = STATE_WORKER_DIED},
    {record, .then = committed, .always = true},
};

static bool has_ended(const struct cell *cell)
{
    return cell->record->state != STATE_RUNNING;
}

static void end(struct cell *cell, enum state state, const char *detail)
{
    record_set_state(cell->record, state);
    replace_string(&cell->detail, detail != NULL && *detail != '\0' ? xstrdup(detail) : NULL);
}

static void mark(struct cell *cell, enum milestone milestone)
{
    /* The wall clock can be set back; milestones only move forward. */
    double *times = cell->record->milestones;
    times[milestone] = clock_wall();
    for (enum milestone earlier = 0; earlier < milestone; earlier++)
        if (times[earlier] > times[milestone])
            times[milestone] = times[earlier];
}

static void ask(struct cell *cell, void (*port)(struct cell *cell))
{
    cell->waiting = true;
    port(cell);
}

static void fail_step(struct cell *cell, const char *problem)
{
    end(cell, steps[cell->step].failure, problem);
}

/* A loop rather than recursion, since most ports answer before they return. */
static void advance(struct cell *cell)
{
    cell->advancing = true;
    while (!cell->waiting && cell->step < COUNT_OF(steps)) {
        size_t step = cell->step;
        if (steps[step].always || !has_ended(cell))
            steps[step].take(cell);
        if (!cell->waiting && cell->step == step)
            cell->step++;
    }
    cell->advancing = false;
    if (!cell->waiting)
        cell->ports->finished(cell);
}

void cell_begin(struct cell *cell)
{
    advance(cell);
}

void cell_resume(struct cell *cell, const char *problem)
{
    const struct step *step = &steps[cell->step];
    if (step->then != NULL)
        step->then(cell, problem);
    else if (problem != NULL)
        fail_step(cell, problem);
    cell->waiting = false;
    cell->step++;
    if (!cell->advancing)
        advance(cell);
}

void cell_cancel(struct cell *cell)
{
    cell->cancelled = true;
}

bool cell_needs_record(const struct cell *cell)
{
    return cell->record->origin == ORIGIN_AGENT ||
           cell->session->settings->on_record_failure == RECORD_FAILURE_REFUSE;
}

/* --- The steps, in order. --- */

static void admit(struct cell *cell)
{
    if (cell->detail == NULL)
        ask(cell, cell->ports->admit);
    else
        cell->step = COUNT_OF(steps);
}

static void admitted(struct cell *cell, const char *problem)
{
    cell->admitted = problem == NULL;
    if (cell->admitted)
        return;
    cell->detail = xstrdup(problem);
    cell->step = COUNT_OF(steps) - 1;
}

static void allocate(struct cell *cell)
{
    struct record *record = cell->record;
    struct cell_session *session = cell->session;
    id_short('c', record->cell_id);
    id_short('a', record->attempt_id);
    memcpy(record->session_id, session->id, sizeof record->session_id);
    record->index = ++session->last_index;
    if (cell->store_history)
        record->execution_count = ++session->execution_count;
    record->title = source_title(cell->source, cell->source_size, record->index);
    mark(cell, MILESTONE_ALLOCATED);
    ask(cell, cell->ports->allocate);
}

/* A person may need this very cell to save their work or free the disk, so theirs goes on. */
static void committed(struct cell *cell, const char *problem)
{
    if (problem == NULL)
        return;
    if (cell_needs_record(cell)) {
        /* After the last commit the record is the ledger's, which has set this state itself. */
        if (cell->record->state != STATE_RECORD_FAILED)
            record_set_state(cell->record, STATE_RECORD_FAILED);
        replace_string(&cell->detail, xstrdup(problem));
    } else if (!cell->warned_of_ledger) {
        cell->warned_of_ledger = true;
        cell->ports->warn(cell, problem);
    }
}

static void refuse_network(struct cell *cell, const char *why)
{
    cell->record->network_refused = true;
    end(cell, STATE_NETWORK_REFUSED, why);
}

static void preflight_network(struct cell *cell)
{
    const struct settings *settings = cell->session->settings;
    enum network_demand demand = cell->record->network_demand;
    if (demand == DEMAND_REQUIRED && settings->network == NETWORK_DENY)
        refuse_network(cell, "The request requires the network, and this kernel has network=deny.");
    else if (demand == DEMAND_BLOCKED &&
             (settings->network == NETWORK_ALLOW || settings->sandbox == SANDBOX_OFF))
        refuse_network(cell, "The request wants the network blocked, which takes a kernel with "
                             "network=deny and a sandbox.");
}

static void prepare(struct cell *cell)
{
    if (!cell->cancelled && !cell->record->is_command)
        ask(cell, cell->ports->prepare);
}

static void announce(struct cell *cell)
{
    if (!cell->hidden && !cell->silent && !cell->started_over)
        ask(cell, cell->ports->announce);
}

static void begin_capture(struct cell *cell)
{
    if (!cell->record->is_command)
        ask(cell, cell->ports->begin_capture);
}

static void capture_begun(struct cell *cell, const char *problem)
{
    cell->capturing = problem == NULL;
    if (problem != NULL)
        end(cell, STATE_CAPTURE_FAILED, problem);
}

static void screen(struct cell *cell)
{
    if (cell->record->origin == ORIGIN_AGENT && !cell->record->is_command && !cell->started_over)
        ask(cell, cell->ports->screen);
}

static void check_runtime(struct cell *cell)
{
    if (cell->runtime.unavailable != NULL)
        fail_step(cell, cell->runtime.unavailable);
    else if (cell->record->network_demand == DEMAND_BLOCKED && !cell->runtime.network_blocked &&
             !cell->cancelled && !cell->record->is_command)
        refuse_network(cell, "The request wants the network blocked, and the runner's self-test "
                             "did not show that it is. Run cellgate doctor.");
}

static void look_for_cancellation(struct cell *cell)
{
    if (cell->cancelled)
        fail_step(cell, NULL);
}

static void run(struct cell *cell)
{
    ask(cell, cell->ports->run);
}

void cell_started(struct cell *cell)
{
    cell->record->executed = true;
    mark(cell, MILESTONE_STARTED);
}

void cell_ran(struct cell *cell, enum state state, bool responded, const char *detail)
{
    if (responded)
        mark(cell, MILESTONE_RESPONSE);
    end(cell, state, detail);
    cell_resume(cell, NULL);
}

bool cell_can_start_over(const struct cell *cell)
{
    return !cell->started_over && !cell->record->executed;
}

void cell_start_over(struct cell *cell)
{
    cell->started_over = true;
    cell_resume(cell, NULL);
}

static void capture(struct cell *cell)
{
    if (cell->capturing)
        ask(cell, cell->ports->end_capture);
}

static void captured(struct cell *cell, const char *problem)
{
    if (!has_ended(cell))
        return;
    if (problem == NULL)
        mark(cell, MILESTONE_CAPTURE);
    else if (cell->record->state == STATE_COMPLETED)
        end(cell, STATE_CAPTURE_FAILED, problem);
    else
        cell->ports->warn(cell, problem); /* the first failure stays the cell's state */
}

static void go_back_if_never_run(struct cell *cell)
{
    cell->capturing = false;
    cell->record->generation_id[0] = '\0';
    while (steps[cell->step].take != prepare)
        cell->step--;
}

static void record(struct cell *cell)
{
    struct record *record = cell->record;
    /* Hiding is for bookkeeping. A cell that did more than that is shown like any other. */
    if (cell->hidden && (cell->host_rebound || capture_touched_files(&record->capture))) {
        record->visibility = VISIBILITY_SCIENTIFIC;
        record->replay_policy = REPLAY_CONDITIONAL;
    }
    mark(cell, MILESTONE_FINISHED);
    ask(cell, cell->ports->record);
}
