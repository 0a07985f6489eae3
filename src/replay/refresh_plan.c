#include "replay/refresh_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/fs.h"
#include "base/text.h"
#include "ledger/read/snapshots.h"
#include "lineage/drawing.h"
#include "lineage/impact.h"
#include "lineage/replayable.h"
#include "replay/history.h"
#include "replay/refresh_seat.h"

void refresh_plan_look_again(struct refresh_plan *plan)
{
    if (plan->staleness != NULL)
        staleness_destroy(plan->staleness);
    plan->staleness = staleness_new(plan->graph);
    staleness_heed(plan->staleness, plan->options->settings);
}

char *refresh_plan_why(struct refresh_plan *plan, const struct node *node)
{
    return edits_explain_staleness(plan->options->takes_new_code ? plan->edits : NULL,
                                   staleness_assess(plan->staleness, node));
}

static bool is_stale(struct refresh_plan *plan, const struct node *node)
{
    const struct assessment *assessment = staleness_assess(plan->staleness, node);
    return assessment->cause_count > 0 ||
           (plan->options->takes_new_code && edits_find(plan->edits, assessment) != NULL);
}

struct refresh_task *refresh_plan_task(const struct refresh_plan *plan, const struct node *cell)
{
    return cell && cell->record ? map_find(&plan->tasks_by_cell, cell->record->cell_id) : NULL;
}

struct refresh_task *refresh_task_leader(struct refresh_task *task)
{
    while (task->companion != NULL)
        task = task->companion;
    return task;
}

static void join(struct refresh_task *one, struct refresh_task *other)
{
    one = refresh_task_leader(one);
    other = refresh_task_leader(other);
    if (one->cell->row > other->cell->row)
        one->companion = other;
    else if (one != other)
        other->companion = one;
}

/* What it takes is found later, when its turn in `tasks` comes. */
static struct refresh_task *task_for(struct refresh_plan *plan, const struct node *cell)
{
    if (cell == NULL || cell->kind != NODE_CELL || cell->record->is_command)
        return NULL;
    struct refresh_task *task = map_get(&plan->tasks_by_cell, cell->record->cell_id, sizeof *task);
    if (task->cell == NULL) {
        task->cell = cell;
        ARRAY_ADD(plan->tasks, plan->count, task);
    }
    return task;
}

static bool is_named(const struct refresh_plan *plan, const char *path)
{
    return strv_contains(plan->options->paths, path);
}

static bool is_chosen(const struct refresh_plan *plan, const char *path)
{
    const struct strv *paths = plan->options->paths;
    for (size_t i = 0; i < paths->count; i++)
        if (paths->items[i][0] == '\0' || fs_path_within(paths->items[i], path) != NULL)
            return true;
    return paths->count == 0;
}

static char *obstacle_of_output(struct refresh_plan *plan, const struct node *file)
{
    if (node_maker(file)->kind != NODE_CELL)
        return xstrdup("it was written between cells, by a thread, a child process or a widget; "
                       "run the cell that started that");
    if (staleness_compare(plan->staleness, file) == CONTENT_CHANGED && !plan->options->force)
        return xstrdup("it has been changed since its cell wrote it; --force overwrites that");
    return NULL;
}

/* For the latest version that a kernel made. NULL unless it is stale, or missing and named. */
static struct target *add_output(struct refresh_plan *plan, const struct node *file)
{
    const char *path = file->file.path;
    bool is_missing = staleness_compare(plan->staleness, file) == CONTENT_MISSING;
    if (map_find(&plan->targets, path) != NULL ||
        (is_missing ? !is_named(plan, path) : !is_stale(plan, file)))
        return map_find(&plan->targets, path);
    struct target *target = map_get(&plan->targets, path, sizeof *target);
    *target =
        (struct target){.name = xstrdup(path),
                        .node = file,
                        .why = is_missing ? xstrdup("it is missing") : refresh_plan_why(plan, file),
                        .obstacle = obstacle_of_output(plan, file),
                        .is_missing = is_missing};
    target->task = target->obstacle ? NULL : task_for(plan, node_maker(file));
    return target;
}

static void add_outputs(struct refresh_plan *plan)
{
    struct row_list outputs = {0};
    impact_add_outputs(plan->graph, &outputs);
    for (size_t i = 0; i < outputs.count; i++)
        if (is_chosen(plan, plan->graph->nodes[outputs.rows[i]]->file.path))
            add_output(plan, plan->graph->nodes[outputs.rows[i]]);
    row_list_free(&outputs);
}

static void add_live_variable(struct refresh_plan *plan, const struct variable *variable)
{
    const struct node *cell = graph_add_cell(plan->graph, variable->binding.cell);
    struct refresh_task *task = task_for(plan, cell);
    if (task == NULL)
        return;
    ARRAY_ADD(plan->ending.variables, plan->ending.variable_count,
              (struct taken_variable){.name = xstrdup(variable->name),
                                      .language = variable->language,
                                      .maker = task,
                                      .is_import = variable->binding.imported});
    if (!name_is_variable(variable->name) || variable->binding.imported || !is_stale(plan, cell))
        return;
    char *key = xasprintf("%s %s", language_names[variable->language], variable->name);
    struct target *target = map_get(&plan->targets, key, sizeof *target);
    bool is_orphan = edits_is_edited(plan->edits, cell);
    *target = (struct target){
        .name = xstrdup(variable->name),
        .language = variable->language,
        .node = cell,
        .task = is_orphan ? NULL : task,
        .why = refresh_plan_why(plan, cell),
        .obstacle = xstrdup(is_orphan ? "its cell, as it is now, did not set it" : NULL)};
    free(key);
}

static void add_live_variables(struct refresh_plan *plan)
{
    struct history history;
    history_read(&history, plan->ledger,
                 &(struct recovery_request){.session = plan->options->session,
                                            .is_live = true,
                                            .names = &(struct strv){0},
                                            .stays_in_session = true});
    for (size_t i = 0; i < history.count; i++)
        if (history.variables[i].is_alive && history.variables[i].binding.kind != BINDING_DELETED)
            add_live_variable(plan, &history.variables[i]);
    history_free(&history);
    plan->ending.cell = graph_add_cell(plan->graph, plan->options->own_cell);
}

/* The earliest stale run of the same cell of the notebook whose data reaches `maker`, or NULL. */
static const struct node *find_own_past(struct refresh_plan *plan, const struct node *cell,
                                        const struct node *maker)
{
    int64_t latest = edits_latest_run(plan->edits, cell);
    const struct node *found = NULL;
    if (latest == 0 || !is_stale(plan, maker))
        return NULL;
    const struct row_list *behind = &staleness_assess(plan->staleness, maker)->cells;
    for (size_t i = 0; i < behind->count; i++) {
        const struct node *each = plan->graph->nodes[behind->rows[i]];
        if (each->kind == NODE_CELL && edits_latest_run(plan->edits, each) == latest &&
            (found == NULL || each->row < found->row) && is_stale(plan, each))
            found = each;
    }
    return found;
}

/*
 * Where the value is to come from in the notebook as it is now. A cell such as `df = df.dropna()`
 * that was run again starts from what its first run found, and a stale run gives way to the latest.
 */
static const struct node *find_new_maker(struct refresh_plan *plan, const struct node *cell,
                                         const char *name, const struct node *maker)
{
    const struct node *past = find_own_past(plan, cell, maker);
    struct binding earlier =
        past ? ledger_binding(plan->ledger, past->record->generation_id, name, past->row)
             : (struct binding){0};
    if (earlier.cell != 0 && earlier.kind != BINDING_DELETED)
        maker = graph_add_cell(plan->graph, earlier.cell);
    int64_t row = maker ? edits_latest_run(plan->edits, maker) : 0;
    if (row == 0 || row == edits_latest_run(plan->edits, cell) || !is_stale(plan, maker) ||
        (row <= maker->row && !edits_is_edited(plan->edits, maker)))
        return maker;
    const struct node *latest = graph_add_cell(plan->graph, row);
    return latest && (node_lists(latest, "defined", name) || node_lists(latest, "mutated", name))
               ? latest
               : maker;
}

static void take_variable(struct refresh_plan *plan, struct refresh_task *task, const char *name)
{
    const struct node *cell = task->cell;
    if (text_starts_with(name, "<Out ") && task->obstacle == NULL)
        task->obstacle = xstrdup("used a result that an earlier cell showed; run it yourself");
    struct binding binding =
        ledger_binding(plan->ledger, cell->record->generation_id, name, cell->row);
    const struct node *recorded = graph_add_cell(plan->graph, binding.cell);
    if (recorded == NULL || binding.kind == BINDING_DELETED)
        return;
    const struct node *maker = plan->options->takes_new_code && !binding.imported
                                   ? find_new_maker(plan, cell, name, recorded)
                                   : recorded;
    struct taken_variable taken = {.language = cell->record->language,
                                   .maker = task_for(plan, maker),
                                   .is_import = binding.imported,
                                   .is_replaced = maker != recorded};
    if (taken.maker == NULL)
        return;
    taken.name = xstrdup(name);
    ARRAY_ADD(task->variables, task->variable_count, taken);
    join(task, taken.maker);
}

static void take_variables(struct refresh_plan *plan, struct refresh_task *task)
{
    static const char *const members[] = {"used", "mutated", "deleted"};
    const struct node *cell = task->cell;
    struct strv names = {0};
    struct map met = {0};
    strv_add(&names, ANY_NAME);
    if (cell->names == NULL || node_lists(cell, "used", ANY_NAME))
        ledger_list_names(plan->ledger, cell->record->generation_id, &names);
    for (size_t member = 0; member < COUNT_OF(members); member++) {
        size_t i;
        json_t *name;
        json_array_foreach (json_object_get(cell->names, members[member]), i, name)
            strv_add(&names, json_string_value(name));
    }
    for (size_t i = 0; i < names.count; i++)
        if (map_add(&met, names.items[i]))
            take_variable(plan, task, names.items[i]);
    map_free(&met);
    strv_free(&names);
}

static bool reaches(struct refresh_plan *plan, const struct node *cell, const struct node *result)
{
    const struct row_list *behind = &staleness_assess(plan->staleness, result)->cells;
    for (size_t i = 0; i < behind->count; i++)
        if (behind->rows[i] == (int64_t)cell->number)
            return true;
    return false;
}

/* A cell gets what is on disk today, unless that was made from its own work. */
static void take_file(struct refresh_plan *plan, struct refresh_task *task, const struct node *file)
{
    const struct node *current =
        graph_add_file(plan->graph, ledger_latest_made_version(plan->ledger, file->file.path));
    if (current == NULL || node_maker(current) == NULL)
        return;
    enum likeness likeness = staleness_compare(plan->staleness, current);
    struct taken_file taken = {.file = current};
    if (current->row > file->row && likeness != CONTENT_CHANGED &&
        reaches(plan, task->cell, current)) {
        taken = (struct taken_file){file, task_for(plan, node_maker(file)), .is_pinned = true};
    } else if (plan->options->session == 0) {
        const struct target *target = add_output(plan, current);
        if (target != NULL || likeness == CONTENT_CHANGED)
            taken.maker = target ? target->task : NULL;
        else
            taken.maker = task_for(plan, node_maker(current));
    }
    if (taken.maker != NULL || taken.is_pinned)
        ARRAY_ADD(task->files, task->file_count, taken);
}

static char *find_lasting_write(const struct refresh_plan *plan, const struct node *cell)
{
    struct row_list befores = {0};
    struct row_list afters = {0};
    struct stored_version made = {0};
    char *obstacle = NULL;
    ledger_list_all_changes(plan->ledger, cell->capture, &befores, &afters);
    for (size_t i = 0; i < afters.count && obstacle == NULL; i++)
        if (ledger_load_version(plan->ledger, afters.rows[i], &made) &&
            (made.path[0] == '/' || made.version.keeping == KEEPING_TOO_LARGE) &&
            content_compare(ledger_workspace(plan->ledger), made.path, &made.version) !=
                CONTENT_MISSING)
            obstacle = xasprintf("wrote %s, which is %s to be put back after a failure; --force "
                                 "runs it anyway",
                                 made.path,
                                 made.path[0] == '/' ? "outside the workspace, and so not kept"
                                                     : "too large");
    stored_version_free(&made);
    row_list_free(&befores);
    row_list_free(&afters);
    return obstacle;
}

static char *find_message(const struct capture *capture)
{
    const char *server = "a server";
    for (size_t i = capture->source_count; i-- > 0;)
        server = capture->sources[i].sent ? capture->sources[i].name : server;
    return capture->sent_on_socket
               ? xasprintf("sent something to %s; --resend lets it do so again", server)
               : NULL;
}

static char *find_obstacle(const struct refresh_plan *plan, const struct node *cell)
{
    const struct record *record = cell->record;
    enum replay_policy policy = replay_labels_of(plan->ledger, record).policy;
    const char *call = json_text(cell->names, "unrepeatable");
    if (cell->place.forgotten != 0)
        return xstrdup("was forgotten; run its code yourself");
    if (policy == REPLAY_NEVER)
        return xstrdup("has the replay policy never; run it yourself");
    if (policy == REPLAY_SAFE)
        return NULL;
    if (record->capture.sent_on_socket && !plan->options->resends)
        return find_message(&record->capture);
    if (plan->options->force)
        return NULL;
    if (record->state != STATE_COMPLETED && record->state != STATE_FAILED)
        return xasprintf("did not run to its end (%s); --force runs it anyway",
                         state_names[record->state]);
    if (call != NULL && strstr(call, "kill") != NULL)
        return xstrdup("may signal a process; --force runs it anyway");
    return find_lasting_write(plan, cell);
}

static void examine(struct refresh_plan *plan, struct refresh_task *task)
{
    const struct node *cell = task->cell;
    task->obstacle = find_obstacle(plan, cell);
    if (task->obstacle == NULL && plan->options->session == 0)
        task->obstacle = seat_obstacle(plan, cell);
    take_variables(plan, task);
    for (size_t i = 0; i < cell->link_count; i++)
        if (cell->links[i].source->kind == NODE_FILE)
            take_file(plan, task, cell->links[i].source);
}

static bool is_ready(const struct refresh_task *task)
{
    for (size_t i = 0; i < task->variable_count; i++)
        if (!task->variables[i].maker->is_placed)
            return false;
    for (size_t i = 0; i < task->file_count; i++)
        if (task->files[i].maker && task->files[i].maker != task &&
            !task->files[i].maker->is_placed)
            return false;
    return true;
}

static int by_row(const void *one, const void *other)
{
    int64_t first = (*(struct refresh_task *const *)one)->cell->row;
    int64_t second = (*(struct refresh_task *const *)other)->cell->row;
    return (first > second) - (first < second);
}

/* As they once ran, as far as what they take allows. The oldest goes first in a cycle. */
static void put_in_order(struct refresh_plan *plan)
{
    struct refresh_task **tasks = plan->tasks;
    if (plan->count > 0)
        qsort((void *)tasks, plan->count, sizeof(struct refresh_task *), by_row);
    for (size_t position = 0; position < plan->count; position++) {
        size_t next = position;
        while (next < plan->count && !is_ready(tasks[next]))
            next++;
        next = next < plan->count ? next : position;
        struct refresh_task *task = tasks[next];
        for (; next > position; next--)
            tasks[next] = tasks[next - 1];
        tasks[position] = task;
        task->position = position;
        task->is_placed = true;
    }
    plan->ending.position = plan->count;
}

static void join_generations(struct refresh_plan *plan)
{
    struct map firsts = {0};
    for (size_t i = 0; i < plan->count; i++) {
        int64_t *first = map_number(&firsts, plan->tasks[i]->cell->record->generation_id);
        *first = *first ? *first : (int64_t)i + 1;
        join(plan->tasks[*first - 1], plan->tasks[i]);
    }
    map_free(&firsts);
}

void refresh_plan_make(struct refresh_plan *plan, struct ledger *ledger,
                       const struct refresh_options *options)
{
    *plan = (struct refresh_plan){.options = options, .ledger = ledger, .graph = graph_new(ledger)};
    plan->edits = edits_new(plan->graph);
    refresh_plan_look_again(plan);
    if (options->session != 0)
        add_live_variables(plan);
    else
        add_outputs(plan);
    for (size_t i = 0; i < plan->count; i++)
        examine(plan, plan->tasks[i]);
    join_generations(plan);
    put_in_order(plan);
}

static void task_free(struct refresh_task *task)
{
    for (size_t i = 0; i < task->variable_count; i++)
        free(task->variables[i].name);
    free(task->variables);
    free(task->files);
    free(task->obstacle);
    free(task->failure);
}

void refresh_plan_free(struct refresh_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        task_free(plan->tasks[i]);
    task_free(&plan->ending);
    for (size_t i = 0; i < plan->targets.count; i++) {
        struct target *target = map_at(&plan->targets, i);
        free(target->name);
        free(target->why);
        free(target->obstacle);
    }
    free((void *)plan->tasks);
    map_free(&plan->targets);
    map_free(&plan->tasks_by_cell);
    strv_free(&plan->notices);
    edits_destroy(plan->edits);
    staleness_destroy(plan->staleness);
    graph_destroy(plan->graph);
}
