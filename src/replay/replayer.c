#include "replay/replayer.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "lineage/replayable.h"
#include "supervisor/supervisor.h"

enum { EXIT_GRACE = 5, ENVIRONMENT_PATIENCE = 10 };

struct replayer {
    struct loop *loop;
    struct replayer_setup setup;
    struct supervisor *supervisor;
    bool awaits_environment;
    long long count;
    struct played played;
};

/* A runner can report any name, so only these are heeded. One that was unset is null. */
void replayer_set_variables(const json_t *variables, struct launch *launch)
{
    static const char *const names[] = {"PYTHONPATH", "PYTHONHASHSEED", "R_LIBS"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_object_get(variables, names[i]) != NULL)
            launch_setenv(launch, names[i], json_text(variables, names[i]));
}

static void confine(void *context, struct launch *launch)
{
    struct replayer *replayer = context;
    const struct replayer_setup *setup = &replayer->setup;
    char *problem = NULL;
    replace_string(&launch->folder, xstrdup(setup->folder));
    launch_setenv(launch, "PWD", setup->folder);
    replayer_set_variables(setup->variables, launch);
    strv_extend(&launch->readable, setup->readable);
    if (setup->sandbox != NULL) {
        problem = sandbox_wrap(setup->sandbox, launch);
        /* The folder may exist only inside the sandbox, which enters it by itself. */
        replace_string(&launch->folder, xstrdup("/"));
    }
    supervisor_launch(
        replayer->supervisor,
        &(struct confinement){.unavailable = problem, .confined = setup->sandbox != NULL});
    free(problem);
}

static void drop_text(void *context, bool is_stderr, const char *bytes, size_t size,
                      const struct frame *frame, bool of_task)
{
}

/* The host calls only tell the record something, and there is none to tell. */
static void answer_frame(void *context, const struct frame *frame, bool of_task)
{
    struct replayer *replayer = context;
    json_int_t call = json_count(frame->members, "call", 0);
    if (text_is(frame->type, "call"))
        supervisor_answer(replayer->supervisor, call, NULL, NULL);
    else if (text_is(frame->type, "input"))
        supervisor_answer(replayer->supervisor, call, NULL, "What was typed is not recorded.");
}

static void stop_waiting(void *context)
{
    const struct replayer *replayer = context;
    loop_stop(replayer->loop);
}

static void generation_changed(void *context, const struct generation *generation)
{
    struct replayer *replayer = context;
    if (replayer->awaits_environment && (generation->environment != NULL || generation->ended != 0))
        loop_stop(replayer->loop);
}

static const struct runner_events events = {
    .text = drop_text, .frame = answer_frame, .generation_changed = generation_changed};

struct replayer *replayer_new(struct loop *loop, const struct replayer_setup *setup)
{
    struct replayer *replayer = xcalloc(1, sizeof *replayer);
    replayer->loop = loop;
    replayer->setup = *setup;
    replayer->supervisor =
        supervisor_new(loop, &(struct supervisor_config){.spec = &replayer->setup.spec,
                                                         .settings = setup->settings,
                                                         .context = replayer,
                                                         .confine = confine,
                                                         .events = &events});
    return replayer;
}

void replayer_destroy(struct replayer *replayer)
{
    supervisor_destroy(replayer->supervisor);
    free(replayer);
}

static void prepared(void *context, enum readiness readiness, const char *detail)
{
    struct replayer *replayer = context;
    replayer->played.state = readiness == RUNNER_READY         ? STATE_RUNNING
                             : readiness == RUNNER_NOT_AWAITED ? STATE_INTERRUPTED
                                                               : STATE_PREPARE_FAILED;
    replayer->played.detail = readiness == RUNNER_READY ? NULL : xstrdup(detail ? detail : "");
    loop_stop(replayer->loop);
}

static void finished(void *context, const struct outcome *outcome)
{
    struct replayer *replayer = context;
    const json_t *error = outcome->frame ? json_object_get(outcome->frame->members, "error") : NULL;
    const char *name = json_text(error, "name");
    const char *value = json_text(error, "value");
    replayer->played.state = outcome->state;
    replayer->played.line = (int)json_count(error, "line", 0);
    if (outcome->state != STATE_COMPLETED)
        replayer->played.detail =
            name ? xasprintf("%s: %s", name, value ? value : "") : xstrdup(outcome->explanation);
    loop_stop(replayer->loop);
}

static void run_prepared(struct replayer *replayer, const struct record *record)
{
    struct buf content = {0};
    buf_putc(&content, '{');
    json_add_key(&content, "code");
    json_add_string(&content, record->code, record->code_size);
    buf_putc(&content, '}');
    char *header =
        xasprintf("{\"msg_id\":\"%lld\",\"msg_type\":\"execute_request\"}", ++replayer->count);
    struct blob *parts[] = {blob_copy(header, strlen(header)), blob_copy("{}", 2),
                            blob_from_buf(&content)};
    char *members = xasprintf(
        "\"count\":%lld,\"silent\":false,\"store_history\":true,\"allow_stdin\":false",
        (long long)(record->execution_count > 0 ? record->execution_count : replayer->count));
    size_t skipped = (size_t)(replay_code(record) - record->code);
    const struct task task = {.kind = TASK_CELL,
                              .code = record->code + skipped,
                              .code_size = record->code_size - skipped,
                              .members = members,
                              .parts = parts,
                              .part_count = COUNT_OF(parts),
                              .timeout = replayer->setup.settings->cell_timeout};
    supervisor_run(replayer->supervisor, &task, finished, replayer);
    loop_run(replayer->loop);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        blob_unref(parts[i]);
    free(members);
    free(header);
}

struct played replayer_run(struct replayer *replayer, const struct record *record)
{
    replayer->played = (struct played){0};
    supervisor_prepare(replayer->supervisor, prepared, replayer);
    loop_run(replayer->loop);
    if (replayer->played.state == STATE_RUNNING)
        run_prepared(replayer, record);
    return replayer->played;
}

void replayer_interrupt(struct replayer *replayer)
{
    supervisor_interrupt(replayer->supervisor, NULL);
}

static void await_environment(struct replayer *replayer)
{
    struct timer timer = {0};
    replayer->awaits_environment = true;
    loop_timer_start(replayer->loop, &timer, ENVIRONMENT_PATIENCE, stop_waiting, replayer);
    loop_run(replayer->loop);
    loop_timer_stop(replayer->loop, &timer);
    replayer->awaits_environment = false;
}

json_t *replayer_retire(struct replayer *replayer)
{
    struct supervisor *supervisor = replayer->supervisor;
    if (supervisor_can(supervisor, "execute") && !supervisor_generation(supervisor)->environment)
        await_environment(replayer);
    supervisor_retire(supervisor, EXIT_GRACE, stop_waiting, replayer);
    loop_run(replayer->loop);
    const struct generation *generation = supervisor_generation(supervisor);
    return generation ? json_parse_text(generation->environment) : NULL;
}
