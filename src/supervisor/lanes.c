/* Which tasks are running, and the watchdog of each. */
#include <stdlib.h>

#include "base/text.h"
#include "supervisor/internal.h"

static void send_to_subshell(struct supervisor *supervisor, const char *type, const char *subshell)
{
    struct buf line = {0};
    buf_putc(&line, '{');
    json_add_text_member(&line, "type", type);
    json_add_text_member(&line, "subshell", subshell);
    reach_send(&supervisor->process, true, &line, NULL, 0);
}

void supervisor_end_subshell(struct supervisor *supervisor, const char *subshell)
{
    if (supervisor->phase == PHASE_READY && supervisor_can(supervisor, "subshells"))
        send_to_subshell(supervisor, "exit", subshell);
}

void lane_send_interrupt(void *context)
{
    const struct lane *lane = context;
    struct supervisor *supervisor = lane->supervisor;
    struct pending *task = lane->watched;
    if (task == NULL || supervisor->phase != PHASE_READY)
        return;
    /* A runner ignores SIGINT until it has started, so an earlier one would be lost. */
    task->interrupt_waits = !task->started;
    if (task->interrupt_waits)
        return;
    if (task->subshell != NULL)
        send_to_subshell(supervisor, "interrupt", task->subshell);
    /* The signal reaches a subshell's child processes, but would also stop the main thread. */
    if (task->subshell == NULL || supervisor->main.watched == NULL)
        reach_interrupt(&supervisor->process, task, supervisor_can(supervisor, "interrupt"));
    task->may_echo = false;
}

static void stop_hard(void *context)
{
    struct lane *lane = context;
    if (lane->supervisor->phase != PHASE_READY)
        return;
    lane->supervisor->process.hard_stopped = lane;
    supervisor_kill(lane->supervisor);
}

void lane_tell(const struct lane *lane, const char *sentence)
{
    const struct supervisor_config *config = &lane->supervisor->config;
    if (config->events->tell != NULL)
        config->events->tell(config->context, lane->watched ? lane->watched->subshell : NULL,
                             sentence);
}

static void tell(void *lane, const char *sentence)
{
    lane_tell(lane, sentence);
}

static void lane_init(struct lane *lane, struct supervisor *supervisor)
{
    static const struct watchdog_actions actions = {
        .interrupt = lane_send_interrupt, .kill = stop_hard, .tell = tell};
    *lane = (struct lane){
        .supervisor = supervisor,
        .watchdog = watchdog_new(supervisor->loop, supervisor->config.settings, &actions, lane)};
}

void lanes_init(struct supervisor *supervisor)
{
    lane_init(&supervisor->main, supervisor);
}

void lanes_free(struct supervisor *supervisor)
{
    watchdog_destroy(supervisor->main.watchdog);
    for (struct lane *lane; (lane = supervisor->main.next) != NULL; free(lane)) {
        supervisor->main.next = lane->next;
        watchdog_destroy(lane->watchdog);
    }
}

struct lane *lanes_first_busy(struct supervisor *supervisor)
{
    struct lane *lane = &supervisor->main;
    while (lane != NULL && lane->watched == NULL)
        lane = lane->next;
    return lane;
}

struct lane *lanes_find(struct supervisor *supervisor, const struct pending *task)
{
    struct lane *lane = &supervisor->main;
    while (lane != NULL && lane->watched != task)
        lane = lane->next;
    return lane;
}

static struct lane *free_side_lane(struct supervisor *supervisor)
{
    struct lane **link = &supervisor->main.next;
    while (*link != NULL && (*link)->watched != NULL)
        link = &(*link)->next;
    if (*link == NULL) {
        *link = xmalloc(sizeof **link);
        lane_init(*link, supervisor);
    }
    /* What the runner holds already is not this task's doing. */
    watchdog_stop((*link)->watchdog, supervisor->process.resident_kb);
    return *link;
}

static void give_meter(struct supervisor *supervisor, struct pending *task)
{
    if (supervisor->metered != NULL)
        supervisor->metered->is_measured = false;
    supervisor->metered = task;
    reach_watch(&supervisor->process, task->id);
}

/* There is one meter, for the whole process. The first cell to want it keeps it. */
static void watch(struct lane *lane, struct pending *task)
{
    struct supervisor *supervisor = lane->supervisor;
    lane->watched = task;
    watchdog_start(lane->watchdog, supervisor->process.handle->pid, task->timeout, task->for_agent);
    if (supervisor->metered == NULL ||
        (task->kind == TASK_CELL && supervisor->metered->kind != TASK_CELL)) {
        give_meter(supervisor, task);
        task->is_measured = true;
    }
    if (supervisor->retiring)
        watchdog_insist(lane->watchdog, 0);
}

void lanes_watch(struct supervisor *supervisor)
{
    for (struct pending *task = supervisor->tasks; task != NULL; task = task->next) {
        if (task->kind == TASK_DEBUG || lanes_find(supervisor, task) != NULL)
            continue;
        if (task->subshell != NULL)
            watch(free_side_lane(supervisor), task);
        else if (supervisor->main.watched == NULL)
            watch(&supervisor->main, task);
    }
    /* A far runner's memory is sampled only while some task has the meter. */
    if (supervisor->metered == NULL && lanes_first_busy(supervisor) != NULL)
        give_meter(supervisor, lanes_first_busy(supervisor)->watched);
}

enum state lane_stopped_state(const struct lane *lane, enum state otherwise)
{
    switch (watchdog_cause(lane->watchdog)) {
    case STOP_TIMEOUT:
        return STATE_TIMED_OUT;
    case STOP_MEMORY:
        return STATE_MEMORY_EXCEEDED;
    default:
        return otherwise;
    }
}

/* NULL when no task runs there. */
static struct lane *lane_of(struct supervisor *supervisor, const char *subshell)
{
    struct lane *lane = subshell ? supervisor->main.next : &supervisor->main;
    while (subshell != NULL && lane != NULL &&
           (lane->watched == NULL || !text_is(lane->watched->subshell, subshell)))
        lane = lane->next;
    return lane != NULL && lane->watched != NULL ? lane : NULL;
}

void supervisor_note_sigint(struct supervisor *supervisor)
{
    if (supervisor->main.watched != NULL)
        supervisor->main.watched->may_echo = true;
}

void supervisor_interrupt(struct supervisor *supervisor, const char *subshell)
{
    const struct lane *lane = lane_of(supervisor, subshell);
    if (lane != NULL)
        watchdog_interrupt(lane->watchdog);
    supervisor_answer_waiters(supervisor, RUNNER_NOT_AWAITED, NULL);
}

void supervisor_await_input(struct supervisor *supervisor, const char *subshell, bool waiting)
{
    const struct lane *lane = lane_of(supervisor, subshell);
    if (lane != NULL)
        watchdog_pause(lane->watchdog, PAUSE_FOR_INPUT, waiting);
}

bool supervisor_is_past_limit(struct supervisor *supervisor, const char *subshell)
{
    const struct lane *lane = lane_of(supervisor, subshell);
    return lane != NULL && watchdog_cause(lane->watchdog) > STOP_INTERRUPT;
}
