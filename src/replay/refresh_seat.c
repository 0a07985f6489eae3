#include "replay/refresh_seat.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "config/notebook.h"
#include "config/resources.h"
#include "ledger/read/sessions.h"
#include "ledger/read/snapshots.h"
#include "lineage/environments.h"
#include "lineage/replayable.h"
#include "replay/gateway.h"
#include "replay/replayer.h"

static char *folder_of(struct ledger *ledger, const struct stored_session *session)
{
    const char *folder = session->folder ? session->folder : "";
    return xasprintf("%s%s%s", ledger_workspace(ledger)->root, *folder ? "/" : "", folder);
}

char *seat_obstacle(const struct refresh_plan *plan, const struct node *cell)
{
    const struct refresh_options *options = plan->options;
    json_t *environment = environment_of_generation(plan->ledger, cell->record->generation_id);
    const char *python = cell->record->language == LANGUAGE_PYTHON && options->python == NULL
                             ? json_text(environment, "interpreter")
                             : NULL;
    struct stored_session session = {0};
    ledger_load_session(plan->ledger, cell->place.session, &session);
    char *folder = folder_of(plan->ledger, &session);
    char *obstacle = NULL;
    if (python != NULL && access(python, X_OK) != 0)
        obstacle = xasprintf("ran with %s, which is gone; --python names another", python);
    else if (python && options->is_confined && !text_is(python, getenv(NOTEBOOK_PYTHON_VARIABLE)))
        obstacle = xasprintf("ran with %s, which this kernel may not start", python);
    else if (access(folder, X_OK) != 0)
        obstacle = xasprintf("ran in %s, which is gone", folder);
    free(folder);
    stored_session_free(&session);
    json_decref(environment);
    return obstacle;
}

static void add_setting(struct launch *launch, const char *assignment)
{
    strv_add_each(&launch->argv, "--set", assignment, NULL);
}

/* An agent's cells stay in the sandbox, with no more of the network than they had. */
static bool confine(const struct seat *seat, struct launch *launch)
{
    const struct refresh_plan *plan = seat->plan;
    bool is_agents = false;
    bool had_network = true;
    for (size_t i = 0; i < plan->count; i++) {
        const struct record *record = plan->tasks[i]->cell->record;
        if (refresh_task_leader(plan->tasks[i]) != seat->leader)
            continue;
        is_agents = is_agents || replay_labels_of(plan->ledger, record).is_agents ||
                    ledger_is_agents_generation(plan->ledger, record->generation_id);
        had_network &= text_is(record->network_posture, "allowed");
    }
    if (is_agents || plan->options->is_confined)
        add_setting(launch, "sandbox=enforce");
    if (is_agents && !had_network)
        add_setting(launch, "network=deny");
    return is_agents || plan->options->is_confined;
}

/*
 * A runner can report anything, and a kernel starts programs outside its sandbox too. So search
 * paths are taken only from a runner that had none.
 */
static void set_environment(const struct seat *seat, struct launch *launch, bool is_confined)
{
    const struct record *record = seat->leader->cell->record;
    const struct refresh_options *options = seat->plan->options;
    json_t *environment = environment_of_generation(seat->plan->ledger, record->generation_id);
    const json_t *variables = json_object_get(environment, "variables");
    const char *recorded = json_text(environment, "interpreter");
    const char *python = options->python;
    if (python == NULL && record->language == LANGUAGE_PYTHON && !options->is_confined)
        python = recorded;
    python = python ? python : getenv(NOTEBOOK_PYTHON_VARIABLE);
    if (python != NULL && *python != '\0')
        strv_add_each(&launch->argv, "--python", python, NULL);
    if (is_confined)
        launch_setenv(launch, "PYTHONHASHSEED", json_text(variables, "PYTHONHASHSEED"));
    else
        replayer_set_variables(variables, launch);
    if (!is_confined && record->language == LANGUAGE_R && recorded && access(recorded, X_OK) == 0) {
        char *folder = fs_parent(recorded);
        const char *rest = launch_getenv(launch, "PATH");
        char *path = xasprintf("%s%s%s", folder, rest ? ":" : "", rest ? rest : "");
        launch_setenv(launch, "PATH", path);
        free(path);
        free(folder);
    }
    json_decref(environment);
}

static void start(struct seat *seat)
{
    static const char *const of_the_caller[] = {
        NOTEBOOK_SESSION_VARIABLE, NOTEBOOK_CELL_VARIABLE, NOTEBOOK_CONFINED_VARIABLE,
        NOTEBOOK_GUARDED_VARIABLE, NOTEBOOK_PYTHON_VARIABLE};
    struct ledger *ledger = seat->plan->ledger;
    const struct settings *settings = seat->plan->options->settings;
    const struct node *first = seat->leader->cell;
    struct stored_session session = {0};
    struct launch launch;
    ledger_load_session(ledger, first->place.session, &session);
    launch_init(&launch);
    /* The `runner` setting is for a kernel's own language. */
    enum language language = settings->runner.count ? session.language : first->record->language;
    strv_add_each(&launch.argv, resource_program(), "kernel", "--language",
                  language_names[language], NULL);
    for (size_t i = 0; i < settings->given.count; i++)
        add_setting(&launch, settings->given.items[i]);
    add_setting(&launch, "linger=0");
    if (!session.keeps_outputs)
        add_setting(&launch, "record_outputs=false");
    set_environment(seat, &launch, confine(seat, &launch));
    for (size_t i = 0; i < COUNT_OF(of_the_caller); i++)
        launch_setenv(&launch, of_the_caller[i], NULL);
    launch_setenv(&launch, NOTEBOOK_WORKSPACE_VARIABLE, ledger_workspace(ledger)->root);
    launch_setenv(&launch, NOTEBOOK_LEDGER_VARIABLE, ledger_workspace(ledger)->ledger);
    launch_setenv(&launch, "JPY_SESSION_NAME", session.notebook);
    launch.folder = folder_of(ledger, &session);
    launch_setenv(&launch, "PWD", launch.folder);
    seat->kernel = side_kernel_start(seat->loop, &launch);
    stored_session_free(&session);
}

void seat_vacate(struct seat *seat)
{
    struct side_kernel *kernel = seat->kernel;
    seat->kernel = NULL;
    side_kernel_destroy(kernel);
    map_free(&seat->holders);
}

static int64_t latest_cell(const struct seat *seat)
{
    struct row_list cells = {0};
    ledger_select_cells(seat->plan->ledger,
                        &(struct cell_filter){.all = true,
                                              .session = seat->plan->options->session,
                                              .group = seat->leader ? seat->group : NULL,
                                              .last = 1},
                        &cells);
    int64_t row = cells.count ? cells.rows[0] : 0;
    row_list_free(&cells);
    return row;
}

static json_t *labels_for(const struct seat *seat, const struct record *record)
{
    json_t *labels = json_pack("{ss ss ss}", "origin", origin_names[ORIGIN_RECOVERY], "language",
                               language_names[record->language], "action_group_id", seat->group);
    if (record->cell_id[0] == '\0')
        return labels;
    enum replay_policy policy = replay_labels_of(seat->plan->ledger, record).policy;
    json_object_update_new(labels,
                           json_pack("{ss ss ss}", "replay_of", recovery_original_id(record),
                                     "visibility", visibility_names[VISIBILITY_SCIENTIFIC],
                                     "replay_policy", replay_policy_names[policy]));
    return labels;
}

/* The ledger names the new cell even when its kernel did not live to reply. */
static char *run(struct seat *seat, const struct record *record, int64_t *row)
{
    int64_t earlier = latest_cell(seat);
    if (seat->leader != NULL && seat->kernel == NULL)
        start(seat);
    char *problem = seat->leader ? side_kernel_run(seat->kernel, record->code, record->code_size,
                                                   labels_for(seat, record))
                                 : gateway_replay(seat->plan->ledger, record);
    int64_t latest = latest_cell(seat);
    *row = latest > earlier ? latest : 0;
    return problem;
}

char *seat_run(struct seat *seat, const struct node *cell, int64_t *row)
{
    return run(seat, cell->record, row);
}

char *seat_load(struct seat *seat, const struct node *cell, const struct strv *names, int64_t *row)
{
    struct buf code = {0};
    /* The refresh itself has seen to trust. */
    buf_printf(&code, "%%cellgate recover --trust --before %s --", cell->record->cell_id);
    for (size_t i = 0; i < names->count; i++)
        buf_printf(&code, " '%s'", names->items[i]);
    struct record *command = record_new();
    command->language = cell->record->language;
    command->code_size = code.size;
    command->code = buf_take(&code);
    char *problem = run(seat, command, row);
    record_unref(command);
    return problem;
}
