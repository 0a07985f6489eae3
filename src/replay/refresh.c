#include "replay/refresh.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "ledger/read/snapshots.h"
#include "lineage/drawing.h"
#include "replay/history.h"
#include "replay/refresh_files.h"
#include "replay/refresh_seat.h"

struct run {
    struct refresh *refresh;
    struct refresh_plan *plan;
    const struct refresh *rehearsal; /* NULL in the rehearsal itself */
    struct loop *loop;
    char *group;
    struct map seats; /* by their leader's cell id */
    struct supplies supplies;
    struct refresh_files files;
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

static struct seat *seat_for(struct run *run, struct refresh_task *task)
{
    struct refresh_task *leader = run->plan->options->session ? NULL : refresh_task_leader(task);
    struct seat *seat =
        map_get(&run->seats, leader ? leader->cell->record->cell_id : "", sizeof *seat);
    if (seat->plan == NULL)
        *seat = (struct seat){run->plan, run->loop, run->group, .leader = leader};
    return seat;
}

static const struct refresh_task **holder_of(struct map *holders, enum language language,
                                             const char *name)
{
    char *key = xasprintf("%d%s", (int)language, name);
    void *holder = map_get(holders, key, sizeof(struct refresh_task *));
    free(key);
    return (const struct refresh_task **)holder;
}

/* Notes that the names which the task binds hold its values, or for NULL no known ones. */
static void note_bindings(struct map *holders, const struct node *cell,
                          const struct refresh_task *holder)
{
    static const char *const members[] = {"defined", "mutated", "deleted"};
    for (size_t member = 0; member < COUNT_OF(members); member++) {
        size_t i;
        json_t *name;
        json_array_foreach (json_object_get(cell->names, members[member]), i, name)
            *holder_of(holders, cell->record->language, json_string_value(name)) = holder;
    }
    if (cell->names == NULL)
        *holder_of(holders, cell->record->language, ANY_NAME) = holder;
}

static bool is_held(const struct run *run, struct map *holders, const struct taken_variable *taken)
{
    const struct refresh_task *holder = *holder_of(holders, taken->language, taken->name);
    if (holder == taken->maker)
        return true;
    /* A live kernel's settings and random states stay as its user has them. */
    if (run->plan->options->session != 0 && !name_is_variable(taken->name))
        return true;
    if (holder != NULL && taken->is_import)
        return text_is(holder->cell->record->code, taken->maker->cell->record->code);
    /* There is no way back from a change of folder, and to repeat one would lead elsewhere. */
    return holder != NULL && text_is(taken->name, ANY_NAME) &&
           holder->position > taken->maker->position;
}

/* What `from module import name` gave is saved as it was then. */
static bool loaded_edited_module(const struct run *run, const struct node *cell)
{
    for (size_t i = 0; i < cell->link_count; i++)
        if (cell->links[i].kind == LINK_IMPORT && cell->links[i].source->kind == NODE_FILE &&
            staleness_compare(run->plan->staleness, cell->links[i].source) != CONTENT_SAME)
            return true;
    return false;
}

static bool is_loadable(struct run *run, const struct refresh_task *task,
                        const struct taken_variable *taken)
{
    const struct refresh_task *maker = taken->maker;
    if (task->cell == NULL || taken->is_unloadable || taken->is_replaced || maker->is_dirty ||
        (maker->is_unavoidable && !maker->has_run) || text_is(taken->name, ANY_NAME) ||
        name_is_figure(taken->name) || strpbrk(taken->name, "',\n") != NULL ||
        !settings_keep_snapshots(run->plan->options->settings) ||
        loaded_edited_module(run, maker->cell))
        return false;
    char generation_id[UUID_SIZE];
    if (task == &run->plan->ending)
        ledger_generation_at(run->plan->ledger, run->plan->options->session, taken->language,
                             task->cell->row, generation_id);
    else
        memcpy(generation_id, task->cell->record->generation_id, UUID_SIZE);
    struct supply supply =
        supplies_find(&run->supplies, generation_id, taken->name, task->cell->row);
    row_list_free(&supply.doubtful);
    return supply.group != NULL && supply.group->problem == NULL;
}

static bool builds_on(const struct refresh_plan *plan, const struct refresh_task *task,
                      const struct refresh_task *base)
{
    bool *is_behind = xcalloc(plan->count, sizeof(bool));
    is_behind[task->position] = true;
    for (size_t i = task->position; i > base->position; i--)
        for (size_t j = 0; is_behind[i] && j < plan->tasks[i]->variable_count; j++)
            is_behind[plan->tasks[i]->variables[j].maker->position] = true;
    bool is_found = is_behind[base->position];
    free(is_behind);
    return is_found;
}

/* In the end a live name may hold what a stale cell has gone on to make of its value. */
static bool is_wanting(const struct run *run, struct map *holders, const struct refresh_task *task,
                       const struct taken_variable *taken)
{
    const struct refresh_task *holder = *holder_of(holders, taken->language, taken->name);
    if (is_held(run, holders, taken))
        return false;
    return task != &run->plan->ending ||
           !(taken->maker->culprit != NULL ||
             (holder != NULL && holder->is_dirty && builds_on(run->plan, holder, taken->maker)));
}

/* The first maker that has to join the crew if `task` is to find its variables, or NULL. */
static struct refresh_task *find_lacking(struct run *run, struct map *holders,
                                         const struct refresh_task *task, const bool *crew)
{
    for (const struct taken_variable *each = task->variables;
         each < task->variables + task->variable_count; each++) {
        if (!is_wanting(run, holders, task, each))
            continue;
        if (is_loadable(run, task, each))
            *holder_of(holders, each->language, each->name) = each->maker;
        else if (!crew[each->maker->position])
            return each->maker;
    }
    return NULL;
}

static struct refresh_task *task_at(struct refresh_plan *plan, size_t position)
{
    return position < plan->count ? plan->tasks[position] : &plan->ending;
}

/*
 * A crew is the tasks that run, in order, to give one its variables, and that task. Each may
 * overwrite what another needs, so they are played through until none lacks anything.
 */
static bool *gather_crew(struct run *run, struct refresh_task *task)
{
    const struct map *held = &seat_for(run, task)->holders;
    bool *crew = xcalloc(run->plan->count + 1, sizeof(bool));
    for (const struct refresh_task *lacking = task; lacking != NULL;) {
        struct map holders = {0};
        crew[lacking->position] = true;
        lacking = NULL;
        for (size_t i = 0; i < held->count; i++)
            memcpy(map_get(&holders, map_key(map_at(held, i)), sizeof(struct refresh_task *)),
                   map_at(held, i), sizeof(struct refresh_task *));
        for (size_t i = 0; i <= task->position && lacking == NULL; i++) {
            const struct refresh_task *member = task_at(run->plan, i);
            lacking = crew[i] ? find_lacking(run, &holders, member, crew) : NULL;
            if (crew[i] && member != &run->plan->ending)
                note_bindings(&holders, member->cell, member);
        }
        map_free(&holders);
    }
    return crew;
}

/* The live kernel answers each order, so signals are looked for between them. */
static bool is_interrupted(struct run *run)
{
    if (run->loop != NULL)
        loop_take_signals(run->loop);
    return run->refresh->is_interrupted;
}

/* False when the crew must be gathered again, since a name did not come back. */
static bool load(struct run *run, struct refresh_task *task, struct strv *names)
{
    struct seat *seat = seat_for(run, task);
    struct taken_variable *end = task->variables + task->variable_count;
    struct ledger *ledger = run->plan->ledger;
    for (const struct taken_variable *each = task->variables; each < end; each++)
        if (is_wanting(run, &seat->holders, task, each) && is_loadable(run, task, each))
            strv_add(names, each->name);
    int64_t row = 0;
    if (names->count > 0 && run->rehearsal != NULL)
        free(seat_load(seat, task->cell, names, &row));
    bool are_back = true;
    for (struct taken_variable *each = task->variables; each < end; each++) {
        char generation_id[UUID_SIZE] = "";
        if (!strv_contains(names, each->name))
            continue;
        if (row != 0)
            ledger_generation_at(ledger, ledger_cell_place(ledger, row).session, each->language,
                                 ROW_END, generation_id);
        each->is_unloadable =
            run->rehearsal != NULL &&
            (row == 0 || ledger_binding(ledger, generation_id, each->name, ROW_END).since != row);
        if (!each->is_unloadable)
            *holder_of(&seat->holders, each->language, each->name) = each->maker;
        are_back &= !each->is_unloadable;
    }
    return are_back;
}

static void tell_progress(const struct run *run, const struct refresh_task *task)
{
    size_t done = run->refresh->deed_count;
    size_t planned = run->rehearsal->deed_count;
    struct buf line = {0};
    buf_printf(&line, "[%zu/%zu] ", done, done > planned ? done : planned);
    drawing_add_label(&line, run->plan->graph, task->cell);
    run->plan->options->progress(line.data);
    buf_free(&line);
}

/* A cell that failed at the time may fail again, having done what it did before that line. */
static bool ends_alike(const struct record *record, const struct record *anew)
{
    return anew != NULL && record->state == STATE_FAILED && anew->state == STATE_FAILED &&
           anew->error.line == record->error.line;
}

static void perform_task(struct run *run, struct refresh_task *task, struct deed *deed)
{
    struct seat *seat = seat_for(run, task);
    int64_t row = 0;
    tell_progress(run, task);
    task->failure = refresh_files_prepare(&run->files, task);
    char *problem = task->failure ? NULL : seat_run(seat, task->cell, &row);
    const struct node *anew = graph_add_cell(run->plan->graph, row);
    const struct record *record = anew ? anew->record : NULL;
    if (problem != NULL && !ends_alike(task->cell->record, record))
        task->failure = xasprintf("failed%s%s: %s", record ? " as " : "",
                                  record ? record->cell_id : "", problem);
    free(problem);
    if (record != NULL) {
        memcpy(deed->new_cell_id, record->cell_id, SHORT_ID_SIZE);
        note_bindings(&seat->holders, anew, task->failure ? NULL : task);
    }
    /* Whatever it started or left open must not go on writing after the files are put back. */
    if (task->failure != NULL && seat->leader != NULL)
        seat_vacate(seat);
    refresh_files_settle(&run->files, task, row, task->failure == NULL);
}

/* False when the crew must be gathered again. */
static bool play(struct run *run, struct refresh_task *task)
{
    struct deed deed = {.cell = task->cell};
    bool is_supplied = load(run, task, &deed.loaded);
    if (!is_supplied || task == &run->plan->ending || is_interrupted(run)) {
        strv_free(&deed.loaded);
        return is_supplied;
    }
    struct deed *done = ARRAY_ADD(run->refresh->deeds, run->refresh->deed_count, deed);
    if (run->rehearsal != NULL)
        perform_task(run, task, done);
    task->has_run = task->failure == NULL;
    task->culprit = task->has_run ? NULL : task;
    if (task->has_run)
        note_bindings(&seat_for(run, task)->holders, task->cell, task);
    return true;
}

static void bring(struct run *run, struct refresh_task *task);

/* Makes an intermediate file that is gone. Returns whether it tried. */
static bool make_missing_file(struct run *run, const struct refresh_task *member,
                              struct refresh_task *task)
{
    for (const struct taken_file *each = member->files; each < member->files + member->file_count;
         each++) {
        if (each->maker == NULL || each->is_pinned || each->maker->has_run ||
            each->maker->is_fetching ||
            staleness_compare(run->plan->staleness, each->file) != CONTENT_MISSING)
            continue;
        bring(run, each->maker);
        task->culprit = each->maker->culprit;
        return true;
    }
    return false;
}

/* False when the crew must be gathered again. */
static bool send_crew(struct run *run, struct refresh_task *task, const bool *crew)
{
    for (size_t i = 0; i <= task->position && task->culprit == NULL; i++) {
        const struct refresh_task *member = task_at(run->plan, i);
        if (crew[i])
            task->culprit = member->obstacle ? member : member->culprit;
    }
    for (size_t i = 0; i <= task->position && task->culprit == NULL; i++)
        if (crew[i] && make_missing_file(run, task_at(run->plan, i), task))
            return false;
    for (size_t i = 0; i <= task->position && task->culprit == NULL && !is_interrupted(run); i++) {
        if (crew[i] && !play(run, task_at(run->plan, i)))
            return false;
        task->culprit = crew[i] ? task_at(run->plan, i)->culprit : NULL;
    }
    return true;
}

static void bring(struct run *run, struct refresh_task *task)
{
    task->is_fetching = true;
    for (bool is_done = false; !is_done && task->culprit == NULL && !is_interrupted(run);) {
        bool *crew = gather_crew(run, task);
        is_done = send_crew(run, task, crew);
        free(crew);
    }
    task->is_fetching = false;
}

static bool has_stale_target(struct run *run, const struct refresh_task *task)
{
    const struct map *targets = &run->plan->targets;
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = map_at(targets, i);
        if (target->task == task &&
            (target->is_missing ||
             staleness_assess(run->plan->staleness, target->node)->cause_count > 0))
            return true;
    }
    return false;
}

/* By the disk as it is now, so that an intermediate which came out the same ends the matter. */
static void judge(struct run *run, struct refresh_task *task)
{
    for (const struct taken_variable *each = task->variables;
         each < task->variables + task->variable_count; each++) {
        bool has_news = !each->is_import && each->maker->is_dirty;
        task->is_dirty |= has_news || each->is_replaced;
        task->culprit = has_news && !task->culprit ? each->maker->culprit : task->culprit;
    }
    for (const struct taken_file *each = task->files; each < task->files + task->file_count;
         each++) {
        bool has_news = each->maker != NULL && each->maker->is_dirty;
        task->is_dirty |= has_news && (run->rehearsal == NULL || each->is_pinned);
        task->culprit = has_news && !task->culprit ? each->maker->culprit : task->culprit;
    }
    task->is_dirty = task->is_dirty || task->culprit != NULL ||
                     staleness_assess(run->plan->staleness, task->cell)->cause_count > 0 ||
                     has_stale_target(run, task);
}

static void mark_due(struct refresh_task *task)
{
    if (task == NULL || task->is_due)
        return;
    task->is_due = true;
    for (size_t i = 0; i < task->variable_count; i++)
        if (!task->variables[i].is_import)
            mark_due(task->variables[i].maker);
    for (size_t i = 0; i < task->file_count; i++)
        mark_due(task->files[i].maker);
}

static void begin(struct run *run)
{
    struct refresh_plan *plan = run->plan;
    for (size_t i = 0; i <= plan->count; i++) {
        struct refresh_task *task = task_at(plan, i);
        task->is_due = task->is_dirty = task->has_run = false;
        task->culprit = NULL;
    }
    for (size_t i = 0; i < plan->targets.count; i++)
        if (run->rehearsal == NULL || run->rehearsal->verdicts[i].result == RESULT_PLANNED)
            mark_due(((struct target *)map_at(&plan->targets, i))->task);
    for (const struct taken_variable *each = plan->ending.variables;
         each < plan->ending.variables + plan->ending.variable_count; each++)
        *holder_of(&seat_for(run, &plan->ending)->holders, each->language, each->name) =
            each->maker;
}

static bool is_last_of_seat(struct run *run, struct refresh_task *task)
{
    for (size_t i = task->position + 1; i < run->plan->count; i++)
        if (run->plan->tasks[i]->is_due &&
            refresh_task_leader(run->plan->tasks[i]) == refresh_task_leader(task))
            return false;
    return run->plan->options->session == 0;
}

static void play_all(struct run *run)
{
    struct refresh_plan *plan = run->plan;
    const struct settings *settings = plan->options->settings;
    run->supplies = (struct supplies){.ledger = plan->ledger,
                                      .store = store_new(ledger_workspace(plan->ledger), settings),
                                      .session = plan->options->session,
                                      .is_sandboxed = settings->sandbox != SANDBOX_OFF};
    begin(run);
    for (size_t i = 0; i < plan->count && !is_interrupted(run); i++) {
        struct refresh_task *task = plan->tasks[i];
        judge(run, task);
        if (task->is_due && task->is_dirty && !task->has_run)
            bring(run, task);
        if (task->is_due && is_last_of_seat(run, task))
            seat_vacate(seat_for(run, task));
    }
    if (plan->options->session != 0)
        bring(run, &plan->ending);
    for (size_t i = 0; i < run->seats.count; i++)
        seat_vacate(map_at(&run->seats, i));
    map_free(&run->seats);
    store_destroy(run->supplies.store);
    supplies_free(&run->supplies);
}

/* Returns whether any is new. */
static bool mark_unavoidable(struct refresh_plan *plan)
{
    bool is_any_new = false;
    for (size_t i = 0; i < plan->count; i++) {
        struct refresh_task *task = plan->tasks[i];
        bool is_new = task->has_run && !task->is_dirty && !task->is_unavoidable;
        task->is_unavoidable |= is_new;
        is_any_new |= is_new;
    }
    return is_any_new;
}

void refresh_rehearse(struct refresh *rehearsal, struct refresh_plan *plan)
{
    do {
        refresh_free(rehearsal);
        *rehearsal = (struct refresh){0};
        play_all(&(struct run){.refresh = rehearsal, .plan = plan});
    } while (mark_unavoidable(plan));
    for (size_t i = 0; i < plan->targets.count; i++)
        ARRAY_ADD(rehearsal->verdicts, rehearsal->verdict_count,
                  verdict_foresee(plan, map_at(&plan->targets, i)));
}

static void interrupt(void *context)
{
    struct run *run = context;
    run->refresh->is_interrupted = true;
    for (size_t i = 0; i < run->seats.count; i++)
        if (((struct seat *)map_at(&run->seats, i))->kernel != NULL)
            side_kernel_stop(((struct seat *)map_at(&run->seats, i))->kernel);
}

void refresh_perform(struct refresh *refresh, struct refresh_plan *plan,
                     const struct refresh *rehearsal)
{
    char id[UUID_SIZE];
    id_uuid(id);
    struct run run = {.refresh = refresh,
                      .plan = plan,
                      .rehearsal = rehearsal,
                      .loop = loop_new(),
                      .group = xasprintf(REFRESH_GROUP_PREFIX "%.8s", id),
                      .files = {.plan = plan}};
    /* A reader that has left must not end this between a cell and the putting back. */
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        loop_on_signal(run.loop, stop_signals[i], interrupt, &run);
    play_all(&run);
    content_catch_up(plan->ledger, plan->options->settings);
    refresh_files_close(&run.files);
    refresh_plan_look_again(plan);
    for (size_t i = 0; i < rehearsal->verdict_count; i++)
        ARRAY_ADD(refresh->verdicts, refresh->verdict_count,
                  verdict_conclude(plan, &rehearsal->verdicts[i], refresh->is_interrupted));
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        loop_forget_signal(run.loop, stop_signals[i], &run);
    loop_destroy(run.loop);
    free(run.group);
}

void refresh_free(struct refresh *refresh)
{
    for (size_t i = 0; i < refresh->deed_count; i++)
        strv_free(&refresh->deeds[i].loaded);
    for (size_t i = 0; i < refresh->verdict_count; i++)
        free(refresh->verdicts[i].problem);
    free(refresh->deeds);
    free(refresh->verdicts);
}
