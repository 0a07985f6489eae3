/* A cell's life in the kernel: what it holds beside the transaction, and which runner it has. */
#include <stdlib.h>

#include "base/fs.h"
#include "base/text.h"
#include "kernel/internal.h"

enum { USUAL_LIVE_LIMIT = 1000000 };

/* A client without a keyboard is saving the notebook, and must get all of its output. */
uint64_t live_output_limit(const struct kernel *kernel, bool headless)
{
    uint64_t limit = kernel->settings->live_output_limit;
    if (limit != LIMIT_UNSET)
        return limit;
    return headless ? 0 : USUAL_LIVE_LIMIT;
}

struct execution *execution_new(struct request *request, const struct cell_ports *ports,
                                const json_t *content, const json_t *metadata)
{
    struct kernel *kernel = request->kernel;
    struct execution *execution = xmalloc(sizeof *execution);
    *execution = (struct execution){
        .kernel = kernel, .shell = request->shell, .request = request, .claim = -1};
    cell_init(&execution->cell, &kernel->session, ports, content, metadata);
    output_target_open(&execution->target, kernel->output, request->message->body[BODY_HEADER],
                       live_output_limit(kernel, !json_flag(content, "allow_stdin", true)));
    execution->target.muted = execution->cell.hidden;
    /* A command shows what the ledger holds; a copy there would outlive `forget`. */
    execution->target.unrecorded = execution->cell.record->is_command;
    return execution;
}

void execution_begin(struct execution *execution)
{
    execution->outer = execution->shell->execution;
    execution->shell->execution = execution;
    if (execution->kernel->closing)
        cell_cancel(&execution->cell);
    cell_begin(&execution->cell);
}

void execution_free(struct execution *execution)
{
    output_target_close(&execution->target);
    fs_close(&execution->claim);
    cell_free(&execution->cell);
    json_decref(execution->done);
    blob_unref(execution->payload);
    blob_unref(execution->withheld_error);
    blob_unref(execution->expression_values);
    free(execution);
}

struct runner *execution_runner(const struct execution *execution)
{
    return &execution->kernel->runners[execution->cell.record->language];
}

const char *execution_subshell(const struct execution *execution)
{
    return execution->needs_all_shells ? NULL : execution->shell->id;
}

static bool runs_in(const struct execution *execution, const struct runner *runner)
{
    return execution != NULL && execution->running && execution_runner(execution) == runner;
}

struct execution *running_execution(const struct runner *runner, const char *subshell)
{
    for (const struct shell *shell = &runner->kernel->shell; shell != NULL; shell = shell->next) {
        if (!runs_in(shell->execution, runner))
            continue;
        const char *own = execution_subshell(shell->execution);
        if (subshell == NULL ? own == NULL : text_is(own, subshell))
            return shell->execution;
    }
    return NULL;
}

struct execution *any_running_execution(const struct runner *runner)
{
    const struct shell *shell = &runner->kernel->shell;
    while (shell != NULL && !runs_in(shell->execution, runner))
        shell = shell->next;
    return shell ? shell->execution : NULL;
}

struct execution *outermost_execution(const struct shell *shell)
{
    struct execution *execution = shell->execution;
    while (execution != NULL && execution->outer != NULL)
        execution = execution->outer;
    return execution;
}
