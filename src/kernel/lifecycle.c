/* Interrupts, and the ways that a kernel is asked to end. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"
#include "kernel/internal.h"
#include "process/platform.h"

/* jupyter_client sends SIGTERM 2.5 s after its shutdown_request, and SIGKILL after 5 s. */
enum { RUNNER_EXIT_SECONDS = 3, CLOSING_SECONDS = 30, PARENT_CHECK_SECONDS = 1 };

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

static void interrupt(void *context)
{
    struct kernel *kernel = context;
    saving_release_cells(kernel);
    cancel_executions(&kernel->shell);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        supervisor_interrupt(kernel->runners[language].supervisor);
    observer_interrupt(kernel->observer);
}

static void on_sigint(void *context)
{
    struct kernel *kernel = context;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        supervisor_note_sigint(kernel->runners[language].supervisor);
    interrupt(kernel);
}

void handle_interrupt(struct request *request)
{
    interrupt(request->kernel);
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

static void begin_closing(void *context)
{
    struct kernel *kernel = context;
    if (kernel->closing)
        return;
    kernel->closing = true;
    loop_timer_start(kernel->loop, &kernel->closing_patience, CLOSING_SECONDS, give_up, kernel);
    shell_abort_queued(&kernel->shell);
    cancel_executions(&kernel->shell);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        supervisor_retire(kernel->runners[language].supervisor, RUNNER_EXIT_SECONDS, on_retired,
                          &kernel->runners[language]);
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
    begin_closing(kernel);
}

void lifecycle_stop_if_done(struct kernel *kernel)
{
    bool done =
        kernel->closing && !shell_is_busy(&kernel->shell) && kernel->shell.queue.first == NULL;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        done = done && kernel->runners[language].retired;
    if (done)
        loop_stop(kernel->loop);
}

static void on_parent_ended(void *context)
{
    struct kernel *kernel = context;
    loop_unwatch(kernel->loop, kernel->parent.fd);
    begin_closing(kernel);
}

static void check_parent(void *context)
{
    struct kernel *kernel = context;
    if (getppid() != kernel->parent.pid)
        begin_closing(kernel);
    else if (kernel->parent.fd < 0)
        loop_timer_start(kernel->loop, &kernel->parent.next_check, PARENT_CHECK_SECONDS,
                         check_parent, kernel);
}

/* A client that sets JPY_PARENT_PID does not want its kernel to outlive it. */
static void watch_parent(struct kernel *kernel)
{
    const char *launcher = getenv("JPY_PARENT_PID");
    kernel->parent = (struct parent_watch){.pid = getppid(), .fd = -1};
    if (launcher == NULL || strtol(launcher, NULL, 10) <= 1)
        return;
    kernel->parent.fd = platform_watch_process(kernel->parent.pid);
    if (kernel->parent.fd >= 0)
        loop_watch(kernel->loop, kernel->parent.fd, POLLIN, on_parent_ended, kernel);
    check_parent(kernel);
}

void lifecycle_init(struct kernel *kernel)
{
    loop_on_signal(kernel->loop, SIGINT, on_sigint, kernel);
    loop_on_signal(kernel->loop, SIGTERM, begin_closing, kernel);
    /* Under nohup a hang-up stays ignored. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        loop_on_signal(kernel->loop, SIGHUP, begin_closing, kernel);
    watch_parent(kernel);
}

void lifecycle_free(struct kernel *kernel)
{
    loop_forget_signal(kernel->loop, SIGINT, kernel);
    loop_forget_signal(kernel->loop, SIGTERM, kernel);
    loop_forget_signal(kernel->loop, SIGHUP, kernel);
    loop_timer_stop(kernel->loop, &kernel->closing_patience);
    loop_timer_stop(kernel->loop, &kernel->parent.next_check);
    loop_unwatch(kernel->loop, kernel->parent.fd);
    fs_close(&kernel->parent.fd);
}
