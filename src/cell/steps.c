/*
 * What each step of the transaction does. One that needs a port names the function that takes the
 * port's answer, which stands just above it and gives the verdict in its place.
 */
#include "cell/steps.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cell/source.h"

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

static enum step_verdict stop(struct cell *cell, enum state state, const char *detail)
{
    end(cell, state, detail);
    return STEP_STOP;
}

static enum step_verdict ask(struct cell *cell, void (*port)(struct cell *cell),
                             step_answer_fn *then)
{
    cell->then = then;
    port(cell);
    return STEP_WAIT;
}

bool cell_needs_record(const struct cell *cell)
{
    return cell->record->origin == ORIGIN_AGENT ||
           cell->session->settings->on_record_failure == RECORD_FAILURE_REFUSE;
}

static enum step_verdict admitted(struct cell *cell, const char *problem)
{
    cell->admitted = problem == NULL;
    cell->detail = xstrdup(problem);
    return cell->admitted ? STEP_GO_ON : STEP_STOP;
}

enum step_verdict step_admit(struct cell *cell)
{
    return cell->detail == NULL ? ask(cell, cell->ports->admit, admitted) : STEP_STOP;
}

void cell_cancel(struct cell *cell)
{
    cell->cancelled = true;
    if (cell->then != admitted || cell->advancing)
        return;
    cell->withdrawn = true;
    cell->ports->withdraw(cell);
    cell_resume(cell, NULL);
}

/* A person may need this very cell to save their work or free the disk, so theirs goes on. */
static enum step_verdict committed(struct cell *cell, const char *problem)
{
    if (problem != NULL && cell_needs_record(cell)) {
        /* After the last commit the record is the ledger's, which has set this state itself. */
        if (cell->record->state != STATE_RECORD_FAILED)
            record_set_state(cell->record, STATE_RECORD_FAILED);
        replace_string(&cell->detail, xstrdup(problem));
        return STEP_STOP;
    }
    if (problem != NULL && !cell->warned_of_ledger) {
        cell->warned_of_ledger = true;
        cell->ports->warn(cell, problem);
    }
    return STEP_GO_ON;
}

enum step_verdict step_allocate(struct cell *cell)
{
    struct record *record = cell->record;
    struct cell_session *session = cell->session;
    id_short('c', record->cell_id);
    id_short('a', record->attempt_id);
    memcpy(record->session_id, session->id, sizeof record->session_id);
    record->index = ++session->last_index;
    if (cell->store_history)
        record->execution_count = ++session->execution_count;
    cell->count = session->execution_count;
    record->title = source_title(cell->source, cell->source_size, record->index);
    mark(cell, MILESTONE_ALLOCATED);
    return ask(cell, cell->ports->allocate, committed);
}

static enum step_verdict refuse_network(struct cell *cell, const char *why)
{
    cell->record->network_refused = true;
    return stop(cell, STATE_NETWORK_REFUSED, why);
}

enum step_verdict step_network_preflight(struct cell *cell)
{
    const struct settings *settings = cell->session->settings;
    enum network_demand demand = cell->record->network_demand;
    if (demand == DEMAND_REQUIRED && settings->network == NETWORK_DENY)
        return refuse_network(
            cell, "The request requires the network, and this kernel has network=deny.");
    if (demand == DEMAND_BLOCKED &&
        (settings->network == NETWORK_ALLOW || settings->sandbox == SANDBOX_OFF))
        return refuse_network(cell,
                              "The request wants the network blocked, which takes a kernel with "
                              "network=deny and a sandbox.");
    return STEP_GO_ON;
}

static enum step_verdict prepared(struct cell *cell, const char *problem)
{
    return problem ? stop(cell, STATE_PREPARE_FAILED, problem) : STEP_GO_ON;
}

enum step_verdict step_prepare(struct cell *cell)
{
    if (cell->cancelled || cell->record->is_command)
        return STEP_GO_ON;
    return ask(cell, cell->ports->prepare, prepared);
}

/* Many programs never read iopub, so only a cell that asks for an audience depends on one. */
static enum step_verdict announced(struct cell *cell, const char *problem)
{
    if (problem != NULL && cell->watched)
        return stop(cell, STATE_PROJECTION_FAILED, problem);
    return STEP_GO_ON;
}

enum step_verdict step_announce(struct cell *cell)
{
    if (cell->hidden || cell->silent || cell->started_over)
        return STEP_GO_ON;
    return ask(cell, cell->ports->announce, announced);
}

static enum step_verdict check_runtime(struct cell *cell)
{
    if (cell->runtime.unavailable != NULL)
        return stop(cell, STATE_RUNTIME_UNAVAILABLE, cell->runtime.unavailable);
    if (cell->record->network_demand == DEMAND_BLOCKED && !cell->runtime.network_blocked &&
        !cell->cancelled)
        return refuse_network(cell, "The request wants the network blocked, and the runner's "
                                    "self-test did not show that it is. Run cellgate doctor.");
    return STEP_GO_ON;
}

static enum step_verdict screened(struct cell *cell, const char *problem)
{
    return problem ? stop(cell, STATE_SAFETY_REFUSED, problem) : check_runtime(cell);
}

static enum step_verdict capture_begun(struct cell *cell, const char *problem)
{
    if (problem != NULL)
        return stop(cell, STATE_CAPTURE_FAILED, problem);
    cell->capturing = true;
    if (cell->record->origin == ORIGIN_AGENT && !cell->started_over)
        return ask(cell, cell->ports->screen, screened);
    return check_runtime(cell);
}

enum step_verdict step_guard(struct cell *cell)
{
    if (cell->record->is_command || cell->withdrawn)
        return STEP_GO_ON;
    return ask(cell, cell->ports->begin_capture, capture_begun);
}

enum step_verdict step_look_for_cancellation(struct cell *cell)
{
    return cell->cancelled ? stop(cell, STATE_INTERRUPTED, NULL) : STEP_GO_ON;
}

static enum step_verdict ran(struct cell *cell, const char *problem)
{
    return STEP_GO_ON;
}

enum step_verdict step_run(struct cell *cell)
{
    return ask(cell, cell->ports->run, ran);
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

static enum step_verdict captured(struct cell *cell, const char *problem)
{
    cell->capturing = false;
    /* The code never reached its runner. */
    if (cell->record->state == STATE_RUNNING) {
        cell->record->generation_id[0] = '\0';
        return STEP_START_OVER;
    }
    if (problem == NULL)
        mark(cell, MILESTONE_CAPTURE);
    else if (cell->record->state == STATE_COMPLETED)
        return stop(cell, STATE_CAPTURE_FAILED, problem);
    else
        cell->ports->warn(cell, problem); /* the first failure stays the cell's state */
    return STEP_GO_ON;
}

enum step_verdict step_capture(struct cell *cell)
{
    return cell->capturing ? ask(cell, cell->ports->end_capture, captured) : STEP_GO_ON;
}

enum step_verdict step_record(struct cell *cell)
{
    struct record *record = cell->record;
    /* Hiding is for bookkeeping. A cell that did more than that is shown like any other. */
    if (cell->hidden && (cell->host_rebound || capture_touched_files(&record->capture))) {
        record->visibility = VISIBILITY_SCIENTIFIC;
        record->replay_policy = REPLAY_CONDITIONAL;
    }
    mark(cell, MILESTONE_FINISHED);
    return ask(cell, cell->ports->record, committed);
}
