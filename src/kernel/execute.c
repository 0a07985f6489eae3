/* The transaction's ports, plugged into the gate, the ledger, the observer and the runners. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "kernel/internal.h"

enum { NAMES_LIMIT = 1 << 20 };

static struct execution *execution_of(struct cell *cell)
{
    return (struct execution *)cell;
}

static struct kernel *kernel_of(struct cell *cell)
{
    return execution_of(cell)->kernel;
}

static void resume(void *cell, const char *problem)
{
    cell_resume(cell, problem);
}

static void on_gate_answer(void *context, const char *refusal)
{
    struct cell *cell = context;
    execution_of(cell)->holds_lease = refusal == NULL;
    if (refusal != NULL)
        cell_resume(cell, refusal);
    else
        observer_lease(kernel_of(cell)->observer, resume, cell);
}

static void release_lease(struct execution *execution)
{
    if (execution->holds_lease)
        observer_release(execution->kernel->observer);
    execution->holds_lease = false;
}

static void admit_in_turn(struct cell *cell)
{
    /* A command needs no package, and restore would wait for its own cell's lease. */
    if (cell->record->is_command)
        cell_resume(cell, NULL);
    else
        gate_admit(kernel_of(cell)->gate, on_gate_answer, cell);
}

static void admit(struct cell *cell)
{
    if (turn_take(execution_of(cell)))
        admit_in_turn(cell);
}

bool execute_admit_waiting(struct kernel *kernel)
{
    for (const struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next) {
        struct execution *execution = shell->execution;
        if (execution != NULL && execution->turn == TURN_AWAITED && turn_take(execution)) {
            admit_in_turn(&execution->cell);
            return true;
        }
    }
    return false;
}

static void withdraw(struct cell *cell)
{
    struct execution *execution = execution_of(cell);
    if (execution->turn == TURN_AWAITED)
        execution->turn = TURN_NOT_ASKED;
    gate_withdraw(execution->kernel->gate, cell);
    release_lease(execution);
}

static void allocate(struct cell *cell)
{
    execution_of(cell)->target.record = cell->record;
    recorder_allocate(kernel_of(cell)->recorder, cell->record, resume, cell);
}

static void on_prepared(void *context, enum readiness readiness, const char *detail)
{
    struct cell *cell = context;
    struct record *record = cell->record;
    const struct runner *runner = execution_runner(context);
    if (readiness == RUNNER_READY) {
        runners_guard_ledger(runner->kernel);
        if (!supervisor_is_ready(runner->supervisor)) {
            supervisor_prepare(runner->supervisor, on_prepared, cell);
            return;
        }
        memcpy(record->generation_id, supervisor_generation(runner->supervisor)->id, UUID_SIZE);
        cell->runtime.network_blocked = runner->network_blocked;
        if (cell->session->settings->sandbox != SANDBOX_OFF)
            record->network_posture = runner->network_blocked ? "blocked" : "allowed";
    } else if (readiness == RUNNER_UNAVAILABLE) {
        const struct generation *measured = supervisor_generation(runner->supervisor);
        if (measured != NULL && text_is(measured->end_reason, "unconfined"))
            memcpy(record->generation_id, measured->id, UUID_SIZE);
        cell->runtime.unavailable = xstrdup(detail);
    } else if (readiness == RUNNER_NOT_AWAITED) {
        cell_cancel(cell);
    }
    cell_resume(cell, readiness == RUNNER_FAILED ? detail : NULL);
}

static void announce(struct cell *cell)
{
    struct execution *execution = execution_of(cell);
    struct buf content = {0};
    buf_puts(&content, "{\"code\":");
    json_add_string(&content, cell->record->code, cell->record->code_size);
    json_add_count_member(&content, "execution_count", cell->count);
    buf_putc(&content, '}');
    if (execution->outer == NULL)
        request_announce(execution->request, "execute_input", &content);
    buf_free(&content);
    bool unheard = iopub_has_only_stalled_clients(wire_iopub(execution->kernel->wire));
    cell_resume(cell, unheard
                          ? "Every client has stopped reading iopub, and a watched cell does not "
                            "run unseen. Read that channel, then send the cell again."
                          : NULL);
}

static void begin_capture(struct cell *cell)
{
    observer_begin(kernel_of(cell)->observer, cell->record, resume, cell);
}

static void on_screened(void *context, const char *rule, const char *advice)
{
    struct cell *cell = context;
    char *problem = rule ? xasprintf("Rule %s: %s", rule, advice) : NULL;
    cell->record->error.rule = xstrdup(rule);
    cell_resume(cell, problem);
    free(problem);
}

static void screen(struct cell *cell)
{
    gate_screen(kernel_of(cell)->gate, cell->record, on_screened, cell);
}

/* Clients discard or parse what their own hidden requests print. */
static bool is_seen(const struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    bool is_agents = cell->record->origin == ORIGIN_AGENT && !cell->silent;
    return (cell->store_history || is_agents) && !execution->target.muted;
}

/* A command needs no hint that there are commands. */
static bool is_heard(const struct execution *execution)
{
    return execution->cell.record->origin == ORIGIN_USER && !execution->cell.record->is_command &&
           json_flag(execution->request->message->content, "allow_stdin", false);
}

static void prepare(struct cell *cell)
{
    struct execution *execution = execution_of(cell);
    const struct runner *runner = execution_runner(execution);
    /* What became of the last job, or that an earlier kernel still has one, must not wait. */
    if (launching_lacks_job(runner) && is_seen(execution))
        show_notices(execution->kernel, &execution->target, is_heard(execution));
    supervisor_prepare(runner->supervisor, on_prepared, cell);
}

static void on_started(void *context)
{
    struct execution *execution = context;
    cell_started(&execution->cell);
    recorder_progress(execution->kernel->recorder, execution->cell.record);
}

/* Background output appears under the main shell's cell that ended last. */
static void adopt_background(struct execution *execution)
{
    struct kernel *kernel = execution->kernel;
    if (execution->target.muted || execution->shell->id != NULL)
        return;
    output_target_close(&kernel->background);
    output_target_open(&kernel->background, kernel->output, execution->target.parent,
                       execution->target.limit);
}

static void keep_done_frame(struct execution *execution, const struct frame *frame)
{
    struct record *record = execution->cell.record;
    const json_t *names = json_object_get(frame->members, "names");
    json_int_t line = json_count(json_object_get(frame->members, "error"), "line", 0);
    execution->done = json_incref(frame->members);
    execution->cell.host_rebound = json_flag(frame->members, "host_rebound", false);
    record->error.line = line > 0 && line < INT32_MAX ? (int)line : 0;
    /* A client that cannot parse the reply would wait for it for ever. */
    if (frame->part_count == 2 && part_is_array(frame->parts[0]))
        execution->payload = blob_ref(frame->parts[0]);
    if (frame->part_count == 2 && part_is_object(frame->parts[1]))
        execution->expression_values = blob_ref(frame->parts[1]);
    if (execution->is_staged) {
        record->names = xstrdup("{}");
    } else if (json_is_object(names)) {
        struct buf text = {0};
        json_add_value(&text, names);
        if (text.size <= NAMES_LIMIT)
            record->names = buf_take(&text);
        buf_free(&text);
    }
}

/* Nobody reads the error of a client's hidden request, yet the variables were the user's. */
static void pass_on_loss(struct execution *execution, const struct outcome *outcome)
{
    if (outcome->frame == NULL && !is_seen(execution) && execution->outer == NULL)
        keep_notice_of_ending(execution_runner(execution), "execute_request", outcome);
}

static void on_ran(void *context, const struct outcome *outcome)
{
    struct execution *execution = context;
    struct record *record = execution->cell.record;
    execution->running = execution->awaiting = false;
    prompt_withdraw(execution->shell);
    if (outcome->missed && cell_can_start_over(&execution->cell)) {
        keep_notice_of_ending(execution_runner(execution), "execute_request", outcome);
        cell_start_over(&execution->cell);
        return;
    }
    record->executed = outcome->may_have_run;
    record->reset = outcome->reset;
    record->cpu_seconds = outcome->cpu_seconds;
    record->peak_rss_kb = outcome->peak_kb;
    record->error.line = outcome->line;
    if (outcome->frame != NULL)
        keep_done_frame(execution, outcome->frame);
    pass_on_loss(execution, outcome);
    adopt_background(execution);
    cell_ran(&execution->cell, outcome->state, outcome->frame != NULL, outcome->explanation);
}

static void send_to_runner(struct execution *execution)
{
    const struct cell *cell = &execution->cell;
    const struct message *message = execution->request->message;
    struct buf members = {0};
    json_add_count_member(&members, "count", cell->count);
    json_add_flag_member(&members, "silent", cell->silent);
    json_add_flag_member(&members, "store_history", cell->store_history);
    json_add_flag_member(&members, "allow_stdin",
                         !execution->target.muted &&
                             json_flag(message->content, "allow_stdin", false));
    if (execution->kernel->catchup.client != NULL)
        json_add_text_member(&members, "connection_file",
                             execution->kernel->runner_options.connection_file);
    if (cell->record->user_expressions != NULL) {
        json_add_key(&members, "user_expressions");
        buf_puts(&members, cell->record->user_expressions);
    }
    if (execution->shell->id != NULL || execution->overlaps)
        json_add_text_member(&members, "cell_id", cell->record->cell_id);
    if (execution_subshell(execution) != NULL)
        saving_make_way(execution_runner(execution));
    const struct task task = {.kind = TASK_CELL,
                              .subshell = execution_subshell(execution),
                              .code = cell->source,
                              .code_size = cell->source_size,
                              .members = members.data,
                              .parts = message->body,
                              .part_count = BODY_BUFFERS,
                              .timeout = cell->timeout,
                              .for_agent = cell->record->origin == ORIGIN_AGENT,
                              .started = on_started};
    execution->running = true;
    supervisor_run(execution_runner(execution)->supervisor, &task, on_ran, execution);
    buf_free(&members);
}

static void run(struct cell *cell)
{
    struct execution *execution = execution_of(cell);
    if (is_seen(execution)) {
        catchup_note_cell(execution);
        show_notices(execution->kernel, &execution->target, is_heard(execution));
    }
    unseen_tell(execution);
    if (cell->record->is_command)
        command_run(execution);
    else if (execution->kernel->settings->cache)
        caching_run(execution, send_to_runner);
    else
        send_to_runner(execution);
}

static void warn(struct cell *cell, const char *sentence)
{
    struct execution *execution = execution_of(cell);
    output_notice(execution->outer ? &execution->outer->target : &execution->target, sentence);
}

/* What was seen before a cell reached a dead runner is not that cell's doing. */
static void disown_capture(struct execution *execution)
{
    struct capture *capture = &execution->cell.record->capture;
    if (capture->input_count + capture->change_count > 0)
        recorder_background(execution->kernel->recorder, "files", NULL, capture);
    capture_free(capture);
}

static void on_captured(void *context, const struct observer_result *result)
{
    struct execution *execution = context;
    if (result->warning != NULL && is_seen(execution))
        output_notice(&execution->target, result->warning);
    else if (result->warning != NULL)
        keep_notice(execution->kernel, xstrdup(result->warning));
    if (execution->cell.record->state == STATE_RUNNING)
        disown_capture(execution);
    else if (result->announcement != NULL && !execution->cell.silent)
        output_message(&execution->target,
                       (struct outgoing){.type = "display_data", .content = result->announcement});
    cell_resume(&execution->cell, result->problem);
}

static void end_capture(struct cell *cell)
{
    struct execution *execution = execution_of(cell);
    const struct generation *generation =
        supervisor_generation(execution_runner(execution)->supervisor);
    if (generation != NULL && strcmp(generation->id, cell->record->generation_id) != 0)
        generation = NULL;
    observer_end(execution->kernel->observer, cell->record,
                 json_object_get(execution->done, "files_read"), generation, on_captured,
                 execution);
}

static void record(struct cell *cell)
{
    struct execution *execution = execution_of(cell);
    execution_show_error(execution);
    output_target_flush(&execution->target);
    execution->target.unrecorded = true;
    caching_note_ending(execution);
    recorder_finish(execution->kernel->recorder, cell->record, cell_needs_record(cell), resume,
                    cell);
}

static void finished(struct cell *cell)
{
    struct execution *execution = execution_of(cell);
    struct kernel *kernel = execution->kernel;
    const struct record *ended = cell->record;
    release_lease(execution);
    execution->shell->execution = execution->outer;
    execution->target.unrecorded = true;
    execution_show_error(execution);
    if (cell->admitted)
        gate_remember(kernel->gate, cell->record);
    if (cell->admitted && cell->detail != NULL && ended->state != STATE_FAILED)
        log_diagnostic(ended->error.request_id, "%s %s: %s", ended->cell_id,
                       state_names[ended->state], cell->detail);
    saving_finish_cell(execution);
}

static const struct cell_ports ports = {admit,         allocate, prepare, announce,
                                        begin_capture, screen,   run,     end_capture,
                                        record,        withdraw, warn,    finished};

void handle_execute(struct request *request)
{
    struct execution *execution =
        execution_new(request, &ports, request->message->content, request->message->metadata);
    listing_learn_notebook(request->kernel, execution->cell.record->frontend_cell_id);
    execution->finished = handover_or_reply;
    execution_begin(execution);
}
