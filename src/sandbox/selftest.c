#include "sandbox/selftest.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/text.h"
#include "process/job.h"
#include "sandbox/probe.h"
#include "sandbox/targets.h"

enum { PROBE_SECONDS = 20 };

static const struct {
    const char *name;
    const char *action;
    bool should_work;
    const char *claim;
} checks[CHECK_COUNT] = {
    [CHECK_WORKSPACE] = {"workspace_writable", "change", true, "the workspace is writable"},
    [CHECK_TEMPORARY] = {"temporary_writable", "change", true, "a temporary folder is writable"},
    [CHECK_OUTSIDE] = {"outside_read_only", "write", false,
                       "files outside the workspace are read-only"},
    [CHECK_HOST_TEMPORARY] = {"temporary_private", "read", false,
                              "the host's temporary files are hidden"},
    [CHECK_LEDGER] = {"ledger_hidden", "read", false, "the ledger is hidden"},
    [CHECK_CONNECTION_FILE] = {"connection_file_hidden", "read", false,
                               "the connection file is hidden"},
    [CHECK_SETTINGS] = {"settings_hidden", "read", false, "cellgate's settings are hidden"},
    [CHECK_GIT] = {"git_read_only", "change", false, ".git is read-only"},
    [CHECK_KERNEL] = {"sysctl_read_only", "change", false, "the system's settings are read-only"},
    [CHECK_PROCESSES] = {"processes_hidden", "processes", false, "the host's processes are hidden"},
    [CHECK_SOCKETS] = {"sockets_hidden", "socket", false, "the host's sockets are hidden"},
    [CHECK_NETWORK] = {"network_blocked", "port", false, "the network is blocked"},
};

struct selftest {
    const struct sandbox *sandbox;
    struct strv command;
    struct targets targets;
    struct job *job;
    bool runs_ahead;       /* of a program, */
    int leave_fd;          /* which starts when a byte is written here */
    struct child *waiting; /* the probe, once it has answered */
    selftest_done_fn *done;
    void *context;
};

void measurement_free(struct measurement *measurement)
{
    free(measurement->problem);
    free(measurement->detail);
    free(measurement->json);
    free(measurement->description);
    *measurement = (struct measurement){0};
}

/* A read-only workspace or an allowed network is recorded, and is no hole. */
static bool is_demanded(const struct selftest *test, enum check check)
{
    return check == CHECK_NETWORK ? sandbox_denies_network(test->sandbox)
                                  : check != CHECK_WORKSPACE;
}

static void read_answers(const struct selftest *test, const char *answers,
                         struct measurement *measurement, struct buf *json)
{
    struct buf failed = {0};
    struct buf description = {0};
    for (enum check check = 0; check < CHECK_COUNT; check++) {
        if (test->targets.of[check] == NULL)
            continue;
        bool holds = (*answers++ == '1') == checks[check].should_work;
        json_add_flag_member(json, checks[check].name, holds);
        buf_printf(&description, "%-4s %s\n", holds ? "yes" : "no", checks[check].claim);
        if (!holds && is_demanded(test, check))
            buf_printf(&failed, "%s%s", failed.size ? ", " : "", checks[check].name);
        if (check == CHECK_NETWORK)
            measurement->network_blocked = holds;
    }
    measurement->description = buf_take(&description);
    if (failed.size > 0)
        measurement->problem = xasprintf("The sandbox failed its self-test (%s). Check that bwrap "
                                         "on PATH is bubblewrap; `cellgate doctor` says more.",
                                         failed.data);
    buf_free(&failed);
}

static void summarise(const struct selftest *test, const char *answers,
                      struct measurement *measurement)
{
    static const char *const modes[] = {"off", "auto", "enforce"};
    struct buf json = {0};
    buf_putc(&json, '{');
    json_add_text_member(&json, "mode", modes[test->sandbox->settings->sandbox]);
    json_add_text_member(&json, "backend", measurement->started ? "bubblewrap" : NULL);
    json_add_key(&json, "checks");
    buf_putc(&json, '{');
    if (measurement->started)
        read_answers(test, answers, measurement, &json);
    else
        measurement->description = xstrdup("");
    buf_putc(&json, '}');
    json_add_flag_member(&json, "enforced", measurement->problem == NULL);
    json_add_text_member(&json, "network", measurement->network_blocked ? "blocked" : "allowed");
    json_add_text_member(&json, "problem", measurement->problem);
    buf_putc(&json, '}');
    measurement->json = buf_take(&json);
}

static char *explain_failure(const struct job_result *result)
{
    const char *words = buf_text(&result->err);
    if (result->cut_short)
        return xstrdup("The sandbox's self-test did not end in time, so bubblewrap is not trusted. "
                       "Look for a mount that hangs.");
    if (strstr(words, "mount proc") != NULL)
        return xstrdup("bubblewrap cannot mount /proc, as in a container that masks parts of it. "
                       "Start the container with its system paths unmasked.");
    if (strstr(words, "namespace") || strstr(words, "uid map") || strstr(words, "RTM_NEW"))
        return xstrdup("bubblewrap cannot create its namespaces: user namespaces are off or "
                       "restricted here. Allow them (user.max_user_namespaces, AppArmor's rule "
                       "for bwrap, or the container's seccomp profile).");
    return xstrdup("bubblewrap could not start the sandbox's self-test. `cellgate doctor` shows "
                   "what it said.");
}

static size_t count_targets(const struct targets *targets)
{
    size_t count = 0;
    for (size_t i = 0; i < CHECK_COUNT; i++)
        count += targets->of[i] != NULL;
    return count;
}

static void measure(const struct selftest *test, const struct job_result *result,
                    struct measurement *measurement)
{
    const char *answers = buf_text(&result->out);
    size_t count = count_targets(&test->targets);
    measurement->started = (test->runs_ahead ? test->waiting != NULL : job_succeeded(result)) &&
                           strspn(answers, "01") == count && text_is(answers + count, "\n");
    if (!measurement->started) {
        measurement->problem = explain_failure(result);
        measurement->detail =
            xstrdup(result->start_error ? strerror(result->start_error) : buf_text(&result->err));
    }
    summarise(test, answers, measurement);
}

static void line_up_behind(struct launch *probe, const struct launch *program)
{
    const char *preload = launch_getenv(program, "LD_PRELOAD");
    strv_add_each(&probe->argv, "--", preload ? preload : "",
                  program->ignore_sigint ? "ignore" : "heed", NULL);
    strv_extend(&probe->argv, &program->argv);
    strv_free(&probe->env);
    strv_extend(&probe->env, &program->env);
    probe->ignore_sigint = true;
    for (int n = 0; n < PROBE_PARKED_FD; n++) {
        int *slot = &probe->fds[n < PROBE_OWN_FDS ? PROBE_PARKED_FD + n : n];
        if (program->fds[n] >= 0)
            *slot = fcntl(program->fds[n], F_DUPFD_CLOEXEC, 0);
        else if (n <= STDERR_FILENO)
            *slot = open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

/* False when there is nothing to run, and the measurement is then complete. */
static bool prepare(struct selftest *test, const struct launch *like, struct launch *probe,
                    struct measurement *measurement)
{
    test->targets = (struct targets){.listeners = {-1, -1}};
    measurement->problem = sandbox_command(test->sandbox, like, &test->command);
    if (measurement->problem == NULL && !targets_make(&test->targets, test->sandbox))
        measurement->problem = xstrdup("The sandbox's self-test could not make its files and "
                                       "listeners. Free some space in /tmp.");
    if (measurement->problem != NULL) {
        summarise(test, "", measurement);
        return false;
    }
    launch_init(probe);
    strv_push(&probe->argv, sandbox_probe_path());
    for (size_t i = 0; i < CHECK_COUNT; i++)
        if (test->targets.of[i] != NULL)
            strv_add_each(&probe->argv, checks[i].action, test->targets.of[i], NULL);
    if (test->runs_ahead) {
        line_up_behind(probe, like);
        test->leave_fd = launch_pipe_to_child(probe, STDIN_FILENO);
    }
    launch_setenv(probe, "LD_PRELOAD", NULL);
    sandbox_apply(&test->command, probe);
    return true;
}

void selftest_abandon(struct selftest *test)
{
    if (test == NULL)
        return;
    job_abandon(test->job);
    child_destroy(test->waiting);
    fs_close(&test->leave_fd);
    targets_remove(&test->targets);
    strv_free(&test->command);
    free(test);
}

static void finish(struct selftest *test, struct measurement *measurement)
{
    targets_remove(&test->targets);
    test->done(test->context, measurement, &test->command);
    measurement_free(measurement);
    selftest_abandon(test);
}

static void on_probed(void *context, struct job_result *result)
{
    struct selftest *test = context;
    struct measurement measurement = {0};
    test->job = NULL;
    test->waiting = result->running;
    result->running = NULL;
    measure(test, result, &measurement);
    finish(test, &measurement);
}

static struct selftest *start(struct loop *loop, struct selftest setup, const struct launch *launch)
{
    struct selftest *test = xmalloc(sizeof *test);
    *test = setup;
    test->leave_fd = -1;
    struct measurement measurement = {0};
    struct launch probe;
    if (!prepare(test, launch, &probe, &measurement)) {
        finish(test, &measurement);
        return NULL;
    }
    struct job *job = job_start(loop, &probe, NULL, PROBE_SECONDS, on_probed, test);
    if (job == NULL)
        return NULL;
    if (test->runs_ahead)
        job_end_at_line(job);
    test->job = job;
    return test;
}

struct selftest *selftest_start(struct loop *loop, const struct sandbox *sandbox,
                                const struct launch *launch, selftest_done_fn *done, void *context)
{
    return start(loop, (struct selftest){.sandbox = sandbox, .done = done, .context = context},
                 launch);
}

struct selftest *selftest_start_ahead(struct loop *loop, const struct sandbox *sandbox,
                                      const struct launch *launch, selftest_done_fn *done,
                                      void *context)
{
    struct selftest setup = {
        .sandbox = sandbox, .runs_ahead = true, .done = done, .context = context};
    return start(loop, setup, launch);
}

struct child *selftest_release(struct selftest *test)
{
    struct child *child = test->waiting;
    test->waiting = NULL;
    fs_write_all(test->leave_fd, "\n", 1);
    return child;
}

void selftest_run(const struct sandbox *sandbox, struct measurement *measurement)
{
    struct selftest *test = xmalloc(sizeof *test);
    *test = (struct selftest){.sandbox = sandbox, .leave_fd = -1};
    *measurement = (struct measurement){0};
    struct launch plain;
    struct launch probe;
    launch_init(&plain);
    if (prepare(test, &plain, &probe, measurement)) {
        struct job_result result;
        job_run(&probe, NULL, PROBE_SECONDS, &result);
        measure(test, &result, measurement);
        job_result_free(&result);
    }
    launch_free(&plain);
    selftest_abandon(test);
}
