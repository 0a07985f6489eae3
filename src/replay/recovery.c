/*
 * A name comes back when the cell that last bound it can replay, and all that this cell needs.
 *
 * A replay also assigns names that nobody asked for. Where one of those is alive, the cell that
 * gave it its present value replays afterwards; if that cannot be done, the first cell does not
 * replay.
 *
 * A cell that cannot replay holds up no other once its author has run it again.
 */
#include "replay/recovery.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "ledger/read/sessions.h"
#include "lineage/replayable.h"
#include "replay/history.h"

/* Of one node. */
struct verdict {
    char *obstacle;             /* its own */
    const struct node *culprit; /* itself or a cell that it needs, if either has an obstacle */
    bool is_planned;
    struct strv variations;
};

struct planner {
    struct recovery *recovery;
    const struct recovery_request *request;
    struct ledger *ledger;
    struct graph *graph;
    struct staleness *staleness;
    struct history history;
    struct verdict *verdicts;
    struct node **cells;  /* oldest first, so each comes after those that it needs */
    struct map completed; /* the originals of the replays that completed */
};

static bool is_wanted(const struct planner *planner, const struct variable *variable)
{
    const struct strv *names = planner->request->names;
    return !variable->is_alive && variable->binding.kind != BINDING_DELETED &&
           (names->count == 0 || strv_contains(names, variable->name));
}

static struct verdict *verdict_of(const struct planner *planner, const struct node *cell)
{
    return &planner->verdicts[cell->number];
}

/* It only may have changed things, or it failed on the way: later cells are tried without it. */
static bool is_dispensable(const struct planner *planner, const struct node *cell)
{
    return verdict_of(planner, cell)->culprit != NULL &&
           (cell->names == NULL || cell->record->state != STATE_COMPLETED);
}

static const struct node *state_before(const struct node *cell)
{
    for (size_t i = 0; i < cell->link_count; i++)
        if (cell->links[i].kind == LINK_STATE)
            return cell->links[i].source;
    return NULL;
}

/*
 * Whether the living runner has what a link asks of a lost cell that changed the process. Such a
 * change may not bear repeating: think of os.chdir("..").
 */
static bool is_in_force(const struct planner *planner, const struct link *link)
{
    const struct record *lost = link->source->record;
    const struct variable *state = history_find(&planner->history, lost->language, ANY_NAME);
    if (state == NULL || !state->is_alive || state->cell == NULL ||
        !node_lists(link->source, "mutated", ANY_NAME))
        return false;
    const struct record *living = state->cell->record;
    if (text_is(living->generation_id, lost->generation_id) ||
        (living->replay_of[0] == '\0' && !text_is(living->code, lost->code)))
        return false;
    for (size_t i = 0; i < link->names.count; i++) {
        const struct variable *variable =
            history_find(&planner->history, lost->language, link->names.items[i]);
        if (variable == NULL || !variable->is_alive || !variable->binding.imported)
            return false;
    }
    return true;
}

/* A replay may not overwrite what such a cell has set, so its values are there throughout. */
static bool was_run_again(const struct planner *planner, const struct link *link)
{
    const struct record *lost = link->source->record;
    if (link->names.count == 0 || verdict_of(planner, link->source)->culprit == NULL)
        return false;
    for (size_t i = 0; i < link->names.count; i++) {
        const struct variable *variable =
            history_find(&planner->history, lost->language, link->names.items[i]);
        if (variable == NULL || !variable->is_alive || variable->cell == NULL)
            return false;
        const struct record *living = variable->cell->record;
        if (text_is(living->generation_id, lost->generation_id) ||
            !text_is(living->code, lost->code) ||
            (verdict_of(planner, variable->cell)->obstacle == NULL && !variable->binding.imported))
            return false;
    }
    return true;
}

/* The cell that must replay first for the sake of a link, or NULL. */
static const struct node *needed_for(const struct planner *planner, const struct link *link)
{
    const struct node *source = link->source;
    if (source->kind != NODE_CELL || link->kind == LINK_CALLBACK || is_in_force(planner, link) ||
        was_run_again(planner, link))
        return NULL;
    if (link->kind == LINK_STATE && link->names.count == 0)
        while (source != NULL && is_dispensable(planner, source))
            source = state_before(source);
    return source;
}

static void add_variation(struct verdict *verdict, const char *reason)
{
    if (!strv_contains(&verdict->variations, reason))
        strv_add(&verdict->variations, reason);
}

static void judge(struct planner *planner, const struct node *cell)
{
    struct verdict *verdict = verdict_of(planner, cell);
    verdict->is_planned = false;
    verdict->culprit = verdict->obstacle ? cell : NULL;
    strv_free(&verdict->variations);
    replay_list_variations(cell, &verdict->variations);
    for (size_t i = 0; i < cell->link_count; i++) {
        const struct link *link = &cell->links[i];
        const struct node *needed = needed_for(planner, link);
        if (link->kind != LINK_IMPORT && was_run_again(planner, link))
            add_variation(verdict, "a cell that you ran again");
        if (needed == NULL)
            continue;
        const struct verdict *other = verdict_of(planner, needed);
        if (verdict->culprit == NULL)
            verdict->culprit = other->culprit;
        for (size_t j = 0; link->kind != LINK_IMPORT && j < other->variations.count; j++)
            add_variation(verdict, other->variations.items[j]);
    }
}

static void plan_cell(struct planner *planner, const struct node *cell, struct row_list *planned)
{
    struct verdict *verdict = cell ? verdict_of(planner, cell) : NULL;
    if (verdict != NULL && verdict->culprit == NULL && !verdict->is_planned) {
        verdict->is_planned = true;
        row_list_add(planned, (int64_t)cell->number);
    }
}

/* Calls `visit` for each known variable that the cell binds, until one returns false. */
typedef bool bound_fn(struct planner *planner, const struct node *cell, struct variable *variable,
                      void *context);
static bool each_bound(struct planner *planner, const struct node *cell, bound_fn *visit,
                       void *context)
{
    static const char *const members[] = {"defined", "mutated", "deleted"};
    for (size_t member = 0; member < COUNT_OF(members); member++) {
        size_t i;
        json_t *item;
        json_array_foreach (json_object_get(cell->names, members[member]), i, item) {
            const char *name = json_string_value(item);
            struct variable *variable =
                history_find(&planner->history, cell->record->language, name);
            if (variable && variable->cell && name_is_variable(name) &&
                !visit(planner, cell, variable, context))
                return false;
        }
    }
    return true;
}

/* Plans what undoes the cell's effect on a name that it must not bring back or set back. */
static bool mend(struct planner *planner, const struct node *cell, struct variable *variable,
                 void *planned)
{
    bool is_same_library =
        variable->binding.imported && node_lists(cell, "imported", variable->name);
    if (variable->binding.kind == BINDING_DELETED) {
        plan_cell(planner, variable->cell, planned);
    } else if (variable->is_alive && !is_same_library) {
        const struct verdict *latest = verdict_of(planner, variable->cell);
        if (latest->culprit != NULL || latest->variations.count > 0) {
            verdict_of(planner, cell)->obstacle =
                xasprintf("would overwrite %s, which has been set since", variable->name);
            return false;
        }
        plan_cell(planner, variable->cell, planned);
    }
    return true;
}

/* Its names say what it found to delete at the time. A replay would find whatever is there now. */
static char *clearing_obstacle(const struct planner *planner, const struct node *cell)
{
    for (size_t i = 0; json_flag(cell->names, "clears", false) && i < planner->history.count; i++) {
        const struct variable *variable = &planner->history.variables[i];
        if (variable->is_alive && variable->language == cell->record->language &&
            variable->binding.kind != BINDING_DELETED && name_is_variable(variable->name))
            return xasprintf("would delete %s, which has been set since", variable->name);
    }
    return NULL;
}

/* An earlier runner's cells would replay only to be undone. */
static bool precedes_clearing(struct planner *planner, const struct node *clearing)
{
    bool found = false;
    for (struct node **cell = planner->cells; *cell != clearing; cell++) {
        struct verdict *verdict = verdict_of(planner, *cell);
        const struct record *record = (*cell)->record;
        if (verdict->is_planned && verdict->obstacle == NULL &&
            record->language == clearing->record->language &&
            !text_is(record->generation_id, clearing->record->generation_id)) {
            verdict->obstacle = xasprintf("came before %s, which deletes every variable",
                                          recovery_original_id(clearing->record));
            found = true;
        }
    }
    return found;
}

static void find_obstacles(struct planner *planner)
{
    for (struct node **cell = planner->cells; *cell; cell++) {
        char *obstacle = replay_obstacle(planner->ledger, planner->staleness, *cell);
        verdict_of(planner, *cell)->obstacle =
            obstacle ? obstacle : clearing_obstacle(planner, *cell);
    }
}

/* False when it has found a new obstacle, and must be tried again. */
static bool try_plan(struct planner *planner)
{
    struct row_list planned = {0};
    for (struct node **cell = planner->cells; *cell; cell++)
        judge(planner, *cell);
    for (size_t i = 0; i < planner->history.count; i++)
        if (is_wanted(planner, &planner->history.variables[i]))
            plan_cell(planner, planner->history.variables[i].cell, &planned);
    for (size_t i = 0; planner->request->names->count == 0 && i < planner->history.sweeping.count;
         i++)
        plan_cell(planner, graph_find(planner->graph, NODE_CELL, planner->history.sweeping.rows[i]),
                  &planned);
    bool holds = true;
    for (size_t i = 0; i < planned.count; i++) {
        const struct node *cell = planner->graph->nodes[planned.rows[i]];
        for (size_t j = 0; j < cell->link_count; j++)
            plan_cell(planner, needed_for(planner, &cell->links[j]), &planned);
        holds &= each_bound(planner, cell, mend, &planned);
    }
    for (struct node **cell = planner->cells; *cell && holds; cell++)
        if (verdict_of(planner, *cell)->is_planned && json_flag((*cell)->names, "clears", false))
            holds = !precedes_clearing(planner, *cell);
    row_list_free(&planned);
    return holds;
}

static bool is_still_alive(struct ledger *ledger, const char *generation_id)
{
    struct generation generation = {0};
    bool is_alive = ledger_load_generation(ledger, generation_id, &generation) && !generation.ended;
    stored_generation_free(&generation);
    return is_alive;
}

/* What the plan did is read from the record, since running it may have changed what it rests on. */
static void read_replays(struct planner *planner)
{
    struct recovery *recovery = planner->recovery;
    for (int64_t index = planner->request->first_replay; recovery->failure == NULL; index++) {
        struct record *record = ledger_load_cell(
            planner->ledger,
            ledger_cell_by_index(planner->ledger, planner->request->session, index));
        bool is_replay = record != NULL && record->replay_of[0] != '\0';
        if (is_replay && record->state != STATE_COMPLETED) {
            recovery->failure = xasprintf("The replay of %s ended as %s; `%%cellgate show %s` has "
                                          "its output.",
                                          name_original(planner->ledger, record).text,
                                          state_names[record->state], record->cell_id);
        } else if (is_replay) {
            recovery->replayed++;
            if (is_still_alive(planner->ledger, record->generation_id))
                map_add(&planner->completed, record->replay_of);
        }
        record_unref(record);
        if (!is_replay)
            break;
    }
}

static bool is_replayed(const struct planner *planner, const struct node *cell)
{
    if (planner->request->first_replay == 0)
        return verdict_of(planner, cell)->is_planned;
    return map_find(&planner->completed, recovery_original_id(cell->record)) != NULL;
}

static char *why_missing(const struct planner *planner, const struct variable *variable)
{
    const struct node *culprit = verdict_of(planner, variable->cell)->culprit;
    const struct name cell = name_original(planner->ledger, variable->cell->record);
    if (culprit != NULL)
        return xasprintf("%s%s %s",
                         culprit == variable->cell ? "" : "it needs a cell that cannot replay: ",
                         name_original(planner->ledger, culprit->record).text,
                         verdict_of(planner, culprit)->obstacle);
    if (variable->binding.kind == BINDING_DELETED)
        return xasprintf("%s deleted it", cell.text);
    if (verdict_of(planner, variable->cell)->is_planned)
        return xasprintf("the replay did not get through %s", cell.text);
    return xasprintf("%s changed it later, and was not asked for", cell.text);
}

static char *why_it_may_differ(const struct planner *planner, const struct variable *variable)
{
    const struct strv *reasons = &verdict_of(planner, variable->cell)->variations;
    if (reasons->count == 0 || variable->binding.imported)
        return NULL;
    struct buf text = {0};
    for (size_t i = 0; i < reasons->count; i++)
        buf_printf(&text, "%s%s", i ? ", " : "may differ: ", reasons->items[i]);
    return buf_take(&text);
}

static void add_name(struct recovery *recovery, struct recovered_name name)
{
    ARRAY_ADD(recovery->names, recovery->name_count, name);
}

static void tell_of(struct planner *planner, const struct variable *variable, bool is_touched)
{
    struct recovered_name name = {.cell = variable->cell,
                                  .language = variable->language,
                                  .is_known = true,
                                  .is_requested =
                                      strv_contains(planner->request->names, variable->name)};
    bool is_deleted = variable->binding.kind == BINDING_DELETED;
    bool is_restored = is_replayed(planner, variable->cell);
    if (is_deleted) {
        name.fate = is_touched && !is_restored ? FATE_OUTDATED : FATE_MISSING;
    } else if (variable->is_alive) {
        bool is_set_back = is_touched && !is_restored && !variable->binding.imported;
        name.fate = is_set_back ? FATE_OUTDATED : FATE_PRESENT;
    } else {
        name.fate = is_restored ? FATE_RECOVERED : is_touched ? FATE_OUTDATED : FATE_MISSING;
    }
    if (!name.is_requested && !is_wanted(planner, variable) && name.fate != FATE_RECOVERED &&
        name.fate != FATE_OUTDATED)
        return;
    if (name.fate == FATE_RECOVERED)
        name.remark = why_it_may_differ(planner, variable);
    else if (name.fate != FATE_PRESENT)
        name.remark = why_missing(planner, variable);
    const struct node *culprit = verdict_of(planner, variable->cell)->culprit;
    planner->recovery->is_held_up |=
        name.fate == FATE_MISSING && culprit != NULL && culprit != variable->cell;
    name.name = xstrdup(variable->name);
    add_name(planner->recovery, name);
}

static bool touch(struct planner *planner, const struct node *cell, struct variable *variable,
                  void *touched)
{
    ((bool *)touched)[variable - planner->history.variables] = true;
    return true;
}

static void tell_of_names(struct planner *planner)
{
    const struct strv *requested = planner->request->names;
    bool *touched = xcalloc(planner->history.count + 1, sizeof(bool));
    for (struct node **cell = planner->cells; *cell; cell++)
        if (is_replayed(planner, *cell))
            each_bound(planner, *cell, touch, touched);
    for (size_t i = 0; i < planner->history.count; i++)
        if (planner->history.variables[i].cell &&
            name_is_variable(planner->history.variables[i].name))
            tell_of(planner, &planner->history.variables[i], touched[i]);
    free(touched);
    for (size_t i = 0; i < requested->count; i++)
        if (!history_knows(&planner->history, requested->items[i]) ||
            !name_is_variable(requested->items[i]))
            add_name(planner->recovery,
                     (struct recovered_name){
                         .name = xstrdup(requested->items[i]),
                         .fate = FATE_MISSING,
                         .is_requested = true,
                         .remark = xstrdup("no recorded cell of this notebook defined it")});
}

/* Attached packages, options and seeds have no name to be listed under. */
static void tell_of_state(struct planner *planner)
{
    struct strv *notices = &planner->recovery->notices;
    for (size_t i = 0; i < planner->history.count; i++) {
        const struct variable *variable = &planner->history.variables[i];
        if (!is_wanted(planner, variable) || name_is_variable(variable->name) ||
            name_is_figure(variable->name) || variable->cell == NULL ||
            !verdict_of(planner, variable->cell)->culprit || variable->cell->names == NULL)
            continue;
        char *reason = why_missing(planner, variable);
        strv_push(notices,
                  xasprintf("Not restored: %s, since %s.",
                            variable->name[0] == '<' ? variable->name : "the state of the process",
                            reason));
        free(reason);
    }
}

static void planner_free(struct planner *planner)
{
    for (size_t i = 0; i < planner->graph->count; i++) {
        free(planner->verdicts[i].obstacle);
        strv_free(&planner->verdicts[i].variations);
    }
    history_free(&planner->history);
    map_free(&planner->completed);
    free(planner->verdicts);
    free((void *)planner->cells);
    staleness_destroy(planner->staleness);
}

void recovery_plan(struct recovery *recovery, struct ledger *ledger,
                   const struct recovery_request *request)
{
    *recovery = (struct recovery){.graph = graph_new(ledger)};
    recovery->graph->stops_at_files = true;
    struct planner planner = {.recovery = recovery,
                              .request = request,
                              .ledger = ledger,
                              .graph = recovery->graph,
                              .staleness = staleness_new(recovery->graph)};
    history_read(&planner.history, ledger, request);
    history_add_cells(&planner.history, planner.graph);
    planner.cells = graph_sorted(planner.graph, NODE_CELL);
    planner.verdicts = xcalloc(planner.graph->count + 1, sizeof(struct verdict));
    find_obstacles(&planner);
    while (!try_plan(&planner))
        continue;
    for (struct node **cell = planner.cells; *cell; cell++)
        if (verdict_of(&planner, *cell)->is_planned)
            row_list_add(&recovery->steps, (int64_t)(*cell)->number);
    if (request->first_replay != 0)
        read_replays(&planner);
    tell_of_names(&planner);
    tell_of_state(&planner);
    planner_free(&planner);
}

void recovery_free(struct recovery *recovery)
{
    for (size_t i = 0; i < recovery->name_count; i++) {
        free(recovery->names[i].name);
        free(recovery->names[i].remark);
    }
    free(recovery->names);
    free(recovery->failure);
    strv_free(&recovery->notices);
    row_list_free(&recovery->steps);
    if (recovery->graph != NULL)
        graph_destroy(recovery->graph);
}
