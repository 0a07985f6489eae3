/* %cellgate: runs this program as a child, so that no query or restore can hold up the loop. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "base/text.h"
#include "cell/source.h"
#include "config/notebook.h"
#include "config/resources.h"
#include "kernel/internal.h"

struct command_run {
    struct strv words;
    struct job *job;
    json_t *replays; /* the cells that `recover` asked for */
    size_t next_replay;
    int64_t first_replay_index; /* 0 until they have been begun */
    struct timer next_turn;
};

static void finish(struct execution *execution, enum state state, const char *detail)
{
    struct command_run *run = execution->command;
    strv_free(&run->words);
    json_decref(run->replays);
    free(run);
    execution->command = NULL;
    cell_ran(&execution->cell, state, true, detail);
}

/* A confined command takes no --set, so the kernel's settings travel as variables. */
static void pass_settings(struct launch *launch, const struct settings *settings)
{
    for (size_t i = 0; i < settings->given.count; i++) {
        char *name = xasprintf("CELLGATE_%s", settings->given.items[i]);
        char *at = name;
        for (; *at != '='; at++)
            *at = (char)toupper((unsigned char)*at);
        *at = '\0';
        launch_setenv(launch, name, at + 1);
        free(name);
    }
}

static void pass_guarded_paths(struct launch *launch, const struct gate *gate)
{
    struct strv paths = {0};
    struct buf lines = {0};
    gate_list_guarded(gate, &paths);
    for (size_t i = 0; i < paths.count; i++)
        buf_printf(&lines, "%s\n", paths.items[i]);
    launch_setenv(launch, NOTEBOOK_GUARDED_VARIABLE, buf_text(&lines));
    buf_free(&lines);
    strv_free(&paths);
}

static void describe_command(struct launch *launch, const struct execution *execution)
{
    const struct kernel *kernel = execution->kernel;
    bool confined =
        execution->cell.record->origin == ORIGIN_AGENT || kernel->settings->sandbox != SANDBOX_OFF;
    launch_init(launch);
    strv_add(&launch->argv, resource_program());
    strv_extend(&launch->argv, &execution->command->words);
    pass_settings(launch, kernel->settings);
    launch_setenv(launch, NOTEBOOK_SESSION_VARIABLE, kernel->session.id);
    launch_setenv(launch, NOTEBOOK_WORKSPACE_VARIABLE, kernel->workspace.root);
    launch_setenv(launch, NOTEBOOK_LEDGER_VARIABLE, kernel->workspace.ledger);
    launch_setenv(launch, NOTEBOOK_PYTHON_VARIABLE, kernel->runner_options.python);
    launch_setenv(launch, NOTEBOOK_CONFINED_VARIABLE, confined ? "1" : NULL);
    if (confined)
        pass_guarded_paths(launch, kernel->gate);
    /* A path is relative to where the cell's own code would look for it. */
    launch->folder = supervisor_folder(execution_runner(execution)->supervisor);
    if (launch->folder != NULL && fs_path_within(kernel->workspace.root, launch->folder) == NULL)
        replace_string(&launch->folder, NULL);
}

static void take_extra_line(struct execution *execution, const char *line, size_t size)
{
    if (text_starts_with(line, "{\"replay\"")) {
        json_t *order = json_parse(line, size, NULL);
        json_array_append(execution->command->replays, json_object_get(order, "replay"));
        json_decref(order);
        return;
    }
    struct outgoing message = {.type = "display_data", .content = blob_copy(line, size)};
    output_message(&execution->target, message);
    blob_unref(message.content);
}

static void show_text(void *context, bool is_stderr, const char *bytes, size_t size)
{
    struct execution *execution = context;
    output_text(&execution->target, NULL, is_stderr, bytes, size);
}

static void take_extra_lines(struct execution *execution, const struct job_result *result)
{
    const char *line = buf_text(&result->extra);
    for (const char *end; (end = strchr(line, '\n')) != NULL; line = end + 1)
        take_extra_line(execution, line, (size_t)(end - line));
}

static void replay_next(void *context);

static void on_job_done(void *context, struct job_result *result)
{
    struct execution *execution = context;
    struct command_run *run = execution->command;
    run->job = NULL;
    take_extra_lines(execution, result);
    if (job_succeeded(result) && run->first_replay_index == 0 &&
        json_array_size(run->replays) > 0) {
        run->first_replay_index = execution->kernel->session.last_index + 1;
        loop_timer_start(execution->kernel->loop, &run->next_turn, 0, replay_next, execution);
    } else if (execution->cell.cancelled) {
        finish(execution, STATE_INTERRUPTED, NULL);
    } else if (job_succeeded(result)) {
        finish(execution, STATE_COMPLETED, NULL);
    } else if (result->start_error != 0) {
        finish(execution, STATE_FAILED,
               "The cellgate program is no longer where this kernel "
               "was started from. Restart the kernel.");
    } else if (result->extra.size > JOB_OUTPUT_LIMIT) {
        finish(execution, STATE_FAILED,
               "The command shows more than 256 MB. Run it in a terminal.");
    } else if (result->cut_short) {
        finish(execution, STATE_TIMED_OUT, NULL);
    } else {
        char *detail =
            WIFEXITED(result->status)
                ? xasprintf("%%cellgate exited with status %d.", WEXITSTATUS(result->status))
                : xasprintf("%%cellgate ended on signal %d.", WTERMSIG(result->status));
        finish(execution, STATE_FAILED, detail);
        free(detail);
    }
}

static void start_job(struct execution *execution)
{
    struct launch launch;
    describe_command(&launch, execution);
    struct job *job = job_start(execution->kernel->loop, &launch, NULL, execution->cell.timeout,
                                on_job_done, execution);
    if (job == NULL)
        return;
    execution->command->job = job;
    job_stream(job, show_text);
}

static void on_replayed(struct execution *replay)
{
    struct execution *execution = replay->outer;
    struct command_run *run = execution->command;
    if (!replay->cell.admitted)
        output_notice(&execution->target, replay->cell.detail);
    if (replay->cell.record->state != STATE_COMPLETED)
        run->next_replay = json_array_size(run->replays);
    execution_free(replay);
    loop_timer_start(execution->kernel->loop, &run->next_turn, 0, replay_next, execution);
}

static void begin_replay(struct execution *execution, const json_t *order)
{
    json_t *content = json_pack("{sO sb}", "code", json_object_get(order, "code"), "silent", true);
    json_t *metadata = json_pack("{s{ss sO?}}", "cellgate", "origin", "recovery", "language",
                                 json_object_get(order, "language"));
    struct execution *replay =
        execution_new(execution->request, execution->cell.ports, content, metadata);
    const char *original = json_text(order, "cell_id");
    snprintf(replay->cell.record->replay_of, SHORT_ID_SIZE, "%s", original ? original : "");
    /* A silent cell would skip IPython's events, and with them the closing of figures. */
    replay->cell.silent = false;
    replay->target.muted = true;
    replay->finished = on_replayed;
    json_decref(content);
    json_decref(metadata);
    execution_begin(replay);
}

/* After the last replay the command runs once more, to report what came back. */
static void replay_next(void *context)
{
    struct execution *execution = context;
    struct command_run *run = execution->command;
    if (execution->kernel->closing) {
        finish(execution, STATE_INTERRUPTED, NULL);
    } else if (!execution->cell.cancelled && run->next_replay < json_array_size(run->replays)) {
        begin_replay(execution, json_array_get(run->replays, run->next_replay++));
    } else {
        strv_push(&run->words, xasprintf("--replayed=%" PRId64, run->first_replay_index));
        start_job(execution);
    }
}

void command_run(struct execution *execution)
{
    struct command_run *run = xcalloc(1, sizeof *run);
    char *line = source_command(execution->cell.source, execution->cell.source_size);
    bool quoted_well = strv_split_words(&run->words, line);
    free(line);
    run->replays = json_array();
    execution->command = run;
    cell_started(&execution->cell);
    if (run->words.count == 0)
        strv_add(&run->words, "--help");
    if (quoted_well)
        start_job(execution);
    else
        finish(execution, STATE_FAILED, "A quote in the %cellgate line is not closed.");
}

void command_interrupt(struct execution *execution)
{
    if (execution->command != NULL && execution->command->job != NULL)
        job_cancel(execution->command->job);
}
