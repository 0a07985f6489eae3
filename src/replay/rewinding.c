/* Which cell to go back to, and which variables differ from then. */
#include "replay/rewinding.h"

#include <stdlib.h>

#include "base/text.h"
#include "replay/history.h"

static struct group *group_before(struct supplies *supplies, const char *generation_id,
                                  const char *name, int64_t cell, bool *is_sure)
{
    struct supply supply = supplies_find(supplies, generation_id, name, cell);
    *is_sure &=
        supply.group != NULL && supply.group->manifest != NULL && supply.doubtful.count == 0;
    row_list_free(&supply.doubtful);
    return supply.group;
}

/* Whether a value that the cell only seemed to use is other in the snapshot that follows it. */
static bool changed_unseen(struct supplies *supplies, int64_t cell)
{
    struct record *record = ledger_load_cell(supplies->ledger, cell);
    json_t *names = record ? ledger_parse_names(record) : NULL;
    bool has_changed = false;
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(names, "perhaps"), i, item) {
        const char *name = json_string_value(item);
        bool has_after = true;
        const struct group *after =
            group_before(supplies, record->generation_id, name, cell + 1, &has_after);
        const struct group *before =
            group_before(supplies, record->generation_id, name, cell, &(bool){true});
        has_changed |=
            has_after && before != NULL && !manifest_equal(before->manifest, after->manifest);
    }
    json_decref(names);
    record_unref(record);
    return has_changed;
}

static bool changed_variables(struct supplies *supplies, int64_t cell)
{
    struct map names = {0};
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        ledger_list_names_bound_from(supplies->ledger, supplies->session, language, cell, cell + 1,
                                     &names);
    bool has_changed = false;
    for (size_t i = 0; i < names.count; i++)
        has_changed |= !name_is_figure(map_key(map_at(&names, i))) &&
                       !name_is_refilled(map_key(map_at(&names, i)));
    map_free(&names);
    return has_changed || changed_unseen(supplies, cell);
}

static bool changed_files(struct ledger *ledger, int64_t cell)
{
    struct row_list before = {0};
    struct row_list after = {0};
    ledger_list_all_changes(ledger, ledger_capture_of_cell(ledger, cell), &before, &after);
    bool has_changed = before.count > 0 || ledger_rewind_of(ledger, cell).capture != 0;
    row_list_free(&before);
    row_list_free(&after);
    return has_changed;
}

static bool changed_any(struct supplies *supplies, int64_t cell, unsigned parts)
{
    return ((parts & REWIND_VARIABLES) && changed_variables(supplies, cell)) ||
           ((parts & REWIND_FILES) && changed_files(supplies->ledger, cell));
}

/* A cell that was cached did what its earlier run did, and took nothing back. */
static bool is_doing(struct rewind rewind)
{
    return rewind.kind == REWIND_NONE || rewind.kind == REWIND_CACHE;
}

int64_t rewinding_find_undo(struct supplies *supplies, int64_t own, unsigned parts)
{
    int64_t cell = own;
    while ((cell = ledger_previous_actor(supplies->ledger, supplies->session, cell)) != 0) {
        struct rewind rewind = ledger_rewind_of(supplies->ledger, cell);
        if (is_doing(rewind) && changed_any(supplies, cell, parts))
            break;
        /* What lies between a rewind and its target has been taken back already. */
        if (rewind.target != 0 && (rewind.parts & parts) != 0)
            cell = rewind.target;
    }
    return cell;
}

int64_t rewinding_find_redo(struct supplies *supplies, int64_t own, int64_t *in_the_way)
{
    int64_t cell = own;
    *in_the_way = 0;
    while ((cell = ledger_previous_actor(supplies->ledger, supplies->session, cell)) != 0) {
        struct rewind rewind = ledger_rewind_of(supplies->ledger, cell);
        if (rewind.kind == REWIND_UNDO)
            break;
        if (rewind.kind == REWIND_REDO)
            cell = rewind.target;
        else if (is_doing(rewind) && *in_the_way == 0 &&
                 changed_any(supplies, cell, REWIND_VARIABLES | REWIND_FILES))
            *in_the_way = cell;
    }
    return cell;
}

/* One name, in the runner of the target's time and in today's. */
struct comparison {
    struct supplies *supplies;
    const char *name;
    const char *then_generation;
    const char *now_generation;
    int64_t target;
    bool was_bound_since;
};

enum difference { SAME, DOUBTED, OTHER, NEW };

static bool was_used_since(const struct comparison *of)
{
    struct row_list doubtful = {0};
    ledger_list_doubtful_cells(of->supplies->ledger, of->now_generation, of->name, of->target,
                               ROW_END, &doubtful);
    bool was_used = doubtful.count > 0;
    row_list_free(&doubtful);
    return was_used;
}

/* A name that `recover` brought from an earlier runner is not the doing of any cell since. */
static bool is_newcomer(const struct comparison *of, struct binding now)
{
    struct ledger *ledger = of->supplies->ledger;
    if (now.cell != 0)
        return of->was_bound_since && (now.cell >= of->target ||
                                       ledger_rewind_of(ledger, now.since).kind != REWIND_RECOVERY);
    if (!text_is(of->then_generation, of->now_generation))
        return false;
    return !name_is_variable(of->name) ||
           (ledger_snapshot_before(ledger, of->then_generation, of->target) != 0 &&
            was_used_since(of));
}

static enum difference compare(const struct comparison *of)
{
    struct ledger *ledger = of->supplies->ledger;
    struct binding then = ledger_binding(ledger, of->then_generation, of->name, of->target);
    struct binding now = ledger_binding(ledger, of->now_generation, of->name, ROW_END);
    bool are_saved = true;
    const struct group *old =
        group_before(of->supplies, of->then_generation, of->name, of->target, &are_saved);
    const struct group *new =
        group_before(of->supplies, of->now_generation, of->name, ROW_END, &are_saved);
    bool existed = then.cell ? then.kind != BINDING_DELETED : old != NULL;
    bool exists = now.cell ? now.kind != BINDING_DELETED : new != NULL;
    /* Of the state that has no variable, only what snapshots hold can be set. No import is undone.
     */
    if (!name_is_variable(of->name) && ((old == NULL && new == NULL) ||
                                        (!existed && now.cell != 0 && now.kind == BINDING_DEFINED)))
        return SAME;
    if (!existed)
        return exists && is_newcomer(of, now) ? NEW : SAME;
    if (!exists || !text_is(of->then_generation, of->now_generation))
        return (of->was_bound_since && (!exists || now.cell != then.cell)) ||
                       (!name_is_variable(of->name) &&
                        text_is(of->then_generation, of->now_generation))
                   ? OTHER
                   : SAME;
    /* Nothing would be gained by a new connection to the same server. */
    if (group_is_of_kind(new, "handle") && now.kind == BINDING_MUTATED)
        return SAME;
    bool are_equal = old != NULL && new != NULL &&manifest_equal(old->manifest, new->manifest);
    if (now.cell != then.cell)
        return are_equal && json_text(old->manifest, "remark") == NULL ? DOUBTED : OTHER;
    if (are_saved || group_is_unsavable(new))
        return are_equal || group_is_unsavable(new) ? SAME : DOUBTED;
    return !are_equal && was_used_since(of) ? DOUBTED : SAME;
}

static void add_saved_names(struct ledger *ledger, const char *generation_id, int64_t before,
                            struct map *names)
{
    struct strv saved = {0};
    ledger_list_names(ledger, generation_id, &saved);
    ledger_list_saved_names(ledger, generation_id,
                            ledger_snapshot_before(ledger, generation_id, before), &saved);
    for (size_t i = 0; i < saved.count; i++)
        map_add(names, saved.items[i]);
    strv_free(&saved);
}

static void add_goals_of(struct restoration *restoration, enum language language, int64_t target,
                         int64_t own)
{
    struct supplies *supplies = &restoration->supplies;
    char then[UUID_SIZE];
    struct map names = {0};
    ledger_generation_at(supplies->ledger, supplies->session, language, target, then);
    ledger_list_names_bound_from(supplies->ledger, supplies->session, language, target, own,
                                 &names);
    size_t bound_count = names.count;
    add_saved_names(supplies->ledger, then, target, &names);
    add_saved_names(supplies->ledger, restoration->live[language], ROW_END, &names);
    for (size_t i = 0; i < names.count; i++) {
        const struct comparison of = {supplies, map_key(map_at(&names, i)),
                                      then,     restoration->live[language],
                                      target,   i < bound_count};
        /* An import cannot be taken back, and a figure on screen is not a variable. */
        if (name_is_figure(of.name) || text_is(of.name, "<imports>") ||
            text_starts_with(of.name, "<#"))
            continue;
        enum difference difference = compare(&of);
        if (difference == SAME)
            continue;
        struct goal *goal = restoration_add_goal(restoration, language, of.name, then, target);
        goal->is_removal = difference == NEW;
        goal->is_doubted = difference == DOUBTED;
    }
    map_free(&names);
}

/* Names that shared objects then must do so again, so they come back together or not at all. */
static void add_companions(struct restoration *restoration)
{
    for (size_t i = 0; i < restoration->goal_count; i++) {
        const struct goal goal = restoration->goals[i];
        const struct group *group = goal.is_removal
                                        ? NULL
                                        : group_before(&restoration->supplies, goal.generation_id,
                                                       goal.name, goal.before, &(bool){true});
        const json_t *entries = json_object_get(group ? group->manifest : NULL, "names");
        for (size_t j = 0; j < json_array_size(entries); j++) {
            const char *name = json_text(json_array_get(entries, j), "name");
            if (ledger_binding(restoration->supplies.ledger, goal.generation_id, name, goal.before)
                    .kind == BINDING_DELETED)
                continue;
            struct goal *added = restoration_add_goal(restoration, goal.language, name,
                                                      goal.generation_id, goal.before);
            if (added != NULL)
                added->is_doubted = true;
        }
    }
}

void rewinding_add_goals(struct restoration *restoration, int64_t target, int64_t own)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        add_goals_of(restoration, language, target, own);
    add_companions(restoration);
}
