#include "replay/lost.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

static int64_t horizon_of(const struct recovery_request *request)
{
    return request->before ? request->before : ROW_END;
}

static bool is_lost(const struct variable *variable)
{
    return variable != NULL && !variable->is_alive && variable->binding.kind != BINDING_DELETED;
}

/* Without its doubtful cells. */
static struct supply supply_of(struct restoration *restoration, const struct variable *variable,
                               int64_t before)
{
    struct supply supply =
        supplies_find(&restoration->supplies, variable->generation_id, variable->name, before);
    row_list_free(&supply.doubtful);
    return supply;
}

/* With it come the definitions that its pickle refers to. */
static void add_variable(struct restoration *restoration, const struct history *history,
                         const struct variable *variable, int64_t before)
{
    if (!is_lost(variable) || !restoration_add_goal(restoration, variable->language, variable->name,
                                                    variable->generation_id, before))
        return;
    const struct group *group = supply_of(restoration, variable, before).group;
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(group ? group->manifest : NULL, "needs"), i, name)
        add_variable(restoration, history,
                     history_find(history, variable->language, json_string_value(name)), before);
}

static void add_state(struct restoration *restoration, const struct variable *state,
                      const struct recovery_request *request, bool has_variables)
{
    bool is_for_all = request->names->count == 0;
    struct supply supply = supply_of(restoration, state, horizon_of(request));
    bool is_saved = supply.group != NULL && supply.group->problem == NULL;
    bool is_its_runners = text_is(state->generation_id, restoration->live[state->language]);
    bool is_asked_for = strv_contains(request->names, state->name);
    bool is_passing = request->before != 0 && !is_for_all && !is_asked_for;
    if (name_is_figure(state->name) || supply.is_implied ||
        !(has_variables || is_asked_for || (is_for_all && state->binding.cell != 0)) ||
        !(is_saved || is_for_all) || (is_passing && is_its_runners))
        return;
    restoration_add_goal(restoration, state->language, state->name, state->generation_id,
                         horizon_of(request))
        ->is_passing = is_passing;
}

void lost_add_goals(struct restoration *restoration, const struct history *history,
                    const struct recovery_request *request)
{
    const struct strv *names = request->names;
    const struct variable *end = history->variables + history->count;
    for (const struct variable *each = history->variables; each < end; each++)
        if (name_is_variable(each->name) && (names->count == 0 || strv_contains(names, each->name)))
            add_variable(restoration, history, each, horizon_of(request));
    bool has_variables[LANGUAGE_COUNT];
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        has_variables[language] = restoration->goal_names[language].count > 0;
    for (const struct variable *each = history->variables; each < end; each++)
        if (!name_is_variable(each->name) && is_lost(each) && !text_starts_with(each->name, "<#"))
            add_state(restoration, each, request, has_variables[each->language]);
}

static void tell_of_goal(struct recovery *recovery, struct restoration *restoration,
                         const struct goal *goal, const struct strv *requested)
{
    char *remark = restoration_remark(restoration, goal);
    if (!name_is_variable(goal->name)) {
        if (!goal->is_met)
            strv_push(&recovery->notices,
                      xasprintf("Not restored: %s, since %s.",
                                goal->name[0] == '<' ? goal->name : "the state of the process",
                                remark));
        free(remark);
        return;
    }
    const struct step *step = goal->need.step;
    bool is_loaded = goal->is_met && goal->need.source == FROM_GROUP;
    recovery->loaded += is_loaded;
    recovery->is_held_up |= !goal->is_met && step && step->culprit && step->culprit != step;
    ARRAY_ADD(
        recovery->names, recovery->name_count,
        (struct recovered_name){.name = xstrdup(goal->name),
                                .language = goal->language,
                                .is_known = true,
                                .is_loaded = is_loaded,
                                .cell = graph_add_cell(restoration->graph, goal->need.binding.cell),
                                .fate = goal->is_met ? FATE_RECOVERED : FATE_MISSING,
                                .is_requested = strv_contains(requested, goal->name),
                                .remark = remark});
}

static char *explain_deletion(struct graph *graph, const struct variable *variable)
{
    const struct node *cell = graph_add_cell(graph, variable->binding.since);
    const char *id = cell ? recovery_original_id(cell->record) : "CELL";
    return xasprintf("%s deleted it; `%%cellgate recover %s --before %s` brings it back",
                     cell ? name_cell(graph->ledger, id).text : "a cell", variable->name, id);
}

/* Of a name that was asked for and is no goal. */
static void tell_of_other(struct recovery *recovery, const struct history *history,
                          const char *name)
{
    const struct variable *variable = history_find(history, LANGUAGE_PYTHON, name);
    variable = variable ? variable : history_find(history, LANGUAGE_R, name);
    struct recovered_name *told = ARRAY_ADD(
        recovery->names, recovery->name_count,
        (struct recovered_name){.name = xstrdup(name), .fate = FATE_MISSING, .is_requested = true});
    if (variable == NULL || !name_is_variable(name)) {
        told->remark = xstrdup("no recorded cell of this notebook defined it");
        return;
    }
    told->is_known = true;
    told->language = variable->language;
    told->cell = graph_add_cell(recovery->graph, variable->binding.cell);
    if (variable->binding.kind == BINDING_DELETED)
        told->remark = explain_deletion(recovery->graph, variable);
    else
        told->fate = FATE_PRESENT;
}

void lost_report(struct recovery *recovery, struct restoration *restoration,
                 const struct history *history, const struct recovery_request *request)
{
    *recovery = (struct recovery){.graph = restoration->graph};
    strv_extend(&recovery->notices, &restoration->notices);
    for (size_t i = 0; i < restoration->step_count; i++)
        if (restoration->steps[i]->is_planned)
            row_list_add(&recovery->steps, (int64_t)restoration->steps[i]->cell->number);
    for (size_t i = 0; i < restoration->goal_count; i++)
        tell_of_goal(recovery, restoration, &restoration->goals[i], request->names);
    for (size_t i = 0; i < request->names->count; i++) {
        const char *name = request->names->items[i];
        if (!map_find(&restoration->goal_names[LANGUAGE_PYTHON], name) &&
            !map_find(&restoration->goal_names[LANGUAGE_R], name))
            tell_of_other(recovery, history, name);
    }
}
