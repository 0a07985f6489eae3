/* %cellgate: runs this program as a child, so that no query or restore can hold up the loop. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cell/source.h"
#include "config/notebook.h"
#include "kernel/internal.h"

/* For a command that has files to put back when it is interrupted. The others end at once. */
enum { GRACE_SECONDS = 25 };

struct command_run {
    struct job *job;
    enum state state; /* these two once the job has ended */
    char *detail;
};

static void finish(void *context)
{
    struct execution *execution = context;
    struct command_run run = *execution->command;
    free(execution->command);
    execution->command = NULL;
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
               : xasprintf("%%cellgate ended on signal %d.", WTERMSIG(result->status));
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
    orders_end(execution->orders, finish, execution);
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

void command_run(struct execution *execution)
{
    struct strv words = {0};
    char *line = source_command(execution->cell.source, execution->cell.source_size);
    bool quoted_well = strv_split_words(&words, line);
    free(line);
    cell_started(&execution->cell);
    if (words.count == 0)
        strv_add(&words, "--help");
    if (quoted_well) {
        execution->command = xcalloc(1, sizeof *execution->command);
        start_job(execution, &words);
    } else {
        cell_ran(&execution->cell, STATE_FAILED, true,
                 "A quote in the %cellgate line is not closed.");
    }
    strv_free(&words);
}

void command_interrupt(struct execution *execution)
{
    if (execution->command != NULL && execution->command->job != NULL)
        job_cancel(execution->command->job);
}
