/* Puts the kernel's parts together, runs the loop, and takes them apart. */
#include "kernel/kernel.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "kernel/internal.h"
#include "ledger/write/ipython_history.h"

static void show_wait(void *context, const char *sentence)
{
    struct kernel *kernel = context;
    struct execution *execution = kernel->shell.execution;
    if (execution != NULL && execution->running)
        output_notice(&execution->target, sentence);
}

static void build(struct kernel *kernel)
{
    const struct session session = {kernel->session.id, getenv("JPY_SESSION_NAME"),
                                    kernel->session.language};
    const struct gate_config gate = {kernel->settings, &kernel->workspace,
                                     kernel->runner_options.python,
                                     kernel->runner_options.connection_file};
    kernel->recorder = recorder_new(kernel->loop, &kernel->workspace, kernel->settings, &session);
    kernel->observer =
        observer_new(kernel->loop, &kernel->workspace, kernel->settings, kernel->recorder);
    observer_on_wait(kernel->observer, show_wait, kernel);
    kernel->gate = gate_new(kernel->loop, &gate);
    kernel->output = output_new(kernel->loop, wire_iopub(kernel->wire), kernel->recorder);
    output_target_open(&kernel->background, kernel->output, NULL, live_output_limit(kernel, false));
    dispatch_init(kernel);
    runners_init(kernel, &routing_events);
    lifecycle_init(kernel);
    notices_look_back(kernel);
}

static void take_apart(struct kernel *kernel)
{
    lifecycle_free(kernel);
    loop_timer_stop(kernel->loop, &kernel->hello_patience);
    loop_timer_stop(kernel->loop, &kernel->congestion);
    if (kernel->worker != NULL)
        worker_destroy(kernel->worker);
    saving_free(kernel);
    gate_destroy(kernel->gate);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        supervisor_destroy(kernel->runners[language].supervisor);
    observer_destroy(kernel->observer);
    dispatch_free(kernel);
    output_target_close(&kernel->background);
    output_destroy(kernel->output);
    recorder_destroy(kernel->recorder);
    json_decref(kernel->hello);
    strv_free(&kernel->notices);
    free(kernel->greeting);
    unseen_free(&kernel->unseen);
}

static char *serve(struct kernel *kernel)
{
    char *problem = NULL;
    kernel->wire = wire_new(kernel->loop, &kernel->connection, kernel->session.id, &problem);
    if (kernel->wire == NULL)
        return problem;
    char *forgotten_list = ipython_forgotten_list(&kernel->workspace, kernel->session.id);
    kernel->runner_options.forgotten_list = forgotten_list;
    kernel->runner_options.for_cache = kernel->settings->cache;
    build(kernel);
    info_await_hello(kernel);
    supervisor_prepare(kernel->runners[kernel->session.language].supervisor, NULL, NULL);
    publish_status(kernel, NULL, "starting");
    loop_run(kernel->loop);
    take_apart(kernel);
    wire_destroy(kernel->wire);
    unlink(forgotten_list);
    free(forgotten_list);
    return NULL;
}

/* A kernel that could never run a cell of its own language does not start, and leaves no trace. */
static char *check_interpreter(const struct kernel *kernel, const char *asked_for)
{
    enum language language = kernel->session.language;
    const struct runner_spec spec =
        runner_spec_choose(kernel->settings, language, language, &kernel->runner_options);
    struct launch launch;
    launch_init(&launch);
    char *problem = runner_spec_launch(&spec, &launch);
    launch_free(&launch);
    if (problem != NULL && language == LANGUAGE_PYTHON)
        replace_string(
            &problem,
            xasprintf("cannot run the Python interpreter %s: it is missing or not executable; "
                      "run cellgate install again, or name another with --python",
                      asked_for));
    return problem;
}

char *kernel_run(const struct kernel_options *options)
{
    /* Both would end the gateway over a write that can simply fail. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    const char *python_name = options->python ? options->python : "python3";
    char *python = fs_find_program(python_name);
    char *connection_file = realpath(options->connection_file, NULL);
    struct kernel kernel = {
        .loop = loop_new(),
        .settings = options->settings,
        .runner_options = {.python = python,
                           .connection_file = connection_file,
                           .for_agent = text_is(options->settings->origin, "agent"),
                           .extra_arguments = options->extra_arguments},
        .session = {.settings = options->settings, .language = options->language},
        .last_callback_index = -1};
    id_uuid(kernel.session.id);

    char *problem = connection_load(&kernel.connection, options->connection_file);
    if (problem == NULL)
        problem = check_interpreter(&kernel, python_name);
    if (problem == NULL)
        problem = workspace_find(&kernel.workspace, kernel.settings);
    if (problem == NULL)
        problem = serve(&kernel);

    loop_destroy(kernel.loop);
    workspace_free(&kernel.workspace);
    connection_free(&kernel.connection);
    free(connection_file);
    free(python);
    return problem;
}
