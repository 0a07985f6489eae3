/* The work that a runner has been given and has not finished. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"
#include "supervisor/internal.h"

static void send_task(struct supervisor *supervisor, const struct task *task, unsigned long id)
{
    char id_text[24];
    snprintf(id_text, sizeof id_text, "%lu", id);
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "id", id_text);
    if (task->kind == TASK_CELL) {
        json_add_key(&line, "code");
        json_add_string(&line, task->code, task->code_size);
    } else {
        json_add_text_member(&line, "type", "request");
    }
    if (task->subshell != NULL)
        json_add_text_member(&line, "subshell", task->subshell);
    bool full = task->kind != TASK_CELL || supervisor_can(supervisor, "execute");
    if (full && task->members != NULL) {
        buf_putc(&line, ',');
        buf_puts(&line, task->members);
    }
    reach_send(&supervisor->process, task->kind == TASK_DEBUG || task->subshell != NULL, &line,
               task->parts, full ? task->part_count : 0);
}

void supervisor_run(struct supervisor *supervisor, const struct task *task,
                    supervisor_done_fn *done, void *context)
{
    struct pending *pending = xmalloc(sizeof *pending);
    *pending = (struct pending){.id = ++supervisor->last_id,
                                .kind = task->kind,
                                .subshell = xstrdup(task->subshell),
                                .timeout = task->timeout,
                                .for_agent = task->for_agent,
                                .on_started = task->started,
                                .done = done,
                                .context = context};
    if (supervisor->phase != PHASE_READY) {
        pending_answer(pending, (struct outcome){.state = STATE_WORKER_DIED,
                                                 .missed = true,
                                                 .cpu_seconds = -1,
                                                 .peak_kb = -1});
        return;
    }
    struct pending **link = &supervisor->tasks;
    while (*link != NULL)
        link = &(*link)->next;
    *link = pending;
    pending->may_have_run = !supervisor->config.spec->traits.tells_start_first;
    lanes_watch(supervisor);
    send_task(supervisor, task, pending->id);
}

struct pending *tasks_find(const struct supervisor *supervisor, unsigned long id)
{
    struct pending *task = supervisor->tasks;
    while (task != NULL && task->id != id)
        task = task->next;
    return task;
}

void tasks_started(struct supervisor *supervisor, struct pending *task, const json_t *frame)
{
    if (task->started)
        return;
    task->started = true;
    task->file = xstrdup(json_text(frame, "file"));
    task->skipped_lines = (uint16_t)json_count(frame, "skipped_lines", 0);
    if (task->on_started != NULL)
        task->on_started(task->context);
    if (task->interrupt_waits)
        lane_send_interrupt(lanes_find(supervisor, task));
}

struct pending *tasks_remove(struct supervisor *supervisor, struct pending *task)
{
    struct pending **link = &supervisor->tasks;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    task->next = NULL;
    struct lane *lane = lanes_find(supervisor, task);
    if (lane != NULL)
        lane->watched = NULL;
    if (supervisor->metered == task)
        supervisor->metered = NULL;
    return task;
}

void pending_free(struct pending *task)
{
    if (task == NULL)
        return;
    free(task->file);
    free(task->subshell);
    free(task);
}

void pending_answer(struct pending *task, struct outcome outcome)
{
    outcome.may_have_run = task->started || task->may_have_run;
    outcome.missed = outcome.missed && !outcome.may_have_run;
    outcome.explanation = outcome.explanation ? outcome.explanation : "";
    task->done(task->context, &outcome);
    pending_free(task);
}

static enum state reported_state(const json_t *done)
{
    const json_t *exit_code = json_object_get(done, "exit_code");
    const json_t *error = json_object_get(done, "error");
    if (json_flag(done, "cancelled", false))
        return STATE_INTERRUPTED;
    bool raised = error != NULL && !json_is_null(error);
    return raised || json_number_value(exit_code) != 0 ? STATE_FAILED : STATE_COMPLETED;
}

/* A cell can pass the limit and end between two samples. It was not stopped, but say so. */
static void warn_if_past_limit(const struct lane *lane, int64_t resident_kb)
{
    uint64_t limit = lane->supervisor->config.settings->memory_limit;
    if (limit == 0 || resident_kb <= 0 || (uint64_t)resident_kb <= limit / 1024)
        return;
    struct buf sentence = {0};
    buf_puts(&sentence, "The runner holds ");
    text_add_size(&sentence, (uint64_t)resident_kb * 1024);
    buf_puts(&sentence, ", more than memory_limit. Delete large variables to free some.");
    lane_tell(lane, buf_text(&sentence));
    buf_free(&sentence);
}

/* The children's peak never falls, so it is this task's only when it has risen. */
static int64_t take_peak_kb(const struct lane *lane, const struct reading *reading)
{
    struct process *process = &lane->supervisor->process;
    int64_t children_kb = reach_children_peak_kb(process);
    int64_t peak_kb = MAX(watchdog_peak_kb(lane->watchdog), reading->peak_kb);
    if (children_kb > process->children_peak_kb)
        peak_kb = MAX(peak_kb, children_kb);
    process->children_peak_kb = children_kb;
    process->resident_kb = reading->resident_kb;
    return peak_kb;
}

static void stop_watching(const struct lane *lane, struct outcome *outcome, struct buf *explanation)
{
    struct supervisor *supervisor = lane->supervisor;
    struct reading reading = reach_read(&supervisor->process);
    watchdog_stop(lane->watchdog, reading.resident_kb);
    watchdog_explain(lane->watchdog, explanation);
    outcome->state = lane_stopped_state(lane, outcome->state);
    if (lane->watched->is_measured) {
        outcome->cpu_seconds = reading.cpu_seconds;
        outcome->peak_kb = take_peak_kb(lane, &reading);
    }
    if (lane != &supervisor->main && supervisor->main.watched == NULL)
        watchdog_stop(supervisor->main.watchdog, reading.resident_kb);
    if (lane->watched->kind == TASK_CELL)
        warn_if_past_limit(lane, reading.resident_kb);
}

void tasks_finish(struct supervisor *supervisor, struct pending *task, const struct frame *frame)
{
    struct outcome outcome = {
        .state = reported_state(frame->members), .frame = frame, .cpu_seconds = -1, .peak_kb = -1};
    struct buf explanation = {0};
    task->may_have_run = true;
    const struct lane *lane = lanes_find(supervisor, task);
    if (lane != NULL)
        stop_watching(lane, &outcome, &explanation);
    outcome.explanation = buf_text(&explanation);
    tasks_remove(supervisor, task);
    lanes_watch(supervisor);
    pending_answer(task, outcome);
    buf_free(&explanation);
    supervisor_continue_retiring(supervisor);
}

void supervisor_answer(struct supervisor *supervisor, json_int_t call, const json_t *value,
                       const char *error)
{
    if (supervisor->phase != PHASE_READY)
        return;
    struct buf line = {0};
    buf_puts(&line, "{\"type\":\"answer\"");
    json_add_count_member(&line, "call", call);
    if (error != NULL)
        json_add_text_member(&line, "error", error);
    else
        json_add_value_member(&line, "value", value);
    reach_send(&supervisor->process, true, &line, NULL, 0);
}

bool supervisor_pass_socket(struct supervisor *supervisor, int socket)
{
    return supervisor_is_ready(supervisor) && supervisor->config.spec->traits.is_local &&
           supervisor_can(supervisor, "snapshots") &&
           reach_pass_socket(&supervisor->process, socket);
}

void supervisor_notify(struct supervisor *supervisor, const char *type)
{
    if (supervisor->phase != PHASE_READY)
        return;
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "type", type);
    reach_send(&supervisor->process, false, &line, NULL, 0);
}

int64_t supervisor_resident_bytes(const struct supervisor *supervisor)
{
    return MAX(supervisor->process.resident_kb, 0) * 1024;
}
