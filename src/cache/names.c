/*
 * Whether an earlier run found the same variables and state, and what it left of them.
 *
 * A variable is compared by its saved bytes. State in a library is saved in part or not at all, so
 * it must also have been set by the same code from the same values. What a cell changed is read off
 * the snapshots before and after it, since a runner's report can miss a change in place.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cache/internal.h"
#include "replay/history.h"

enum { DEEPEST_SETUP = 200, LOADED_BYTES_A_SECOND = 400 << 20 };

/* Code with one of these may assign a variable on behalf of a cell that does not name it. */
static const char *const far_assignments[] = {"global ", "<<-", "assign("};
/* State that reaches only the cells which are reported to use it. Any other may reach every cell.
 */
static const char *const narrow_state[] = {"<module ",   "<loaded ", "<loading of ",
                                           "<files of ", "<cache ",  "<last plot>"};

/* These two follow from what ran, and no cell depends on them. */
static bool is_incidental(const char *name)
{
    return text_is(name, "<imports>") || text_is(name, "<result>");
}

static bool is_generator(const char *name)
{
    return text_ends_with(name, " generator>") || text_is(name, "<random>");
}

static bool is_bound(struct binding binding)
{
    return binding.cell != 0 && binding.kind != BINDING_DELETED;
}

static bool is_narrow(struct search *search, const struct moment *then, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(narrow_state); i++)
        if (text_starts_with(name, narrow_state[i]))
            return true;
    /* The variables of one of the user's own packages. */
    char *loaded = xasprintf("<loaded %s", name + 1);
    bool is_own = is_bound(moment_binding(search->ledger, then, loaded)) ||
                  is_bound(moment_binding(search->ledger, &search->now, loaded));
    free(loaded);
    return is_own;
}

static bool is_same(struct search *search, const struct moment *one, const struct moment *other,
                    const char *name, int depth);

static bool used_same(struct search *search, const struct moment *one, const struct moment *other,
                      int depth)
{
    struct strv names = {0};
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(one->names, "used"), i, name)
        if (!text_is(json_string_value(name), ANY_NAME))
            strv_add(&names, json_string_value(name));
    if (one->names == NULL || moment_lists(one, "used", ANY_NAME))
        ledger_list_names(search->ledger, one->record->generation_id, &names);
    bool are_same = one->is_saved && other->is_saved && files_were_same(search->ledger, one, other);
    for (i = 0; are_same && i < names.count; i++)
        are_same = is_same(search, one, other, names.items[i], depth);
    strv_free(&names);
    return are_same;
}

static bool compare_makers(struct search *search, const struct moment *one,
                           const struct moment *other, struct binding binding, const char *name,
                           int depth)
{
    if (text_starts_with(name, "<module "))
        return files_had_same_module(search->ledger, one, other, name);
    return one->record->code_size > 0 && text_is(one->record->code, other->record->code) &&
           one->record->state == other->record->state &&
           (binding.imported || used_same(search, one, other, depth)) &&
           (binding.kind != BINDING_MUTATED || is_same(search, one, other, name, depth));
}

static bool have_same_makers(struct search *search, struct binding first, struct binding second,
                             const char *name, int depth)
{
    if (!is_bound(first) || !is_bound(second))
        return is_bound(first) == is_bound(second);
    if (first.cell == second.cell && !text_starts_with(name, "<module "))
        return true;
    if (first.kind != second.kind || first.imported != second.imported || depth > DEEPEST_SETUP)
        return false;
    char *key = xasprintf("%lld %lld %s", (long long)first.cell, (long long)second.cell, name);
    bool is_known = map_find(&search->makers, key) != NULL;
    int64_t *answer = map_number(&search->makers, key);
    free(key);
    if (is_known)
        return *answer != 0;
    struct moment one;
    struct moment other;
    bool are_loaded = moment_load(search->ledger, first.cell, &one);
    are_loaded &= moment_load(search->ledger, second.cell, &other);
    *answer = are_loaded && compare_makers(search, &one, &other, first, name, depth + 1);
    moment_free(&one);
    moment_free(&other);
    return *answer != 0;
}

static bool is_same(struct search *search, const struct moment *one, const struct moment *other,
                    const char *name, int depth)
{
    struct binding first = moment_binding(search->ledger, one, name);
    struct binding second = moment_binding(search->ledger, other, name);
    if (!moments_hold_same(search, one, other, name))
        return false;
    if (!name_is_variable(name) && !is_generator(name))
        return have_same_makers(search, first, second, name, depth);
    /* A name that is bound and in no snapshot has a value that nothing is known of. */
    return moment_group(search->ledger, one, name) != 0 || (!is_bound(first) && !is_bound(second));
}

static void add_reported(const struct moment *run, const char *member, struct map *names)
{
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(run->names, member), i, name)
        map_add(names, json_string_value(name));
}

/* Each name that either runner had, or that the earlier run went on to make. */
static void list_all_names(struct search *search, const struct moment *then, struct map *all)
{
    struct strv names = {0};
    const struct moment *both[] = {then, &search->now};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        const char *generation_id = both[i]->record->generation_id;
        ledger_list_saved_names(search->ledger, generation_id, both[i]->snapshot, &names);
        ledger_list_names(search->ledger, generation_id, &names);
    }
    ledger_list_saved_names(search->ledger, then->record->generation_id, then->cell, &names);
    for (size_t i = 0; i < names.count; i++)
        map_add(all, names.items[i]);
    add_reported(then, "used", all);
    strv_free(&names);
}

static void list_changed(struct search *search, struct hit *hit, const struct map *all)
{
    struct ledger *ledger = search->ledger;
    const struct moment *then = &hit->then;
    add_reported(then, "defined", &hit->changed);
    add_reported(then, "mutated", &hit->changed);
    add_reported(then, "deleted", &hit->changed);
    for (size_t i = 0; i < all->count; i++) {
        const char *name = map_key(map_at(all, i));
        int64_t after = moment_group_after(ledger, then, name);
        if (is_incidental(name) ? after != 0 : after != moment_group(ledger, then, name))
            map_add(&hit->changed, name);
    }
    /* Names that share objects come back together. */
    for (size_t i = 0; i < hit->changed.count; i++) {
        int64_t group = moment_group_after(ledger, then, map_key(map_at(&hit->changed, i)));
        size_t j;
        json_t *entry;
        json_array_foreach (json_object_get(search_manifest(search, group), "names"), j, entry)
            map_add(&hit->changed, json_text(entry, "name"));
    }
}

/* R loads a package's namespace wherever it is first needed, with no statement to report. */
static bool has_imported(struct ledger *ledger, const struct moment *then)
{
    return json_object_get(then->names, "imported") != NULL ||
           (then->record->language == LANGUAGE_R &&
            moment_group(ledger, then, "<imports>") !=
                moment_group_after(ledger, then, "<imports>"));
}

/* A snapshot has too little of a library's settings to stand for a cell that made one. */
static bool can_bring_back_state(struct ledger *ledger, const struct moment *then, const char *name,
                                 bool is_saved)
{
    if (is_generator(name) || is_incidental(name))
        return is_saved;
    if (moment_lists(then, "defined", name) || strchr(name, ' ') != NULL)
        return false;
    if (moment_lists(then, "mutated", name))
        return moment_lists(then, "imported", name);
    /* Importing does this too, and is repeated by the load. */
    return is_saved &&
           (then->snapshot == 0 || text_is(name, "<warnings>") || has_imported(ledger, then));
}

/* Such a value may hold an object, and would go on holding it after a copy had taken its place. */
static const char *find_unsaved_holder(struct search *search, const struct map *all)
{
    for (size_t i = 0; i < all->count; i++) {
        const char *name = map_key(map_at(all, i));
        const json_t *manifest =
            search_manifest(search, moment_group(search->ledger, &search->now, name));
        if (manifest_reason(manifest) != NULL && name_is_variable(name) &&
            !text_is(json_text(manifest, "kind"), "handle"))
            return name;
    }
    return NULL;
}

/* A loaded copy would no longer be the object that its module has. */
static bool was_imported(struct search *search, const struct moment *then, const char *name)
{
    struct binding binding = moment_binding(search->ledger, then, name);
    while (binding.since != 0 && binding.kind == BINDING_MUTATED)
        binding = ledger_binding(search->ledger, then->record->generation_id, name, binding.since);
    return binding.imported;
}

static char *check_changed(struct search *search, const struct hit *hit, const struct map *all)
{
    const struct moment *then = &hit->then;
    const char *holder = find_unsaved_holder(search, all);
    double bytes = 0;
    for (size_t i = 0; i < hit->changed.count; i++) {
        const char *name = map_key(map_at(&hit->changed, i));
        int64_t group = moment_group_after(search->ledger, then, name);
        const json_t *manifest = search_manifest(search, group);
        bool is_variable = name_is_variable(name);
        if (!is_variable && !can_bring_back_state(search->ledger, then, name, group != 0))
            return xasprintf("it changes %s, which is no variable",
                             text_is(name, ANY_NAME) ? "the state of the process" : name);
        bool is_gone = moment_group(search->ledger, then, name) != 0 &&
                       !moment_lists(then, "defined", name) && !moment_lists(then, "mutated", name);
        if (group != 0 ? !manifest_is_exact(manifest) : is_variable && !is_gone)
            return xasprintf("%s cannot be saved whole", name);
        if (is_variable && group != 0 && !moment_lists(then, "defined", name) &&
            was_imported(search, then, name) &&
            (moment_lists(then, "mutated", name) ||
             json_array_size(json_object_get(manifest, "names")) == 1))
            return xasprintf("it changes %s, which is a module's", name);
        if (is_variable && group != 0 && holder != NULL && !moment_lists(then, "defined", name))
            return xasprintf("it changes %s, which %s may hold", name, holder);
        bytes += (double)json_count(manifest_entry(manifest, name), "size", 0);
    }
    const double *times = then->record->milestones;
    return bytes / LOADED_BYTES_A_SECOND > times[MILESTONE_RESPONSE] - times[MILESTONE_STARTED]
               ? xstrdup("it was quicker than loading")
               : NULL;
}

/* The code that a cell may reach, beyond what its report tells. */
struct reach {
    struct buf assigning; /* its own, and any that assigns from afar */
    struct buf reading;   /* its own, and that which made the values that it uses */
    bool may_seed;
};

static void find_reach(struct search *search, const struct moment *then, struct reach *reach)
{
    buf_printf(&reach->assigning, "%s\n", then->record->code);
    buf_printf(&reach->reading, "%s\n", then->record->code);
    for (size_t i = 0; i < search->codes.count; i++)
        for (size_t j = 0; j < COUNT_OF(far_assignments); j++)
            if (strstr(search->codes.items[i], far_assignments[j]) != NULL)
                buf_printf(&reach->assigning, "%s\n", search->codes.items[i]);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(then->names, "used"), i, item) {
        const char *name = json_string_value(item);
        char *code =
            ledger_code_of(search->ledger, moment_binding(search->ledger, then, name).cell);
        buf_printf(&reach->reading, "%s\n", code ? code : "");
        reach->may_seed |= text_starts_with(name, "<module ");
        free(code);
    }
    reach->may_seed |= strstr(then->record->code, "seed") != NULL ||
                       strstr(then->record->code, "etstate") != NULL ||
                       strstr(then->record->code, "et_state") != NULL;
}

/* Any call before it may have drawn a number. */
static bool seeds_first(const char *code)
{
    const char *seeding = strstr(code, "seed(");
    return seeding != NULL && strchr(code, '(') > seeding;
}

static bool counts(struct search *search, const struct hit *hit, const struct reach *reach,
                   const char *name)
{
    const struct moment *then = &hit->then;
    bool is_changed = map_find(&hit->changed, name) != NULL;
    bool is_defined = moment_lists(then, "defined", name);
    if (is_incidental(name))
        return false;
    if (is_generator(name))
        is_defined &= seeds_first(then->record->code);
    if (moment_lists(then, "used", name) || (is_changed && !is_defined))
        return true;
    /* Seeding can leave a generator just as it was found. */
    if (is_generator(name))
        return !is_defined && reach->may_seed;
    if (!name_is_variable(name))
        return !is_narrow(search, then, name);
    /* No report lists a name that was missing or built in, nor one that got the value it had. */
    return moment_group(search->ledger, then, name) == 0
               ? code_mentions(buf_text(&reach->reading), name)
               : !is_defined && code_mentions(buf_text(&reach->assigning), name);
}

static char *describe_difference(struct search *search, const char *name)
{
    const json_t *manifest =
        search_manifest(search, moment_group(search->ledger, &search->now, name));
    if (manifest != NULL && !manifest_is_exact(manifest))
        return xasprintf("%s cannot be saved whole, and so cannot be compared", name);
    return xasprintf("%s differs", text_is(name, ANY_NAME) ? "the state of the process" : name);
}

char *names_compare(struct search *search, struct hit *hit)
{
    struct map all = {0};
    struct reach reach = {0};
    list_all_names(search, &hit->then, &all);
    list_changed(search, hit, &all);
    find_reach(search, &hit->then, &reach);
    char *phrase = check_changed(search, hit, &all);
    for (size_t i = 0; i < all.count && phrase == NULL; i++) {
        const char *name = map_key(map_at(&all, i));
        if (counts(search, hit, &reach, name) &&
            !is_same(search, &hit->then, &search->now, name, 0))
            phrase = describe_difference(search, name);
    }
    buf_free(&reach.assigning);
    buf_free(&reach.reading);
    map_free(&all);
    return phrase;
}
