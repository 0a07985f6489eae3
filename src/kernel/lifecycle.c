/* Interrupts, and the ways that a kernel is asked to end. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "kernel/internal.h"

/* jupyter_client sends SIGTERM 2.5 s after its shutdown_request, and SIGKILL after 5 s. */
enum { RUNNER_EXIT_SECONDS = 3, CLOSING_SECONDS = 30 };
/* For a kernel that saves first: how long its interrupted cell, and then the save, may take. */
enum { LAST_CELL_SECONDS = 5, LAST_SAVE_SECONDS = 15 };

static void cancel_executions(struct shell *shell)
{
    for (struct execution *each = shell->execution, *outer; each != NULL; each = outer) {
        outer = each->outer;
        command_interrupt(each);
        caching_interrupt(each);
        cell_cancel(&each->cell); /* which may free it */
    }
    prompt_stop_waiting(shell);
}

/* As on ipykernel it is the main shell's. With nothing there to stop, it is the subshells'. */
void lifecycle_interrupt(struct kernel *kernel)
{
    bool is_for_all = kernel->closing || !shell_is_busy(&kernel->shell);
    saves_release_cells(kernel);
    for (struct shell *shell = &kernel->shell; shell; shell = is_for_all ? shell->next : NULL) {
        cancel_executions(shell);
        for (enum language language = 0; language < LANGUAGE_COUNT; language++)
            supervisor_interrupt(kernel->runners[language].supervisor, shell->id);
    }
    observer_interrupt(kernel->observer);
    launching_give_up(kernel);
}

static void on_sigint(void *context)
{
    struct kernel *kernel = context;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        supervisor_note_sigint(kernel->runners[language].supervisor);
    lifecycle_interrupt(kernel);
}

void handle_interrupt(struct request *request)
{
    lifecycle_interrupt(request->kernel);
    struct buf content = {0};
    buf_puts(&content, "{\"status\":\"ok\"}");
    request_answer(request, &content);
}

static void on_retired(void *context)
{
    struct runner *runner = context;
    runner->retired = true;
}

/* The next opener of the ledger marks what was unfinished as abandoned. */
static void give_up(void *context)
{
    log_error("the running cell could not be finished in %d seconds; exiting", CLOSING_SECONDS);
    _exit(EXIT_FAILURE);
}

static void stop_taking_cells(struct kernel *kernel)
{
    if (kernel->closing)
        return;
    kernel->closing = true;
    loop_timer_start(kernel->loop, &kernel->closing_patience, CLOSING_SECONDS, give_up, kernel);
    for (struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next) {
        shell_abort_queued(shell);
        cancel_executions(shell);
    }
}

void lifecycle_close(void *context)
{
    struct kernel *kernel = context;
    if (kernel->is_retiring)
        return;
    kernel->is_retiring = true;
    kernel->saves_last = false;
    loop_timer_stop(kernel->loop, &kernel->saving_patience);
    stop_taking_cells(kernel);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        supervisor_retire(kernel->runners[language].supervisor, RUNNER_EXIT_SECONDS, on_retired,
                          &kernel->runners[language]);
    launching_give_up(kernel);
}

void lifecycle_save_and_close(struct kernel *kernel, const char *reason)
{
    if (kernel->closing)
        return;
    for (const struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next)
        if (shell->execution != NULL && shell->execution->running)
            output_notice(&shell->execution->target, reason);
    kernel->saves_last = true;
    loop_timer_start(kernel->loop, &kernel->saving_patience, LAST_CELL_SECONDS, lifecycle_close,
                     kernel);
    stop_taking_cells(kernel);
    lifecycle_interrupt(kernel);
}

void handle_shutdown(struct request *request)
{
    struct kernel *kernel = request->kernel;
    struct buf content = {0};
    struct buf copy = {0};
    buf_puts(&content, "{\"status\":\"ok\"");
    json_add_flag_member(&content, "restart",
                         json_flag(request->message->content, "restart", false));
    buf_putc(&content, '}');
    buf_add(&copy, content.data, content.size);
    request_publish(request, "shutdown_reply", &copy);
    request_answer(request, &content);
    lifecycle_close(kernel);
}

void lifecycle_stop_if_done(struct kernel *kernel)
{
    if (kernel->saves_last && !shells_are_busy(kernel)) {
        kernel->saves_last = false;
        loop_timer_start(kernel->loop, &kernel->saving_patience, LAST_SAVE_SECONDS, lifecycle_close,
                         kernel);
        saving_settle(kernel, lifecycle_close, kernel);
    }
    bool done = kernel->closing && !shells_have_work(kernel);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        done = done && kernel->runners[language].retired;
    if (done && launching_wind_up(kernel))
        loop_stop(kernel->loop);
}

void lifecycle_init(struct kernel *kernel)
{
    loop_on_signal(kernel->loop, SIGINT, on_sigint, kernel);
    loop_on_signal(kernel->loop, SIGTERM, lifecycle_close, kernel);
    /* Under nohup a hang-up stays ignored. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        loop_on_signal(kernel->loop, SIGHUP, lifecycle_close, kernel);
    /* Under linger the client is the tether's parent. */
    if (kernel->settings->linger == 0 && parent_asks_for_watch())
        parent_watch_start(&kernel->parent, kernel->loop, lifecycle_close, kernel);
}

void lifecycle_free(struct kernel *kernel)
{
    loop_forget_signal(kernel->loop, SIGINT, kernel);
    loop_forget_signal(kernel->loop, SIGTERM, kernel);
    loop_forget_signal(kernel->loop, SIGHUP, kernel);
    loop_timer_stop(kernel->loop, &kernel->closing_patience);
    loop_timer_stop(kernel->loop, &kernel->saving_patience);
    parent_watch_stop(&kernel->parent);
}
