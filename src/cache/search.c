#include "cache/search.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cache/internal.h"
#include "ledger/read/naming.h"
#include "snapshot/receiver.h"
#include "store/digest.h"

enum { MOST_RUNS_TRIED = 32, RETRY_US = 5000 };

static void make_key(const struct record *record, char key[SHA256_TEXT_SIZE])
{
    struct digest *digest = digest_new();
    const char *language = language_names[record->language];
    digest_add(digest, language, strlen(language) + 1);
    digest_add(digest, record->code, record->code_size);
    digest_end(digest, key);
}

/* What takes time is put off until some earlier run is worth it. */
static void get_ready(struct search *search)
{
    if (search->codes.count > 0)
        return;
    struct ledger *ledger = search->ledger;
    struct moment *now = &search->now;
    struct row_list cells = {0};
    strv_add(&search->codes, now->record->code);
    ledger_list_cells_before(ledger, now->record->generation_id, now->cell, &cells);
    for (size_t i = 0; i < cells.count; i++) {
        char *code = ledger_code_of(ledger, cells.rows[i]);
        strv_push(&search->codes, code ? code : xstrdup(""));
    }
    row_list_free(&cells);
    content_catch_up(ledger, search->settings);
}

/* The kernel of an earlier run may have left its last saves to be finished. */
static bool await_snapshots(struct search *search, struct moment *then)
{
    struct ledger *ledger = search->ledger;
    const struct record *record = then->record;
    if (!search->now.is_saved) {
        gateway_finish_saves();
        moment_find_snapshot(ledger, &search->now);
    }
    int64_t session = ledger_cell_place(ledger, then->cell).session;
    double end = clock_monotonic() + record->milestones[MILESTONE_RESPONSE] -
                 record->milestones[MILESTONE_STARTED];
    while (ledger_snapshot_from(ledger, record->generation_id, then->cell) == 0 &&
           receiver_is_at_work(ledger_workspace(ledger), session) && clock_monotonic() < end)
        usleep(RETRY_US);
    moment_find_snapshot(ledger, then);
    return search->now.is_saved && then->is_saved &&
           ledger_snapshot_from(ledger, record->generation_id, then->cell) == then->cell;
}

static char *judge(struct search *search, struct hit *hit)
{
    char *phrase = hindrance_of_run(search->ledger, &hit->then);
    if (phrase != NULL)
        return phrase;
    get_ready(search);
    phrase = surroundings_compare(search, &hit->then);
    phrase = phrase ? phrase : files_compare(search, hit);
    if (phrase == NULL && !await_snapshots(search, &hit->then))
        phrase = xstrdup("the variables were not saved");
    return phrase ? phrase : names_compare(search, hit);
}

/* NULL after a hit. Otherwise it tells of the latest run, or of the one that failed to load. */
static char *try_runs(struct search *search, const char *key, FILE *out, bool *is_whole)
{
    struct row_list runs = {0};
    ledger_list_runs(search->ledger, key, MOST_RUNS_TRIED, &runs);
    char *reason = xstrdup("this code has no earlier run");
    bool is_found = false;
    for (size_t i = 0; i < runs.count && !is_found; i++) {
        struct hit hit = {0};
        if (moment_load(search->ledger, runs.rows[i], &hit.then)) {
            char *phrase = judge(search, &hit);
            is_found = phrase == NULL;
            phrase = is_found ? hit_deliver(search, &hit, out, is_whole) : phrase;
            if (i == 0 || is_found)
                replace_string(
                    &reason,
                    phrase ? xasprintf("%s (its earlier run is %s, %s)", phrase,
                                       name_place(search->ledger, hit.then.record->cell_id).text,
                                       hit.then.record->cell_id)
                           : NULL);
            free(phrase);
        }
        moment_free(&hit.then);
        map_free(&hit.changed);
        row_list_free(&hit.files);
    }
    row_list_free(&runs);
    return reason;
}

static void search_free(struct search *search)
{
    for (size_t i = 0; i < search->manifests.count; i++)
        json_decref(*(json_t **)map_at(&search->manifests, i));
    map_free(&search->manifests);
    map_free(&search->makers);
    strv_free(&search->codes);
    json_decref(search->environment);
    moment_free(&search->now);
    restoration_free(&search->restoration);
}

bool cache_serve(struct ledger *ledger, const struct settings *settings, int64_t cell,
                 const char *generation_id, FILE *out)
{
    struct search search = {.ledger = ledger, .settings = settings};
    if (!moment_load(ledger, cell, &search.now))
        return false;
    /* The ledger learns of a cell's runner only once the cell has started. */
    snprintf(search.now.record->generation_id, UUID_SIZE, "%s", generation_id);
    moment_find_snapshot(ledger, &search.now);
    restoration_init(&search.restoration, ledger, settings, ledger_cell_place(ledger, cell).session,
                     true);
    search.environment = surroundings_describe();
    char key[SHA256_TEXT_SIZE];
    make_key(search.now.record, key);
    bool is_whole = true;
    char *reason = hindrance_of_request(&search);
    /* What ran under such a hindrance must not serve later, when that is gone. */
    bool may_serve = reason == NULL;
    reason = reason ? reason : try_runs(&search, key, out, &is_whole);
    if (reason != NULL) {
        json_t *verdict =
            json_pack("{ss* s{so sO*}}", "key", may_serve ? key : NULL, "facts", "reason",
                      json_from_text(reason), "environment", may_serve ? search.environment : NULL);
        json_dumpf(verdict, out, JSON_COMPACT);
        fputc('\n', out);
        json_decref(verdict);
    }
    free(reason);
    search_free(&search);
    return is_whole;
}
