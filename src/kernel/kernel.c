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

enum { BIND_TRIES = 100, BIND_RETRY_US = 20000 };

static void show_wait(void *context, const char *sentence)
{
    struct kernel *kernel = context;
    struct execution *execution = any_running_execution(&kernel->runners[LANGUAGE_PYTHON]);
    execution = execution ? execution : any_running_execution(&kernel->runners[LANGUAGE_R]);
    if (execution != NULL)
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
    kernel->output = output_new(kernel->loop, kernel->recorder, catchup_publish, kernel);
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
    launching_free(kernel);
    observer_destroy(kernel->observer);
    dispatch_free(kernel);
    output_target_close(&kernel->background);
    output_destroy(kernel->output);
    catchup_free(kernel);
    recorder_destroy(kernel->recorder);
    json_decref(kernel->hello);
    strv_free(&kernel->notices);
    free(kernel->greeting);
    unseen_free(&kernel->unseen);
}

/* Under linger, the kernel before this one may be giving up these very ports. */
static char *open_ports(struct kernel *kernel, const char *path)
{
    bool picks = connection_lacks_ports(&kernel->connection);
    char *problem = wire_open(kernel->wire, &kernel->connection);
    for (int tries = 1; problem && kernel->settings->linger > 0 && tries < BIND_TRIES; tries++) {
        usleep(BIND_RETRY_US);
        replace_string(&problem, wire_open(kernel->wire, &kernel->connection));
    }
    return problem == NULL && picks ? connection_save(&kernel->connection, path) : problem;
}

static void work(struct kernel *kernel)
{
    char *forgotten_list = ipython_forgotten_list(&kernel->workspace, kernel->session.id);
    kernel->runner_options.forgotten_list = forgotten_list;
    kernel->runner_options.for_cache = kernel->settings->cache;
    build(kernel);
    info_await_hello(kernel);
    supervisor_prepare(kernel->runners[kernel->session.language].supervisor, NULL, NULL);
    publish_status(kernel, NULL, "starting");
    loop_run(kernel->loop);
    take_apart(kernel);
    unlink(forgotten_list);
    free(forgotten_list);
}

static char *serve(struct kernel *kernel, const char *path)
{
    kernel->wire = wire_new(kernel->loop, kernel->session.id);
    listing_init(kernel);
    char *problem = open_ports(kernel, path);
    char *connection_file = realpath(path, NULL);
    kernel->runner_options.connection_file = connection_file;
    if (problem == NULL && kernel->settings->linger > 0)
        problem = visitors_open(kernel);
    if (problem == NULL)
        work(kernel);
    wire_destroy(kernel->wire);
    visitors_close(kernel);
    listing_free(kernel);
    free(connection_file);
    return problem;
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

/* `tether` is -1 without linger. */
static char *run_gateway(const struct kernel_options *options, int tether)
{
    const char *python_name = options->python ? options->python : "python3";
    char *python = fs_find_program(python_name);
    struct kernel kernel = {
        .loop = loop_new(),
        .settings = options->settings,
        .runner_options = {.python = python,
                           .for_agent = text_is(options->settings->origin, "agent"),
                           .extra_arguments = options->extra_arguments},
        .session = {.settings = options->settings, .language = options->language},
        .linger = {.tether = {.fd = -1}},
        .last_callback_index = -1};
    id_uuid(kernel.session.id);
    if (tether >= 0)
        linger_take_tether(&kernel, tether);

    /* As with ipykernel, a file that is not there yet is the kernel's to write, and to remove. */
    bool owns_file = access(options->connection_file, F_OK) != 0 && errno == ENOENT;
    char *problem = NULL;
    if (owns_file)
        connection_invent(&kernel.connection);
    else
        problem = connection_load(&kernel.connection, options->connection_file);
    if (problem == NULL)
        problem = check_interpreter(&kernel, python_name);
    if (problem == NULL)
        problem = workspace_find(&kernel.workspace, kernel.settings);
    if (problem == NULL)
        problem = serve(&kernel, options->connection_file);
    if (owns_file)
        unlink(options->connection_file);
    linger_end(&kernel, problem);
    /* The tether says what went wrong, and exits accordingly. */
    if (tether >= 0)
        replace_string(&problem, NULL);
    if (kernel.tether != NULL)
        replace_string(&problem, tether_finish(kernel.tether));

    loop_destroy(kernel.loop);
    workspace_free(&kernel.workspace);
    connection_free(&kernel.connection);
    free(python);
    return problem;
}

char *kernel_run(const struct kernel_options *options)
{
    /* Both would end the gateway over a write that can simply fail. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    child_raise_own_descriptor_limit();
    if (options->settings->linger == 0)
        return run_gateway(options, -1);

    bool is_gateway = false;
    int socket = tether_split(&is_gateway);
    if (socket < 0)
        return xasprintf("cannot start the kernel's own process: %s", strerror(errno));
    if (is_gateway)
        return run_gateway(options, socket);
    struct loop *loop = loop_new();
    char *problem = tether_finish(tether_new(loop, socket));
    loop_destroy(loop);
    return problem;
}
