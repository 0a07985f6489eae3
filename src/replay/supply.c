#include "replay/supply.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "replay/history.h"

void supplies_free(struct supplies *supplies)
{
    for (size_t i = 0; i < supplies->groups.count; i++) {
        struct group *group = map_at(&supplies->groups, i);
        json_decref(group->manifest);
        free(group->problem);
    }
    map_free(&supplies->groups);
}

/* An agent must get no code run outside the sandbox, and no person's values inside it. */
void supplies_guard(struct group *group, bool is_confined)
{
    if (group->problem == NULL && group->is_foreign && group->is_agents != is_confined)
        group->problem =
            xstrdup(group->is_agents ? "an agent saved it, so it loads only in the sandbox"
                                     : "it was saved outside the sandbox, and does not load in it");
}

static char *find_problem(const struct supplies *supplies, const json_t *manifest)
{
    if (manifest == NULL)
        return xstrdup("its snapshot is damaged");
    if (manifest_reason(manifest) != NULL)
        return xstrdup(manifest_reason(manifest));
    enum store_result presence = manifest_presence(manifest, supplies->store);
    return presence == STORE_OK ? NULL : xasprintf("its snapshot is %s", store_phrase(presence));
}

struct group *supplies_group(struct supplies *supplies, int64_t id, const char *generation_id)
{
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)id);
    struct group *group = id ? map_get(&supplies->groups, key, sizeof *group) : NULL;
    if (group == NULL || group->id != 0)
        return group;
    struct ledger *ledger = supplies->ledger;
    *group = (struct group){.id = id, .manifest = manifest_load(ledger, id)};
    group->problem = find_problem(supplies, group->manifest);
    group->is_foreign = ledger_session_of_generation(ledger, generation_id) != supplies->session;
    group->is_agents = group->is_foreign && ledger_is_agents_generation(ledger, generation_id);
    supplies_guard(group, supplies->is_sandboxed);
    return group;
}

static struct group *group_in(struct supplies *supplies, const char *generation_id,
                              int64_t snapshot, const char *name)
{
    return supplies_group(
        supplies, ledger_group_of(supplies->ledger, generation_id, snapshot, name), generation_id);
}

/* A later snapshot serves as well, if nothing can have touched the value in between. */
static struct group *find_later(struct supplies *supplies, const char *generation_id,
                                const char *name, int64_t before, int64_t since)
{
    struct ledger *ledger = supplies->ledger;
    int64_t snapshot = ledger_snapshot_from(ledger, generation_id, before);
    if (snapshot == 0 || ledger_binding(ledger, generation_id, name, snapshot + 1).since != since)
        return NULL;
    struct row_list doubtful = {0};
    ledger_list_doubtful_cells(ledger, generation_id, name, before, snapshot + 1, &doubtful);
    bool is_untouched = doubtful.count == 0;
    row_list_free(&doubtful);
    return is_untouched ? group_in(supplies, generation_id, snapshot, name) : NULL;
}

struct supply supplies_find(struct supplies *supplies, const char *generation_id, const char *name,
                            int64_t before)
{
    struct ledger *ledger = supplies->ledger;
    struct supply supply = {.is_implied = name_is_refilled(name)};
    if (supply.is_implied)
        return supply;
    struct binding binding = ledger_binding(ledger, generation_id, name, before);
    int64_t snapshot = ledger_snapshot_before(ledger, generation_id, before);
    if (snapshot != 0 && snapshot >= binding.since) {
        supply.group = group_in(supplies, generation_id, snapshot, name);
        ledger_list_doubtful_cells(ledger, generation_id, name, snapshot + 1, before,
                                   &supply.doubtful);
        supply.is_implied = supply.group == NULL && !name_is_variable(name) &&
                            (binding.imported || binding.cell == 0);
    } else if (binding.since != 0) {
        supply.group = find_later(supplies, generation_id, name, before, binding.since);
    }
    /* It was brought back from elsewhere, and then lost before it was saved again. */
    struct record *maker =
        supply.group == NULL && !supply.is_implied && binding.cell < binding.since
            ? ledger_load_cell(ledger, binding.cell)
            : NULL;
    if (maker != NULL) {
        row_list_free(&supply.doubtful);
        supply = supplies_find(supplies, maker->generation_id, name, binding.cell + 1);
    }
    record_unref(maker);
    return supply;
}

bool group_is_unsavable(const struct group *group)
{
    return group != NULL && manifest_reason(group->manifest) != NULL;
}

bool group_is_of_kind(const struct group *group, const char *kind)
{
    return group != NULL && text_is(json_text(group->manifest, "kind"), kind);
}
