/* %cellgate: runs this program as a child, so that no query or restore can hold up the loop. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cell/command_line.h"
#include "cell/source.h"
#include "config/notebook.h"
#include "kernel/internal.h"

/* For a command that has files to put back when it is interrupted. The others end at once. */
enum { GRACE_SECONDS = 25 };

struct command_run {
    struct strv lines;
    size_t next;
    json_t *values; /* of the variables that the line names */
    struct job *job;
    enum state state; /* these two of the latest line */
    char *detail;
};

static void run_next_line(void *context);

static void finish(struct execution *execution)
{
    struct command_run run = *execution->command;
    free(execution->command);
    execution->command = NULL;
    strv_free(&run.lines);
    json_decref(run.values);
    cell_ran(&execution->cell, run.state, true, run.detail);
    free(run.detail);
}

static void show_text(void *context, bool is_stderr, const char *bytes, size_t size)
{
    struct execution *execution = context;
    output_text(&execution->target, NULL, is_stderr, bytes, size);
}

static void show_displays(struct execution *execution, const struct job_result *result)
{
    const char *line = buf_text(&result->extra);
    for (const char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        struct outgoing message = {.type = "display_data",
                                   .content = blob_copy(line, (size_t)(end - line))};
        output_message(&execution->target, message);
        blob_unref(message.content);
    }
}

static char *explain_failure(const struct job_result *result)
{
    if (result->start_error == EMFILE)
        return xstrdup(
            "The kernel may open no more files. Start Jupyter under a higher ulimit -n.");
    if (result->start_error != 0)
        return xstrdup("The cellgate program is no longer where this kernel was started from. "
                       "Restart the kernel.");
    if (result->extra.size > JOB_OUTPUT_LIMIT)
        return xstrdup("The command shows more than 256 MB. Run it in a terminal.");
    if (result->cut_short)
        return NULL;
    return WIFEXITED(result->status)
               ? xasprintf("%%cellgate exited with status %d.", WEXITSTATUS(result->status))
               : xasprintf("%%cellgate ended on signal %d. `%%cellgate check` tests the ledger.",
                           WTERMSIG(result->status));
}

static void on_job_done(void *context, struct job_result *result)
{
    struct execution *execution = context;
    struct command_run *run = execution->command;
    run->job = NULL;
    show_displays(execution, result);
    if (execution->cell.cancelled) {
        run->state = STATE_INTERRUPTED;
    } else if (job_succeeded(result)) {
        run->state = STATE_COMPLETED;
    } else {
        run->detail = explain_failure(result);
        run->state = run->detail ? STATE_FAILED : STATE_TIMED_OUT;
    }
    orders_end(execution->orders, run_next_line, execution);
}

static void start_job(struct execution *execution, const struct strv *words)
{
    struct launch launch;
    own_program_launch_command(&launch, execution_runner(execution),
                               execution->cell.record->origin == ORIGIN_AGENT);
    strv_extend(&launch.argv, words);
    launch_setenv(&launch, NOTEBOOK_CELL_VARIABLE, execution->cell.record->cell_id);
    orders_begin(execution, &launch.fds[NOTEBOOK_ORDERS_FD]);
    /* A queue can take any time, and the loads and replays that follow have limits of their own. */
    bool may_queue =
        text_is(words->items[0], "recover") && launching_lacks_job(execution_runner(execution));
    struct job *job = job_start(execution->kernel->loop, &launch, NULL,
                                may_queue ? 0 : execution->cell.timeout, on_job_done, execution);
    if (job == NULL)
        return;
    execution->command->job = job;
    job_stream(job, show_text);
    job_allow_grace(job, GRACE_SECONDS);
}

static bool split_line(const struct execution *execution, size_t number, struct strv *words,
                       struct strv *wanted)
{
    const struct command_run *run = execution->command;
    return command_line_split(run->lines.items[number], execution->cell.record->language,
                              run->values, words, wanted);
}

static void start_line(struct execution *execution)
{
    struct command_run *run = execution->command;
    struct strv words = {0};
    struct strv unknown = {0};
    split_line(execution, run->next++, &words, &unknown);
    json_decref(run->values);
    run->values = NULL;
    if (execution->cell.cancelled) {
        run->state = STATE_INTERRUPTED;
        finish(execution);
    } else {
        start_job(execution, &words);
    }
    strv_free(&words);
    strv_free(&unknown);
}

static void on_values(void *context, const struct outcome *outcome)
{
    struct execution *execution = context;
    const struct frame *frame = outcome->frame;
    if (frame == NULL)
        keep_notice_of_ending(execution_runner(execution), "values_request", outcome);
    if (frame != NULL && frame->part_count > 0) {
        json_t *reply = json_parse(frame->parts[0]->data, frame->parts[0]->size, NULL);
        execution->command->values = json_incref(json_object_get(reply, "values"));
        json_decref(reply);
    }
    start_line(execution);
}

static void ask_for_values(struct execution *execution, const struct strv *names)
{
    struct buf members = {0};
    buf_puts(&members, "\"msg_type\":\"values_request\",\"names\":[");
    for (size_t i = 0; i < names->count; i++) {
        buf_puts(&members, i ? "," : "");
        json_add_text(&members, names->items[i]);
    }
    buf_putc(&members, ']');
    const struct task task = {.kind = TASK_REQUEST,
                              .subshell = execution->cell.record->language == LANGUAGE_PYTHON
                                              ? execution_subshell(execution)
                                              : NULL,
                              .members = members.data,
                              .timeout = execution->cell.timeout,
                              .for_agent = execution->cell.record->origin == ORIGIN_AGENT};
    supervisor_run(execution_runner(execution)->supervisor, &task, on_values, execution);
    buf_free(&members);
}

/* Each line asks for its own variables, since the one before may have brought them back. */
static void run_next_line(void *context)
{
    struct execution *execution = context;
    struct command_run *run = execution->command;
    if (run->state != STATE_COMPLETED || run->next == run->lines.count) {
        finish(execution);
        return;
    }
    struct strv words = {0};
    struct strv names = {0};
    split_line(execution, run->next, &words, &names);
    if (names.count > 0 && supervisor_can(execution_runner(execution)->supervisor, "values"))
        ask_for_values(execution, &names);
    else
        start_line(execution);
    strv_free(&words);
    strv_free(&names);
}

/* NULL, or why no line is run. The record has room for one change of the variables in a cell. */
static const char *find_fault(const struct execution *execution)
{
    static const char *const changes[] = {"undo", "redo", "recover", "refresh"};
    const char *fault = NULL;
    for (size_t i = 0, count = 0; i < execution->command->lines.count && fault == NULL; i++) {
        struct strv words = {0};
        struct strv names = {0};
        if (!split_line(execution, i, &words, &names))
            fault = "A quote in the %cellgate line is not closed. Close it, or put \\ before it.";
        else if (text_choice(words.items[0], changes, COUNT_OF(changes)) >= 0 &&
                 !strv_contains(&words, "--dry-run") && !strv_contains(&words, "-n") &&
                 !strv_contains(&words, "--help") && ++count > 1)
            fault = "Nothing was run: a cell can hold only one undo, redo, recover or refresh. "
                    "Put the second in a cell of its own.";
        strv_free(&words);
        strv_free(&names);
    }
    return fault;
}

void command_run(struct execution *execution)
{
    struct command_run *run = execution->command = xcalloc(1, sizeof *run);
    source_commands(execution->cell.source, execution->cell.source_size, &run->lines);
    cell_started(&execution->cell);
    run->detail = xstrdup(find_fault(execution));
    run->state = run->detail ? STATE_FAILED : STATE_COMPLETED;
    run_next_line(execution);
}

void command_interrupt(struct execution *execution)
{
    if (execution->command != NULL && execution->command->job != NULL)
        job_cancel(execution->command->job);
}
