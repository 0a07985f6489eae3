/* A runner's life: confined, started, ready, and ended in one of several ways. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "supervisor/internal.h"

enum { READY_SECONDS = 60, CLOSED_SECONDS = 2, RETIRING_TASK_SECONDS = 1 };

void supervisor_note_generation(struct supervisor *supervisor)
{
    if (supervisor->config.events->generation_changed != NULL)
        supervisor->config.events->generation_changed(supervisor->config.context,
                                                      &supervisor->generation);
}

static void clear_process(struct supervisor *supervisor)
{
    struct process *process = &supervisor->process;
    loop_timer_stop(supervisor->loop, &supervisor->patience);
    if (supervisor->phase == PHASE_CONFINING)
        launch_free(&process->launch);
    handle_destroy(process->handle);
    free(process->program);
    link_destroy(process->link);
    meter_destroy(process->meter);
    strv_free(&process->capabilities);
    buf_free(&process->early_output);
    *process = (struct process){0};
    supervisor->phase = PHASE_ABSENT;
}

static void end_generation(struct supervisor *supervisor, const char *reason)
{
    supervisor->generation.ended = clock_wall();
    supervisor->generation.end_reason = reason;
    supervisor->generation.pid = 0;
    supervisor_note_generation(supervisor);
    clear_process(supervisor);
}

static void answer_hard_stop(struct supervisor *supervisor, enum reset reset)
{
    struct pending *task = supervisor->awaiting_reset;
    if (task == NULL)
        return;
    supervisor->awaiting_reset = NULL;
    char *explanation = buf_take(&supervisor->reset_explanation);
    supervisor->reset_outcome.reset = reset;
    supervisor->reset_outcome.explanation = explanation;
    pending_answer(task, supervisor->reset_outcome);
    free(explanation);
}

void supervisor_answer_waiters(struct supervisor *supervisor, enum readiness readiness,
                               const char *detail)
{
    struct waiter *waiters = supervisor->waiters;
    size_t count = supervisor->waiter_count;
    supervisor->waiters = NULL;
    supervisor->waiter_count = 0;
    for (size_t i = 0; i < count; i++)
        waiters[i].done(waiters[i].context, readiness, detail);
    free(waiters);
}

static void end_preparation(struct supervisor *supervisor, enum readiness readiness,
                            const char *detail)
{
    supervisor_answer_waiters(supervisor, readiness, detail);
    answer_hard_stop(supervisor, readiness == RUNNER_READY ? RESET_DONE : RESET_UNAVAILABLE);
    supervisor_continue_retiring(supervisor);
}

static void start_generation(struct supervisor *supervisor)
{
    struct process *process = &supervisor->process;
    supervisor->phase = PHASE_CONFINING;
    launch_init(&process->launch);
    const struct runner_spec *spec = supervisor->config.spec;
    process->link = link_new(supervisor->loop, &process->launch, spec->traits.has_own_channels,
                             &protocol_events, supervisor);
    if (process->link == NULL) {
        clear_process(supervisor);
        end_preparation(supervisor, RUNNER_FAILED, "The gateway is out of file descriptors.");
        return;
    }
    char *missing = runner_spec_launch(spec, &process->launch);
    if (missing != NULL)
        supervisor_launch(supervisor, &(struct confinement){.unavailable = missing});
    else
        supervisor->config.confine(supervisor->config.context, &process->launch);
    free(missing);
}

static void describe_start_error(const struct process *process, int error, struct buf *out)
{
    buf_printf(out, "Cannot start %s%s%s: %s.", process->program, process->far ? " on " : "",
               process->far ? process->far->host : "", strerror(error));
}

static void fail_to_start(struct supervisor *supervisor, const struct process_end *end)
{
    struct buf detail = {0};
    const struct buf *early = &supervisor->process.early_output;
    if (end->start_error != 0)
        describe_start_error(&supervisor->process, end->start_error, &detail);
    else
        death_describe(supervisor, NULL, &detail, end, -1);
    if (early->size > 0) {
        buf_puts(&detail, " It wrote:\n");
        text_add_utf8(&detail, early->data, early->size);
    }
    end_generation(supervisor, supervisor->retiring ? "shutdown" : "never_ready");
    end_preparation(supervisor, RUNNER_FAILED, buf_text(&detail));
    buf_free(&detail);
}

static const char *end_reason(const struct supervisor *supervisor, bool seen_to_end)
{
    const struct process *process = &supervisor->process;
    if (process->hard_stopped || process->dismissal != NULL)
        return seen_to_end ? "reset" : "not_reset";
    if (process->offence != NULL)
        return "protocol_error";
    if (process->told_to_exit)
        return "shutdown";
    return process->leaving ? "exited" : "died";
}

/* The lane that the runner was killed for, else the first that was at work. */
static struct lane *lane_at_end(struct supervisor *supervisor)
{
    struct lane *lane = supervisor->process.hard_stopped;
    lane = lane ? lane : lanes_first_busy(supervisor);
    return lane ? lane : &supervisor->main;
}

static void answer_other_tasks(struct supervisor *supervisor, struct outcome outcome,
                               bool was_hard_stopped)
{
    outcome.line = 0;
    outcome.cpu_seconds = -1;
    if (was_hard_stopped) {
        outcome.state = STATE_CANCELLED;
        outcome.explanation = "The runner was reset for work in another shell that did not stop.";
    }
    while (supervisor->tasks != NULL)
        pending_answer(tasks_remove(supervisor, supervisor->tasks), outcome);
}

/* Answers every task of a runner that was ready. */
static void end_work(struct supervisor *supervisor, const struct process_end *end)
{
    const struct process ended = supervisor->process;
    const struct lane *lane = lane_at_end(supervisor);
    struct pending *watched = lane->watched;
    bool seen_to_end = end->is_certain;
    struct outcome outcome = death_measure(lane, end->usage);
    struct buf explanation = {0};
    if (ended.hard_stopped) {
        outcome.state = lane_stopped_state(lane, STATE_CANCELLED);
        watchdog_explain(lane->watchdog, &explanation);
    } else if (ended.dismissal != NULL) {
        buf_puts(&explanation, ended.dismissal);
    } else if (ended.leaving && watched == NULL) {
        buf_puts(&explanation, "The runner exited, as it was asked to.");
    } else {
        outcome.line = death_describe(supervisor, watched, &explanation, end, outcome.peak_kb);
    }
    outcome.explanation = buf_text(&explanation);
    if (!seen_to_end)
        outcome.reset = RESET_NOT_RESET;
    else if (ended.hard_stopped)
        outcome.reset = RESET_DONE; /* unless a replacement is tried, and fails */
    else
        outcome.missed = ended.offence == NULL; /* by a task that had not started */

    for (const struct lane *each = &supervisor->main; each != NULL; each = each->next) {
        /* Its `started` may have been lost with the link. */
        if (each->watched != NULL && ended.far != NULL && !ended.far->is_heard_out)
            each->watched->may_have_run = true;
        watchdog_stop(each->watchdog, 0);
    }
    if (watched != NULL)
        tasks_remove(supervisor, watched);
    end_generation(supervisor, end_reason(supervisor, seen_to_end));
    answer_other_tasks(supervisor, outcome, ended.hard_stopped != NULL);

    if (watched != NULL && ended.hard_stopped && seen_to_end && !supervisor->retiring) {
        supervisor->awaiting_reset = watched;
        supervisor->reset_outcome = outcome;
        buf_puts(&supervisor->reset_explanation, outcome.explanation);
        supervisor_prepare(supervisor, NULL, NULL);
    } else if (watched != NULL) {
        pending_answer(watched, outcome);
    } else if (!ended.told_to_exit && supervisor->config.events->ended_idle != NULL) {
        supervisor->config.events->ended_idle(supervisor->config.context, outcome.explanation);
    }
    buf_free(&explanation);
}

static void conclude(struct supervisor *supervisor, const struct process_end *end)
{
    if (!supervisor->process.was_ready) {
        fail_to_start(supervisor, end);
        return;
    }
    end_work(supervisor, end);
    if (supervisor->waiter_count > 0 && supervisor->phase == PHASE_ABSENT && !supervisor->retiring)
        start_generation(supervisor);
    supervisor_continue_retiring(supervisor);
}

static void on_ended(void *context, const struct process_end *end)
{
    struct supervisor *supervisor = context;
    if (supervisor->process.link != NULL)
        link_drain(supervisor->process.link);
    conclude(supervisor, end);
}

static void on_unkillable(void *context)
{
    conclude(context, &(struct process_end){.status = SIGKILL});
}

void supervisor_kill(struct supervisor *supervisor)
{
    supervisor->phase = PHASE_KILLED;
    handle_signal(supervisor->process.handle, SIGKILL);
    loop_timer_start(supervisor->loop, &supervisor->patience,
                     fmax(supervisor->config.settings->kill_grace, 0.1), on_unkillable, supervisor);
}

void supervisor_reject(struct supervisor *supervisor, const char *offence)
{
    if (!(supervisor->phase & (PHASE_STARTING | PHASE_READY)))
        return;
    supervisor->process.offence = offence;
    supervisor_kill(supervisor);
}

void supervisor_dismiss(struct supervisor *supervisor, const char *sentence)
{
    supervisor->process.dismissal = sentence;
    supervisor_kill(supervisor);
}

static void on_never_ready(void *context)
{
    supervisor_reject(context, "did not say that it was ready within 60 seconds");
}

static void on_still_alive(void *context)
{
    supervisor_reject(context, "closed its channel to the gateway");
}

void supervisor_expect_end(struct supervisor *supervisor)
{
    if (supervisor->phase != PHASE_KILLED && !supervisor->process.told_to_exit)
        loop_timer_start(supervisor->loop, &supervisor->patience, CLOSED_SECONDS, on_still_alive,
                         supervisor);
}

static void begin_generation(struct supervisor *supervisor, const char *posture)
{
    struct generation *generation = &supervisor->generation;
    struct generation next = {.language = supervisor->config.spec->language,
                              .started = clock_wall(),
                              .posture = xstrdup(posture)};
    id_uuid(next.id);
    memcpy(next.parent_id, generation->id, sizeof next.parent_id);
    free(generation->posture);
    free(generation->environment);
    *generation = next;
    supervisor_note_generation(supervisor);
}

/* Returns NULL, or a sentence. */
static char *start_process(struct supervisor *supervisor)
{
    struct process *process = &supervisor->process;
    struct child *child = child_start(supervisor->loop, &process->launch, NULL, NULL);
    if (child == NULL) {
        struct buf problem = {0};
        describe_start_error(process, errno, &problem);
        return buf_take(&problem);
    }
    process->handle = supervisor->config.spec->traits.is_local ? handle_of_child(child)
                                                               : handle_through_child(child);
    return NULL;
}

static void on_far_sample(void *context, int64_t kb)
{
    const struct supervisor *supervisor = context;
    for (const struct lane *lane = &supervisor->main; lane != NULL; lane = lane->next)
        watchdog_take_sample(lane->watchdog, kb);
}

static void adopt_far_runner(struct process *process, struct far_runner *far)
{
    link_destroy(process->link);
    process->link = NULL;
    process->far = far;
    far->events = &protocol_events;
    far->sampled = on_far_sample;
}

void supervisor_launch(struct supervisor *supervisor, const struct confinement *confinement)
{
    struct process *process = &supervisor->process;
    char *problem =
        xstrdup(supervisor->retiring ? "The kernel is shutting down." : confinement->unavailable);
    process->handle = confinement->handle;
    if (problem == NULL)
        process->program = xstrdup(process->launch.argv.items[0]);
    if (problem == NULL && process->handle == NULL)
        problem = start_process(supervisor);
    if (problem != NULL) {
        /* A sandbox that does not hold is on record, as a generation that never ran. */
        if (confinement->unavailable != NULL && confinement->posture != NULL) {
            begin_generation(supervisor, confinement->posture);
            end_generation(supervisor, "unconfined");
        }
        clear_process(supervisor);
        end_preparation(supervisor, confinement->unavailable ? RUNNER_UNAVAILABLE : RUNNER_FAILED,
                        problem);
        free(problem);
        return;
    }
    launch_free(&process->launch);
    process->handle->ended = on_ended;
    process->handle->context = supervisor;
    process->confined = confinement->confined;
    supervisor->phase = PHASE_STARTING;
    if (confinement->far != NULL)
        adopt_far_runner(process, confinement->far);
    reach_hold(process, supervisor->held);
    loop_timer_start(supervisor->loop, &supervisor->patience, READY_SECONDS, on_never_ready,
                     supervisor);
    begin_generation(supervisor, confinement->posture);
}

void supervisor_became_ready(struct supervisor *supervisor)
{
    struct process *process = &supervisor->process;
    loop_timer_stop(supervisor->loop, &supervisor->patience);
    supervisor->phase = PHASE_READY;
    process->was_ready = true;
    if (process->handle->pid != 0) {
        process->meter = meter_new(process->handle->pid, process->confined);
        supervisor->generation.pid = meter_pid(process->meter);
    }
    process->resident_kb = reach_read(process).resident_kb;
    /* Start-up chatter belongs to no cell, but it is often why a profile did not load. */
    if (process->early_output.size > 0 && supervisor->config.events->started_noisily != NULL)
        supervisor->config.events->started_noisily(supervisor->config.context,
                                                   &process->early_output);
    end_preparation(supervisor, RUNNER_READY, NULL);
}

void supervisor_prepare(struct supervisor *supervisor, supervisor_prepared_fn *done, void *context)
{
    if (done != NULL)
        ARRAY_ADD(supervisor->waiters, supervisor->waiter_count, (struct waiter){done, context});
    if (supervisor->retiring)
        supervisor_answer_waiters(supervisor, RUNNER_NOT_AWAITED, NULL);
    else if (supervisor->phase == PHASE_ABSENT)
        start_generation(supervisor);
    else if (supervisor_is_ready(supervisor))
        supervisor_answer_waiters(supervisor, RUNNER_READY, NULL);
    else if (supervisor->phase == PHASE_READY && !supervisor->patience.armed)
        supervisor_expect_end(supervisor);
}

static void on_exit_overdue(void *context)
{
    supervisor_kill(context);
}

void supervisor_continue_retiring(struct supervisor *supervisor)
{
    if (!supervisor->retiring)
        return;
    if (supervisor->phase == PHASE_STARTING) {
        supervisor_kill(supervisor);
    } else if (supervisor->phase == PHASE_READY && lanes_first_busy(supervisor) == NULL &&
               !supervisor->process.told_to_exit) {
        struct buf line = {0};
        buf_puts(&line, "{\"type\":\"exit\"");
        reach_send(&supervisor->process, false, &line, NULL, 0);
        supervisor->process.told_to_exit = true;
        loop_timer_start(supervisor->loop, &supervisor->patience, supervisor->exit_grace,
                         on_exit_overdue, supervisor);
    } else if (supervisor->phase == PHASE_ABSENT && supervisor->retired != NULL) {
        loop_fn *retired = supervisor->retired;
        supervisor->retired = NULL;
        retired(supervisor->retired_context);
    }
}

void supervisor_retire(struct supervisor *supervisor, double grace, loop_fn *done, void *context)
{
    supervisor->retiring = true;
    supervisor->exit_grace = grace;
    supervisor->retired = done;
    supervisor->retired_context = context;
    supervisor_hold(supervisor, false);
    for (const struct lane *lane = &supervisor->main; lane != NULL; lane = lane->next)
        watchdog_insist(lane->watchdog, RETIRING_TASK_SECONDS);
    supervisor_answer_waiters(supervisor, RUNNER_NOT_AWAITED, NULL);
    supervisor_continue_retiring(supervisor);
}

void supervisor_hold(struct supervisor *supervisor, bool held)
{
    held = held && !supervisor->retiring;
    if (supervisor->held != held)
        reach_hold(&supervisor->process, held);
    supervisor->held = held;
}

const struct generation *supervisor_generation(const struct supervisor *supervisor)
{
    return supervisor->generation.id[0] ? &supervisor->generation : NULL;
}

bool supervisor_is_ready(const struct supervisor *supervisor)
{
    /* While patience is counted, its end is expected. */
    return supervisor->phase == PHASE_READY && !supervisor->process.leaving &&
           !supervisor->patience.armed;
}

bool supervisor_is_starting(const struct supervisor *supervisor)
{
    return supervisor->phase & (PHASE_CONFINING | PHASE_STARTING);
}

bool supervisor_can(const struct supervisor *supervisor, const char *capability)
{
    return strv_contains(&supervisor->process.capabilities, capability);
}

struct supervisor *supervisor_new(struct loop *loop, const struct supervisor_config *config)
{
    struct supervisor *supervisor = xcalloc(1, sizeof *supervisor);
    supervisor->loop = loop;
    supervisor->config = *config;
    supervisor->phase = PHASE_ABSENT;
    lanes_init(supervisor);
    return supervisor;
}

void supervisor_destroy(struct supervisor *supervisor)
{
    lanes_free(supervisor);
    if (supervisor->process.handle != NULL)
        end_generation(supervisor, "shutdown");
    clear_process(supervisor);
    while (supervisor->tasks != NULL)
        pending_free(tasks_remove(supervisor, supervisor->tasks));
    pending_free(supervisor->awaiting_reset);
    free(supervisor->waiters);
    buf_free(&supervisor->reset_explanation);
    free(supervisor->generation.posture);
    free(supervisor->generation.environment);
    free(supervisor);
}
