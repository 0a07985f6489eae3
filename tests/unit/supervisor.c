/* "A handle need not be to a child": here the runner is no process at all. */
#include "supervisor/supervisor.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "unit.h"

static struct trial {
    struct loop *loop;
    struct supervisor *supervisor;
    struct handle handle;
    int requests; /* the runner's stdin and stdout */
    int frames;
    int last_signal;
    bool destroyed;
    struct outcome outcome;
} trial;

static void note_signal(struct handle *handle, int number)
{
    trial.last_signal = number;
}

static void note_destruction(struct handle *handle)
{
    trial.destroyed = true;
}

static void say(const char *line)
{
    assert_true(fs_write_all(trial.frames, line, strlen(line)));
    loop_run(trial.loop);
}

static void stand_in(void *context, struct launch *launch)
{
    static const struct handle_kind kind = {note_signal, note_destruction};
    trial.handle = (struct handle){.kind = &kind};
    trial.requests = dup(launch->fds[STDIN_FILENO]);
    trial.frames = dup(launch->fds[STDOUT_FILENO]);
    supervisor_launch(trial.supervisor, &(struct confinement){.handle = &trial.handle});
}

static void on_prepared(void *context, enum readiness readiness, const char *detail)
{
    assert_int_equal(readiness, RUNNER_READY);
    loop_stop(trial.loop);
}

static void on_started(void *context)
{
    loop_stop(trial.loop);
}

static void on_done(void *context, const struct outcome *outcome)
{
    trial.outcome = *outcome;
}

static void a_runner_is_interrupted_and_lost_through_its_handle(void **unused)
{
    struct settings settings;
    settings_init(&settings);
    strv_add(&settings.runner, "never-started");
    const struct runner_spec spec = runner_spec_choose(&settings, LANGUAGE_PYTHON, LANGUAGE_PYTHON,
                                                       &(struct runner_options){0});
    const struct runner_events events = {0};
    trial.loop = loop_new();
    trial.supervisor = supervisor_new(trial.loop, &(struct supervisor_config){.spec = &spec,
                                                                              .settings = &settings,
                                                                              .confine = stand_in,
                                                                              .events = &events});
    supervisor_prepare(trial.supervisor, on_prepared, NULL);
    say("{\"type\":\"ready\"}\n");
    supervisor_run(trial.supervisor, &(struct task){.code = "", .started = on_started}, on_done,
                   NULL);
    say("{\"type\":\"started\",\"id\":\"1\"}\n");

    supervisor_interrupt(trial.supervisor, NULL);
    assert_int_equal(trial.last_signal, SIGINT);

    trial.handle.ended(trial.handle.context, &(struct process_end){.is_certain = false});
    assert_true(trial.destroyed);
    assert_int_equal(trial.outcome.state, STATE_WORKER_DIED);
    assert_int_equal(trial.outcome.reset, RESET_NOT_RESET);
    assert_true(trial.outcome.cpu_seconds < 0);

    supervisor_destroy(trial.supervisor);
    loop_destroy(trial.loop);
    settings_free(&settings);
    close(trial.requests);
    close(trial.frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_runner_is_interrupted_and_lost_through_its_handle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
