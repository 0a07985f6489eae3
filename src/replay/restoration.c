#include "replay/restoration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "lineage/replayable.h"

void restoration_init(struct restoration *restoration, struct ledger *ledger,
                      const struct settings *settings, int64_t session, bool is_live)
{
    *restoration = (struct restoration){.supplies = {ledger,
                                                     store_new(ledger_workspace(ledger), settings),
                                                     session,
                                                     settings->sandbox != SANDBOX_OFF,
                                                     {0}},
                                        .graph = graph_new(ledger)};
    restoration->graph->stops_at_files = true;
    restoration->staleness = staleness_new(restoration->graph);
    staleness_heed(restoration->staleness, settings);
    for (enum language language = 0; is_live && language < LANGUAGE_COUNT; language++)
        ledger_generation_at(ledger, session, language, ROW_END, restoration->live[language]);
}

static void need_free(struct need *need)
{
    free(need->name);
    row_list_free(&need->supply.doubtful);
    *need = (struct need){0};
}

static void drop_plan(struct restoration *restoration)
{
    for (size_t i = 0; i < restoration->step_count; i++) {
        struct step *step = restoration->steps[i];
        for (size_t j = 0; j < step->need_count; j++)
            need_free(&step->needs[j]);
        free(step->needs);
        free(step->obstacle);
        strv_free(&step->variations);
    }
    for (size_t i = 0; i < restoration->goal_count; i++)
        need_free(&restoration->goals[i].need);
    map_free(&restoration->step_rows);
    restoration->step_count = 0;
}

void restoration_free(struct restoration *restoration)
{
    drop_plan(restoration);
    for (size_t i = 0; i < restoration->goal_count; i++) {
        free(restoration->goals[i].name);
        free(restoration->goals[i].failure);
    }
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        map_free(&restoration->goal_names[language]);
    free(restoration->goals);
    free((void *)restoration->steps);
    strv_free(&restoration->notices);
    staleness_destroy(restoration->staleness);
    graph_destroy(restoration->graph);
    store_destroy(restoration->supplies.store);
    supplies_free(&restoration->supplies);
}

struct goal *restoration_add_goal(struct restoration *restoration, enum language language,
                                  const char *name, const char *generation_id, int64_t before)
{
    if (!map_add(&restoration->goal_names[language], name))
        return NULL;
    struct goal *goal =
        ARRAY_ADD(restoration->goals, restoration->goal_count,
                  (struct goal){.name = xstrdup(name), .language = language, .before = before});
    snprintf(goal->generation_id, UUID_SIZE, "%s", generation_id);
    return goal;
}

/* Its needs are found later, when its turn in `steps` comes. */
static struct step *step_for(struct restoration *restoration, int64_t cell)
{
    const struct node *node = graph_add_cell(restoration->graph, cell);
    if (node == NULL || node->record->is_command)
        return NULL;
    struct step *step = map_get(&restoration->step_rows, node->record->cell_id, sizeof *step);
    if (step->cell == NULL) {
        step->cell = node;
        step->obstacle =
            replay_obstacle(restoration->supplies.ledger, restoration->staleness, node);
        ARRAY_ADD(restoration->steps, restoration->step_count, step);
    }
    return step;
}

static struct binding live_binding(const struct restoration *restoration, enum language language,
                                   const char *name)
{
    struct binding binding =
        ledger_binding(restoration->supplies.ledger, restoration->live[language], name, ROW_END);
    bool is_in_question = map_find(&restoration->goal_names[language], name) != NULL;
    return is_in_question || binding.kind == BINDING_DELETED ? (struct binding){0} : binding;
}

static struct need find_need(struct restoration *restoration, enum language language,
                             const char *generation_id, const char *name, int64_t before)
{
    struct need need = {
        .name = xstrdup(name),
        .binding = ledger_binding(restoration->supplies.ledger, generation_id, name, before)};
    if (need.binding.kind == BINDING_DELETED)
        return need;
    if (need.binding.cell != 0 &&
        live_binding(restoration, language, name).cell == need.binding.cell) {
        need.source = FROM_LIVE;
        return need;
    }
    need.supply = supplies_find(&restoration->supplies, generation_id, name, before);
    if (need.supply.group != NULL && need.supply.group->problem == NULL) {
        need.source = FROM_GROUP;
        for (size_t i = 0; i < need.supply.doubtful.count; i++)
            step_for(restoration, need.supply.doubtful.rows[i]);
    } else if (!need.supply.is_implied && !group_is_of_kind(need.supply.group, "widget")) {
        need.step = step_for(restoration, need.binding.cell);
        need.source = need.step ? FROM_STEP : FROM_NOWHERE;
    }
    return need;
}

static void list_inputs(struct ledger *ledger, const struct node *cell, struct strv *names)
{
    strv_add(names, ANY_NAME);
    if (cell->names == NULL || node_lists(cell, "used", ANY_NAME)) {
        ledger_list_names(ledger, cell->record->generation_id, names);
        return;
    }
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(cell->names, "used"), i, name)
        strv_add(names, json_string_value(name));
    /* It builds on these too, such as a random state, or another name for what it changes. */
    json_array_foreach (json_object_get(cell->names, "mutated"), i, name)
        if (!node_lists(cell, "used", json_string_value(name)))
            strv_add(names, json_string_value(name));
}

static void find_needs(struct restoration *restoration, struct step *step)
{
    const struct record *record = step->cell->record;
    struct strv names = {0};
    list_inputs(restoration->supplies.ledger, step->cell, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (text_starts_with(names.items[i], "<Out ") && step->obstacle == NULL)
            step->obstacle = xstrdup("used a result that an earlier cell showed");
        if (i > 0 && text_is(names.items[i], ANY_NAME))
            continue;
        struct need need = find_need(restoration, record->language, record->generation_id,
                                     names.items[i], step->cell->row);
        ARRAY_ADD(step->needs, step->need_count, need);
    }
    strv_free(&names);
}

/* Whatever it reads may have changed since: it is the connection that is wanted, not the data. */
static struct step *find_opener(struct restoration *restoration, const struct goal *goal)
{
    struct ledger *ledger = restoration->supplies.ledger;
    struct step *step = goal->need.step;
    for (struct binding binding = goal->need.binding; step && binding.kind == BINDING_MUTATED;) {
        binding =
            ledger_binding(ledger, step->cell->record->generation_id, goal->name, binding.cell);
        step = step_for(restoration, binding.cell);
    }
    if (step != NULL)
        replace_string(&step->obstacle, replay_obstacle(ledger, NULL, step->cell));
    return step;
}

static void add_variation(struct step *step, const char *reason)
{
    if (!strv_contains(&step->variations, reason))
        strv_add(&step->variations, reason);
}

/* A cell that cannot replay holds up no other once its author has run it again. */
static bool was_run_again(struct restoration *restoration, const struct need *need)
{
    const struct record *lost = need->step->cell->record;
    const struct node *living = graph_add_cell(
        restoration->graph, live_binding(restoration, lost->language, need->name).cell);
    return living != NULL && !text_is(living->record->generation_id, lost->generation_id) &&
           text_is(living->record->code, lost->code);
}

static void judge_need(struct restoration *restoration, struct step *step, struct need *need)
{
    bool is_process = text_is(need->name, ANY_NAME);
    if (need->source == FROM_STEP && (need->step->culprit != NULL || is_process) &&
        was_run_again(restoration, need)) {
        need->source = FROM_LIVE;
        if (!need->binding.imported && !is_process)
            add_variation(step, "a cell that you ran again");
    } else if (need->source == FROM_STEP && need->step->culprit != NULL && is_process &&
               (need->step->cell->names == NULL ||
                need->step->cell->record->state != STATE_COMPLETED)) {
        /* It only may have changed things, or it failed on the way. */
        need->source = FROM_NOWHERE;
    } else if (need->source == FROM_STEP) {
        step->culprit = step->culprit ? step->culprit : need->step->culprit;
        for (size_t i = 0; !need->binding.imported && i < need->step->variations.count; i++)
            add_variation(step, need->step->variations.items[i]);
    } else if (group_is_of_kind(need->supply.group, "widget") && step->obstacle == NULL) {
        step->obstacle = xasprintf("used the widget %s", need->name);
        step->culprit = step;
    }
    for (size_t i = 0; need->source == FROM_GROUP && i < need->supply.doubtful.count; i++) {
        const struct step *doubtful = step_for(restoration, need->supply.doubtful.rows[i]);
        if (doubtful != NULL && doubtful->culprit != NULL)
            add_variation(step, "a change that was not saved");
    }
}

static void judge(struct restoration *restoration, struct step *step)
{
    step->culprit = step->obstacle ? step : NULL;
    replay_list_variations(step->cell, &step->variations);
    for (size_t i = 0; i < step->need_count; i++)
        judge_need(restoration, step, &step->needs[i]);
}

static void plan_need(struct restoration *restoration, const struct need *need)
{
    if (need->source == FROM_STEP && need->step->culprit == NULL)
        need->step->is_planned = true;
    for (size_t i = 0; need->source == FROM_GROUP && i < need->supply.doubtful.count; i++) {
        struct step *doubtful = step_for(restoration, need->supply.doubtful.rows[i]);
        if (doubtful != NULL && doubtful->culprit == NULL)
            doubtful->is_planned = true;
    }
}

static void plan_goal(struct restoration *restoration, struct goal *goal)
{
    struct need *need = &goal->need;
    if (goal->opener != NULL && need->step->culprit != NULL && goal->opener->culprit == NULL)
        need->step = goal->opener;
    else
        goal->opener = NULL;
    goal->is_met = goal->is_removal || need->source == FROM_GROUP ||
                   (need->source == FROM_STEP && need->step->culprit == NULL);
    plan_need(restoration, need);
}

static int by_row(const void *one, const void *other)
{
    int64_t first = (*(struct step *const *)one)->cell->row;
    int64_t second = (*(struct step *const *)other)->cell->row;
    return (first > second) - (first < second);
}

void restoration_plan(struct restoration *restoration)
{
    drop_plan(restoration);
    for (size_t i = 0; i < restoration->goal_count; i++) {
        struct goal *goal = &restoration->goals[i];
        if (!goal->is_removal)
            goal->need = find_need(restoration, goal->language, goal->generation_id, goal->name,
                                   goal->before);
        bool is_handle = group_is_of_kind(goal->need.supply.group, "handle");
        goal->opener = is_handle ? find_opener(restoration, goal) : NULL;
    }
    for (size_t i = 0; i < restoration->step_count; i++)
        if (restoration->steps[i]->obstacle == NULL)
            find_needs(restoration, restoration->steps[i]);
    if (restoration->step_count > 0)
        qsort((void *)restoration->steps, restoration->step_count, sizeof(struct step *), by_row);
    for (size_t i = 0; i < restoration->step_count; i++)
        judge(restoration, restoration->steps[i]);
    for (size_t i = 0; i < restoration->goal_count; i++)
        plan_goal(restoration, &restoration->goals[i]);
    for (size_t i = restoration->step_count; i-- > 0;)
        for (size_t j = 0;
             restoration->steps[i]->is_planned && j < restoration->steps[i]->need_count; j++)
            plan_need(restoration, &restoration->steps[i]->needs[j]);
}

bool restoration_runs_code(const struct restoration *restoration)
{
    for (size_t i = 0; i < restoration->goal_count; i++)
        if (restoration->goals[i].is_met && !restoration->goals[i].is_removal)
            return true;
    return false;
}

static void explain_absence(struct buf *out, struct restoration *restoration,
                            const struct goal *goal)
{
    const struct need *need = &goal->need;
    const struct node *maker = graph_add_cell(restoration->graph, need->binding.cell);
    if (need->supply.group != NULL)
        buf_printf(out, "%s%s", need->supply.group->problem, maker ? "; " : "");
    else if (maker == NULL)
        buf_puts(out, "no snapshot has it");
    if (need->step != NULL && need->step->culprit != NULL) {
        const struct step *culprit = need->step->culprit;
        buf_puts(out, culprit == need->step ? "" : "it needs a cell that cannot replay: ");
        buf_puts(out, name_original(restoration->graph->ledger, culprit->cell->record).text);
        buf_printf(out, " %s", culprit->obstacle);
    } else if (maker != NULL) {
        buf_puts(out, "run ");
        buf_puts(out, name_original(restoration->graph->ledger, maker->record).text);
        buf_puts(out, " again");
    }
}

static void begin_remark(struct buf *out, const char *text)
{
    buf_printf(out, "%s%s", out->size > 0 ? "; " : "", text);
}

static void explain_doubts(struct buf *out, struct restoration *restoration,
                           const struct goal *goal)
{
    const struct need *need = &goal->need;
    if (need->source == FROM_GROUP && json_text(need->supply.group->manifest, "remark") != NULL)
        begin_remark(out, json_text(need->supply.group->manifest, "remark"));
    if (need->source == FROM_STEP && need->supply.group && !group_is_unsavable(need->supply.group))
        buf_printf(out, "replayed, since %s", need->supply.group->problem);
    if (goal->opener != NULL)
        begin_remark(out, "made anew, and what was done through it is not repeated");
    const struct strv *reasons = need->source == FROM_STEP ? &need->step->variations : NULL;
    for (size_t i = 0; reasons != NULL && !need->binding.imported && i < reasons->count; i++) {
        if (i == 0)
            begin_remark(out, "may differ: ");
        buf_printf(out, "%s%s", i ? ", " : "", reasons->items[i]);
    }
    for (size_t i = 0; need->source == FROM_GROUP && i < need->supply.doubtful.count; i++) {
        const struct step *step = step_for(restoration, need->supply.doubtful.rows[i]);
        if (step == NULL || step->is_planned)
            continue;
        begin_remark(out, "may differ: ");
        buf_puts(out, name_original(restoration->graph->ledger, step->cell->record).text);
        buf_puts(out, " may have changed it after it was saved");
        break;
    }
}

char *restoration_remark(struct restoration *restoration, const struct goal *goal)
{
    struct buf text = {0};
    if (goal->failure != NULL)
        buf_puts(&text, goal->failure);
    else if (goal->is_met)
        explain_doubts(&text, restoration, goal);
    else
        explain_absence(&text, restoration, goal);
    return text.size > 0 ? buf_take(&text) : NULL;
}
