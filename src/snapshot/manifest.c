#include "snapshot/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ledger/write/snapshots.h"
#include "store/digest.h"

static bool is_name(const json_t *name)
{
    size_t size = json_string_length(name);
    return size > 0 && size <= MANIFEST_NAME_LIMIT && strlen(json_string_value(name)) == size;
}

static bool is_piece(const json_t *piece)
{
    json_int_t size = json_count(piece, "size", -1);
    const char *sha256 = json_text(piece, "sha256");
    return size >= 0 && size <= MANIFEST_PIECE_LIMIT && sha256 != NULL && digest_is_valid(sha256);
}

bool manifest_is_sound(const json_t *manifest)
{
    const json_t *names = json_object_get(manifest, "names");
    const json_t *pieces = json_object_get(manifest, "pieces");
    bool is_sound =
        json_array_size(names) > 0 && json_is_array(pieces) == (manifest_reason(manifest) == NULL);
    size_t i;
    json_t *item;
    json_array_foreach (names, i, item)
        is_sound &= is_name(json_object_get(item, "name"));
    uint64_t unclaimed = 0;
    json_array_foreach (pieces, i, item) {
        is_sound &= is_piece(item);
        unclaimed += (uint64_t)json_count(item, "size", 0);
    }
    json_array_foreach (json_object_get(manifest, "layout"), i, item) {
        is_sound &= json_is_integer(item) && (uint64_t)json_integer_value(item) <= unclaimed;
        unclaimed -= (uint64_t)json_integer_value(item);
    }
    json_array_foreach (json_object_get(manifest, "needs"), i, item)
        is_sound &= is_name(item);
    return is_sound && unclaimed == 0;
}

/* Takes the manifest. */
static json_t *if_sound(json_t *manifest)
{
    if (manifest_is_sound(manifest))
        return manifest;
    json_decref(manifest);
    return NULL;
}

json_t *manifest_load(struct ledger *ledger, int64_t group)
{
    return if_sound(ledger_load_manifest(ledger, group));
}

const char *manifest_reason(const json_t *manifest)
{
    return json_text(manifest, "reason");
}

const json_t *manifest_entry(const json_t *manifest, const char *name)
{
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(manifest, "names"), i, entry)
        if (text_is(json_text(entry, "name"), name))
            return entry;
    return NULL;
}

const char *manifest_first_name(const json_t *manifest)
{
    return json_text(json_array_get(json_object_get(manifest, "names"), 0), "name");
}

bool manifest_equal(const json_t *one, const json_t *other)
{
    static const char *const members[] = {"names", "pieces", "reason", "remark"};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        const json_t *first = json_object_get(one, members[i]);
        const json_t *second = json_object_get(other, members[i]);
        if (first != second && !json_equal(first, second))
            return false;
    }
    return true;
}

enum store_result manifest_presence(const json_t *manifest, struct store *store)
{
    enum store_result result = STORE_OK;
    const json_t *pieces = json_object_get(manifest, "pieces");
    for (size_t i = 0; i < json_array_size(pieces) && result == STORE_OK; i++)
        result = store_presence_of(store, json_text(json_array_get(pieces, i), "sha256"));
    return result;
}

struct wanting {
    want_fn *visit;
    void *context;
};

static void want_pieces(void *context, const struct saved_use *use)
{
    const struct wanting *wanting = context;
    json_t *manifest = if_sound(json_parse_text(use->manifest));
    char *label = manifest ? xasprintf("variable %s", manifest_first_name(manifest)) : NULL;
    size_t i;
    json_t *piece;
    json_array_foreach (json_object_get(manifest, "pieces"), i, piece)
        wanting->visit(wanting->context,
                       &(struct want){.name = json_text(piece, "sha256"),
                                      .label = label,
                                      .worth = use->is_reached ? WORTH_SNAPSHOT_REACHED
                                                               : WORTH_SNAPSHOT_PASSED,
                                      .time = use->time,
                                      .cell = use->since,
                                      .expires = true});
    free(label);
    json_decref(manifest);
}

void manifest_list_wants(struct ledger *ledger, want_fn *visit, void *context)
{
    ledger_each_saved_use(ledger, want_pieces, &(struct wanting){visit, context});
}

static void note_name(void *names, const struct want *want)
{
    map_add(names, want->name);
}

const char *manifest_erase_from(struct ledger *ledger, struct store *store, int64_t cell)
{
    struct strv manifests = {0};
    struct map erased = {0};
    struct map wanted = {0};
    struct strv doomed = {0};
    bool is_erased = ledger_erase_snapshots(ledger, cell, &manifests);
    for (size_t i = 0; i < manifests.count; i++)
        want_pieces(&(struct wanting){note_name, &erased},
                    &(struct saved_use){.manifest = manifests.items[i]});
    /* What an earlier snapshot holds too is older than the cell. */
    manifest_list_wants(ledger, note_name, &wanted);
    for (size_t i = 0; i < erased.count; i++)
        if (map_find(&wanted, map_key(map_at(&erased, i))) == NULL)
            strv_add(&doomed, map_key(map_at(&erased, i)));
    enum store_result result = is_erased && doomed.count ? store_erase(store, &doomed) : STORE_OK;
    strv_free(&doomed);
    map_free(&wanted);
    map_free(&erased);
    strv_free(&manifests);
    return result == STORE_OK ? NULL : store_phrase(result);
}
