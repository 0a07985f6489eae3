#include "replay/replayer.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "lineage/replayable.h"
#include "supervisor/runner_spec.h"
#include "supervisor/supervisor.h"

enum { EXIT_GRACE = 5, ENVIRONMENT_PATIENCE = 10 };

struct player {
    struct loop *loop;
    struct player_setup setup;
    struct supervisor *supervisor;
    bool awaits_environment;
    long long count;
    struct played played;
};

static char *plan_command(const struct player_setup *setup, struct plan *plan)
{
    const struct launch launch = {.python = setup->python};
    if (setup->settings->runner.count > 0) {
        strv_extend(&plan->argv, &setup->settings->runner);
        return NULL;
    }
    return setup->language == LANGUAGE_R ? launch_r(&launch, plan) : launch_python(&launch, plan);
}

/* A runner can report any name, so only these are heeded. One that was unset is null. */
static void set_variables(const json_t *variables, struct plan *plan)
{
    static const char *const names[] = {"PYTHONPATH", "PYTHONHASHSEED", "R_LIBS"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_object_get(variables, names[i]) != NULL)
            plan_setenv(plan, names[i], json_text(variables, names[i]));
}

static void outfit(void *context, struct plan *plan)
{
    struct player *player = context;
    const struct player_setup *setup = &player->setup;
    char *problem = plan_command(setup, plan);
    replace_string(&plan->folder, xstrdup(setup->folder));
    plan_setenv(plan, "PWD", setup->folder);
    set_variables(setup->variables, plan);
    strv_extend(&plan->readable, setup->readable);
    if (problem == NULL && setup->sandbox != NULL) {
        problem = sandbox_wrap(setup->sandbox, plan);
        /* The folder may exist only inside the sandbox, which enters it by itself. */
        replace_string(&plan->folder, xstrdup("/"));
    }
    supervisor_launch(player->supervisor,
                      &(struct outfit){.unavailable = problem, .confined = setup->sandbox != NULL});
    free(problem);
}

static void drop_text(void *context, bool is_stderr, const char *bytes, size_t size,
                      const struct frame *frame, bool of_task)
{
}

/* The host calls only tell the record something, and there is none to tell. */
static void answer_frame(void *context, const struct frame *frame, bool of_task)
{
    struct player *player = context;
    json_int_t call = json_count(frame->members, "call", 0);
    if (text_is(frame->type, "call"))
        supervisor_answer(player->supervisor, call, NULL, NULL);
    else if (text_is(frame->type, "input"))
        supervisor_answer(player->supervisor, call, NULL, "What was typed is not recorded.");
}

static void stop_waiting(void *context)
{
    const struct player *player = context;
    loop_stop(player->loop);
}

static void generation_changed(void *context, const struct generation *generation)
{
    struct player *player = context;
    if (player->awaits_environment && (generation->environment != NULL || generation->ended != 0))
        loop_stop(player->loop);
}

struct player *player_new(struct loop *loop, const struct player_setup *setup)
{
    struct player *player = xcalloc(1, sizeof *player);
    player->loop = loop;
    player->setup = *setup;
    player->supervisor = supervisor_new(
        loop, &(struct supervisor_config){.language = setup->language,
                                          .built_in = setup->settings->runner.count == 0,
                                          .settings = setup->settings,
                                          .context = player,
                                          .outfit = outfit,
                                          .text = drop_text,
                                          .frame = answer_frame,
                                          .generation_changed = generation_changed});
    return player;
}

void player_destroy(struct player *player)
{
    supervisor_destroy(player->supervisor);
    free(player);
}

static void prepared(void *context, enum readiness readiness, const char *detail)
{
    struct player *player = context;
    player->played.state = readiness == RUNNER_READY         ? STATE_RUNNING
                           : readiness == RUNNER_NOT_AWAITED ? STATE_INTERRUPTED
                                                             : STATE_PREPARE_FAILED;
    player->played.detail = readiness == RUNNER_READY ? NULL : xstrdup(detail ? detail : "");
    loop_stop(player->loop);
}

static void finished(void *context, const struct outcome *outcome)
{
    struct player *player = context;
    const json_t *error = outcome->frame ? json_object_get(outcome->frame->members, "error") : NULL;
    const char *name = json_text(error, "name");
    const char *value = json_text(error, "value");
    player->played.state = outcome->state;
    player->played.line = (int)json_count(error, "line", 0);
    if (outcome->state != STATE_COMPLETED)
        player->played.detail =
            name ? xasprintf("%s: %s", name, value ? value : "") : xstrdup(outcome->explanation);
    loop_stop(player->loop);
}

static void run_prepared(struct player *player, const struct record *record)
{
    struct buf content = {0};
    buf_putc(&content, '{');
    json_add_key(&content, "code");
    json_add_string(&content, record->code, record->code_size);
    buf_putc(&content, '}');
    char *header =
        xasprintf("{\"msg_id\":\"%lld\",\"msg_type\":\"execute_request\"}", ++player->count);
    struct blob *parts[] = {blob_copy(header, strlen(header)), blob_copy("{}", 2),
                            blob_from_buf(&content)};
    char *members = xasprintf(
        "\"count\":%lld,\"silent\":false,\"store_history\":true,\"allow_stdin\":false",
        (long long)(record->execution_count > 0 ? record->execution_count : player->count));
    size_t skipped = (size_t)(replay_code(record) - record->code);
    const struct task task = {.kind = TASK_CELL,
                              .code = record->code + skipped,
                              .code_size = record->code_size - skipped,
                              .members = members,
                              .parts = parts,
                              .part_count = COUNT_OF(parts),
                              .timeout = player->setup.settings->cell_timeout};
    supervisor_run(player->supervisor, &task, finished, player);
    loop_run(player->loop);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        blob_unref(parts[i]);
    free(members);
    free(header);
}

struct played player_run(struct player *player, const struct record *record)
{
    player->played = (struct played){0};
    supervisor_prepare(player->supervisor, prepared, player);
    loop_run(player->loop);
    if (player->played.state == STATE_RUNNING)
        run_prepared(player, record);
    return player->played;
}

void player_interrupt(struct player *player)
{
    supervisor_interrupt(player->supervisor);
}

static void await_environment(struct player *player)
{
    struct timer timer = {0};
    player->awaits_environment = true;
    loop_timer_start(player->loop, &timer, ENVIRONMENT_PATIENCE, stop_waiting, player);
    loop_run(player->loop);
    loop_timer_stop(player->loop, &timer);
    player->awaits_environment = false;
}

json_t *player_retire(struct player *player)
{
    struct supervisor *supervisor = player->supervisor;
    if (supervisor_can(supervisor, "execute") && !supervisor_generation(supervisor)->environment)
        await_environment(player);
    supervisor_retire(supervisor, EXIT_GRACE, stop_waiting, player);
    loop_run(player->loop);
    const struct generation *generation = supervisor_generation(supervisor);
    return generation ? json_parse_text(generation->environment) : NULL;
}
