/*
 * cellgate run: records a program, as a cell or as a job of the cell whose ticket it inherited.
 * It stays out of the program's way: the descriptors, the process group and the ending are its.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/monitor.h"
#include "cli/cli.h"
#include "config/job.h"
#include "ledger/platform.h"
#include "process/platform.h"

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%="
/* For the processes that a program leaves behind, which are mostly about to end too. */
#define GRACE_SECONDS 2.0

enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127, STATUS_OF_SIGNAL = 128 };

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

struct run {
    struct launch launch;
    char *file;
    bool is_step; /* Slurm signals each of a step's processes itself */
    struct monitor_job job;
    struct loop *loop;
    struct timer grace;
    pid_t child;
    int status;
    struct rusage usage;
};

static _Atomic pid_t signalled_child;

/* A terminal's signals, which the system sends, reach the whole group. */
static void pass_on(int number, siginfo_t *signal, void *context)
{
    int saved = errno;
    pid_t child = signalled_child;
    if (child != 0 && signal->si_code <= 0 && signal->si_pid != child)
        kill(child, number);
    errno = saved;
}

static _Noreturn void become_program(const struct run *run)
{
    char **argv = run->launch.argv.items;
    signal(SIGXFSZ, SIG_DFL);
    execvpe(run->file ? run->file : argv[0], argv, run->launch.env.items);
    int cause = errno;
    log_error("cannot run %s: %s", argv[0], strerror(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE);
}

static void stop_waiting(void *loop)
{
    loop_stop(loop);
}

static void on_child(void *context)
{
    struct run *run = context;
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0)
            loop_stop(run->loop);
        if (ended.si_pid == 0)
            return;
        if (ended.si_pid != run->child) {
            waitpid(ended.si_pid, NULL, 0);
            continue;
        }
        signalled_child = 0;
        wait4(run->child, &run->status, 0, &run->usage);
        run->child = 0;
        loop_timer_start(run->loop, &run->grace, GRACE_SECONDS, stop_waiting, run->loop);
    }
}

static void run_program(struct run *run)
{
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    platform_adopt_orphans();
    /* Were it left ignored, a quick program would end unheard, and be waited for without end. */
    void (*inherited)(int) = signal(SIGCHLD, SIG_DFL);
    run->child = fork();
    if (run->child == 0) {
        signal(SIGCHLD, inherited);
        platform_die_with_parent();
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        become_program(run);
    }
    if (run->child < 0) {
        log_error("cannot start a process: %s", strerror(errno));
        run->status = W_EXITCODE(STATUS_NOT_RUNNABLE, 0);
        return;
    }
    signalled_child = run->is_step ? 0 : run->child;
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
        sigaction(passed_signals[i], &action, NULL);
    loop_on_signal(run->loop, SIGCHLD, on_child, run);
    sigdelset(&mask, SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    loop_run(run->loop);
    loop_timer_stop(run->loop, &run->grace);
    loop_forget_signal(run->loop, SIGCHLD, run);
}

static char *spell_line(const struct strv *words)
{
    struct buf line = {0};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        bool is_plain = *word != '\0' && word[strspn(word, PLAIN_IN_SHELL)] == '\0';
        buf_printf(&line, "%s%s", i > 0 ? " " : "", is_plain ? "" : "'");
        for (; *word != '\0'; word++)
            *word == '\'' ? buf_puts(&line, "'\\''") : buf_putc(&line, *word);
        buf_puts(&line, is_plain ? "" : "'");
    }
    return buf_take(&line);
}

static void be_a_cell(struct run *run, const struct cli *cli)
{
    struct utsname names = {0};
    uname(&names);
    char *here = realpath(".", NULL);
    const char *folder = here ? fs_path_within(cli->workspace.root, here) : NULL;
    id_short('c', run->job.cell_id);
    id_short('j', run->job.mark.ticket);
    run->job.command = (struct job_command){.line = spell_line(&cli->operands),
                                            .folder = xstrdup(folder ? folder : ""),
                                            .host = xstrdup(names.nodename),
                                            .boot = platform_boot_id(),
                                            .pid_space = platform_pid_space(),
                                            .pid = getpid(),
                                            .pid_start = platform_process_start(getpid()),
                                            .started_us = (int64_t)(clock_wall() * 1e6),
                                            .status = -1};
    free(here);
}

static int64_t count_in(const char *variable)
{
    const char *text = getenv(variable);
    int64_t count = text ? strtoll(text, NULL, 10) : 0;
    return count > 0 ? count : 1;
}

/* False when no cell started this. */
static bool take_ticket(struct run *run, struct cli *cli)
{
    const char *job = getenv(JOB_VARIABLE);
    const char *root = getenv(JOB_WORKSPACE_VARIABLE);
    const char *settings = getenv(JOB_SETTINGS_VARIABLE);
    struct strv words = {0};
    strv_split(&words, job ? job : "", ' ');
    bool has_ticket = words.count == 3 && is_short_id(words.items[0], 'c') &&
                      is_short_id(words.items[1], 'j') && root != NULL && root[0] == '/';
    if (has_ticket) {
        snprintf(run->job.cell_id, SHORT_ID_SIZE, "%s", words.items[0]);
        snprintf(run->job.mark.ticket, SHORT_ID_SIZE, "%s", words.items[1]);
        run->is_step = text_is(words.items[2], "srun");
        run->job.mark.runs = run->is_step ? count_in("SLURM_STEP_NUM_TASKS")
                             : text_is(words.items[2], "sbatch")
                                 ? count_in("SLURM_ARRAY_TASK_COUNT")
                                 : 1;
        replace_string(&cli->workspace.root, xstrdup(root));
        strv_free(&words);
        strv_split(&words, settings ? settings : "", '\n');
        strv_extend(&words, &cli->assignments);
        for (size_t i = 0; i < words.count; i++)
            free(settings_assign(&cli->settings, words.items[i]));
    }
    strv_free(&words);
    return has_ticket;
}

static void prepare_launch(struct run *run, char *const *words)
{
    static const char *const own[] = {JOB_VARIABLE, JOB_PROGRAM_VARIABLE, JOB_WORKSPACE_VARIABLE,
                                      JOB_SETTINGS_VARIABLE, JOB_FILE_VARIABLE};
    launch_init(&run->launch);
    for (; *words != NULL; words++)
        strv_add(&run->launch.argv, *words);
    run->file = getenv(JOB_FILE_VARIABLE);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        launch_setenv(&run->launch, own[i], NULL);
}

static int64_t microseconds(struct timeval time)
{
    return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void record(struct run *run, struct cli *cli)
{
    if (!take_ticket(run, cli))
        be_a_cell(run, cli);
    id_short('j', run->job.mark.run);
    run->loop = loop_new();
    struct monitor *monitor =
        monitor_new(run->loop, &cli->workspace, &cli->settings, &run->job, &run->launch);
    if (monitor == NULL) {
        log_error("this runs unrecorded, since no report can be left in %s/" JOB_INBOX ": %s",
                  cli->workspace.root, strerror(errno));
        become_program(run);
    }
    run_program(run);
    if (!monitor_end(monitor, run->status,
                     microseconds(run->usage.ru_utime) + microseconds(run->usage.ru_stime),
                     run->usage.ru_maxrss))
        log_error("a report could not be left in %s/" JOB_INBOX ", so the record has a gap: %s",
                  cli->workspace.root, strerror(errno));
    loop_destroy(run->loop);
}

static enum exit_status end_as(int status)
{
    if (WIFEXITED(status))
        return (enum exit_status)WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    return (enum exit_status)(STATUS_OF_SIGNAL + WTERMSIG(status));
}

static enum exit_status run_command(int argc, char **argv)
{
    struct cli cli;
    struct run run = {0};
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 1, SIZE_MAX);
    /* The tracer put this in a job's way, and the job must run whatever is wrong here. */
    bool is_unasked = getenv(JOB_FILE_VARIABLE) != NULL && cli.operands.count > 0;
    if (status != EXIT_FINE && !is_unasked)
        return cli_end(&cli, status);
    prepare_launch(&run, cli.operands.items);
    if (status != EXIT_FINE)
        become_program(&run);
    record(&run, &cli);
    job_report_free(&(struct job_report){.command = run.job.command});
    launch_free(&run.launch);
    cli_end(&cli, EXIT_FINE);
    return end_as(run.status);
}

const struct command command_run_program = {
    .name = "run",
    .arguments = "-- COMMAND [ARGUMENT]...",
    .summary = "Record a program, such as a batch job or a Dask worker, as one cell",
    .options =
        "  Started by a cell, it is a part of that cell. The exit status is the program's.\n",
    .access = NOTEBOOK_NOBODY,
    .run = run_command,
};
