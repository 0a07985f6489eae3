/* Reading all that is wanted, to find damage before someone needs the bytes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "store/evict.h"
#include "store/index.h"

struct claim {
    char *label;
    int64_t size;
    bool is_due;
};

static void note_claim(void *context, const struct want *want)
{
    struct claim *claim = map_get(context, want->name, sizeof *claim);
    claim->size = want->size;
    claim->is_due |= !want->may_be_absent;
    replace_string(&claim->label, xstrdup(want->label ? want->label : want->name));
}

/* Returns NULL, or how the content is at fault. */
static char *fault_of(struct store *store, const struct claim *claim)
{
    const char *name = map_key(claim);
    struct store_reader *reader = store_reader_of_size(store, name, claim->size);
    struct digest *digest = digest_new();
    char sha256[SHA256_TEXT_SIZE];
    char where[STORE_NAME_SIZE * 2];
    const void *bytes = NULL;
    for (ssize_t size; (size = store_reader_next(reader, &bytes)) > 0;)
        digest_add(digest, bytes, (size_t)size);
    digest_end(digest, sha256);
    reader_describe_place(reader, where, sizeof where);
    enum store_result result = store_reader_close(reader);
    if (result == STORE_OK && digest_is_valid(name) && strcmp(name, sha256) != 0)
        result = STORE_DAMAGED;
    if (result == STORE_OK || result == STORE_EVICTED ||
        (result == STORE_MISSING && !claim->is_due))
        return NULL;
    return xasprintf("%s (%s)", result == STORE_MISSING ? "missing" : "damaged",
                     where[0] ? where : name);
}

static bool verify_figure(void *context, const char *name, const struct safe_path *place)
{
    struct safe_path figure = *place;
    char sha256[SHA256_TEXT_SIZE];
    if (digest_place(&figure, sha256) && !text_starts_with(place->name, sha256))
        strv_push(context, xasprintf("the stored figure %s is damaged", name));
    return false;
}

static bool verify_index(struct store *store, struct strv *problems)
{
    if (!index_ready(store) && store->index == NULL)
        return true;
    char *verdict = sql_string(store->index, "PRAGMA quick_check(1)");
    bool sound = text_is(verdict, "ok");
    if (!sound)
        strv_push(problems,
                  xasprintf("the store's index, " STORE_FOLDER "/index.db, is unusable: %s",
                            verdict ? verdict : ledger_problem(store->index)));
    free(verdict);
    return sound;
}

void store_verify(struct store *store, want_list_fn *list, void *list_context,
                  struct strv *problems)
{
    struct map claims = {0};
    if (verify_index(store, problems))
        list(list_context, note_claim, &claims);
    for (size_t i = 0; i < claims.count; i++) {
        struct claim *claim = map_at(&claims, i);
        char *fault =
            text_starts_with(map_key(claim), FIGURES_FOLDER "/") ? NULL : fault_of(store, claim);
        if (fault != NULL)
            strv_push(problems, xasprintf("the stored content of %s is %s", claim->label, fault));
        free(fault);
        free(claim->label);
    }
    map_free(&claims);
    safe_path_walk(store->workspace->ledger, FIGURES_FOLDER, verify_figure, problems);
}
