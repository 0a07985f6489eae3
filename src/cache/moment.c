/* What a name held as a cell began, going by the snapshots. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cache/internal.h"

bool moment_load(struct ledger *ledger, int64_t cell, struct moment *moment)
{
    *moment = (struct moment){.cell = cell, .record = ledger_load_cell(ledger, cell)};
    if (moment->record == NULL)
        return false;
    moment->names = ledger_parse_names(moment->record);
    moment_find_snapshot(ledger, moment);
    return true;
}

void moment_find_snapshot(struct ledger *ledger, struct moment *moment)
{
    const char *generation_id = moment->record->generation_id;
    moment->snapshot = ledger_snapshot_before(ledger, generation_id, moment->cell);
    moment->is_saved = moment->snapshot >= ledger_latest_actor(ledger, generation_id, moment->cell);
}

void moment_free(struct moment *moment)
{
    record_unref(moment->record);
    json_decref(moment->names);
}

bool moment_lists(const struct moment *moment, const char *member, const char *name)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(moment->names, member), i, item)
        if (text_is(json_string_value(item), name))
            return true;
    return false;
}

bool moment_uses(const struct moment *moment, const char *start)
{
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(moment->names, "used"), i, name)
        if (text_starts_with(json_string_value(name), start))
            return true;
    return false;
}

struct binding moment_binding(struct ledger *ledger, const struct moment *moment, const char *name)
{
    return ledger_binding(ledger, moment->record->generation_id, name, moment->cell);
}

int64_t moment_group(struct ledger *ledger, const struct moment *moment, const char *name)
{
    return moment->snapshot
               ? ledger_group_of(ledger, moment->record->generation_id, moment->snapshot, name)
               : 0;
}

int64_t moment_group_after(struct ledger *ledger, const struct moment *moment, const char *name)
{
    return ledger_group_of(ledger, moment->record->generation_id, moment->cell, name);
}

const json_t *search_manifest(struct search *search, int64_t group)
{
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)group);
    json_t **manifest = map_get(&search->manifests, key, sizeof(json_t *));
    if (*manifest == NULL && group != 0)
        *manifest = manifest_load(search->ledger, group);
    return *manifest;
}

bool manifest_is_exact(const json_t *manifest)
{
    return manifest != NULL && manifest_reason(manifest) == NULL &&
           json_text(manifest, "remark") == NULL &&
           json_array_size(json_object_get(manifest, "needs")) == 0;
}

static bool lists_agree(const json_t *one, const json_t *other, const char *list, const char *key)
{
    const json_t *firsts = json_object_get(one, list);
    const json_t *seconds = json_object_get(other, list);
    bool agree = json_array_size(firsts) == json_array_size(seconds);
    for (size_t i = 0; agree && i < json_array_size(firsts); i++)
        agree = json_equal(json_object_get(json_array_get(firsts, i), key),
                           json_object_get(json_array_get(seconds, i), key));
    return agree;
}

/* A runner's own digests mean nothing to another runner, so only the store's are compared. */
static bool have_same_bytes(const json_t *one, const json_t *other)
{
    return manifest_is_exact(one) && manifest_is_exact(other) &&
           lists_agree(one, other, "names", "name") && lists_agree(one, other, "pieces", "sha256");
}

/*
 * A value that is loaded and saved again need not give the same bytes. So while it stays as a hit
 * left it, it also goes by the group that it was loaded from, which this returns.
 */
static const json_t *find_source(struct search *search, const struct moment *moment,
                                 const char *name, int64_t group)
{
    struct ledger *ledger = search->ledger;
    const char *generation_id = moment->record->generation_id;
    int64_t hit = moment_binding(ledger, moment, name).since;
    int64_t original = ledger_cached_from(ledger, hit);
    if (original == 0 || ledger_snapshot_from(ledger, generation_id, hit) != hit ||
        ledger_group_of(ledger, generation_id, hit, name) != group)
        return NULL;
    struct moment source = {.cell = original, .record = ledger_load_cell(ledger, original)};
    const json_t *manifest =
        source.record ? search_manifest(search, moment_group_after(ledger, &source, name)) : NULL;
    moment_free(&source);
    return lists_agree(manifest, search_manifest(search, group), "names", "name") ? manifest : NULL;
}

bool moments_hold_same(struct search *search, const struct moment *one, const struct moment *other,
                       const char *name)
{
    int64_t groups[] = {moment_group(search->ledger, one, name),
                        moment_group(search->ledger, other, name)};
    if (groups[0] == 0 || groups[1] == 0)
        return groups[0] == groups[1];
    const json_t *first = search_manifest(search, groups[0]);
    const json_t *second = search_manifest(search, groups[1]);
    if (have_same_bytes(first, second))
        return true;
    const json_t *first_source = find_source(search, one, name, groups[0]);
    const json_t *second_source = find_source(search, other, name, groups[1]);
    return have_same_bytes(first, second_source) || have_same_bytes(first_source, second) ||
           have_same_bytes(first_source, second_source);
}

static bool is_of_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

bool code_mentions(const char *code, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = code; size > 0 && (at = strstr(at, word)) != NULL; at++)
        if ((at == code || !is_of_word(at[-1])) && !is_of_word(at[size]))
            return true;
    return false;
}

bool search_has_met(const struct search *search, const char *const *words)
{
    for (; *words != NULL; words++)
        for (size_t i = 0; i < search->codes.count; i++)
            if (strstr(search->codes.items[i], *words) != NULL)
                return true;
    return false;
}
