/*
 * Carrying out a hit, in the order that leaves the most open: load on a stage, put the files in
 * place, and only then keep the variables. Until that last step the cell can still run instead.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cache/internal.h"
#include "ledger/read/outputs.h"
#include "ledger/write/snapshots.h"
#include "lineage/replayable.h"
#include "replay/history.h"
#include "replay/staging.h"
#include "versions/undo.h"

enum { MOST_OUTPUT = 128 << 20 };

struct transcript {
    struct buf bytes;
    int64_t counts[2]; /* the execution count then, and now */
    bool has_gap;
};

/* In the text, since parsing the content could change its numbers. */
static bool renumber(struct buf *content, const int64_t counts[2])
{
    static const char key[] = "\"execution_count\":";
    const char *text = buf_text(content);
    const char *at = strstr(text, key);
    if (at == NULL || strstr(at + 1, key) != NULL)
        return false;
    char *end = NULL;
    at += strlen(key);
    if (strtoll(at, &end, 10) != counts[0])
        return false;
    struct buf renumbered = {0};
    buf_add(&renumbered, text, (size_t)(at - text));
    buf_printf(&renumbered, "%lld%s", (long long)counts[1], end);
    buf_free(content);
    *content = renumbered;
    return true;
}

static void transcribe(void *context, const struct output *output)
{
    struct transcript *transcript = context;
    transcript->has_gap |= output->kind == OUTPUT_GAP || transcript->bytes.size > MOST_OUTPUT;
    if (transcript->has_gap)
        return;
    struct buf content = {0};
    buf_add(&content, output->content.data, output->content.size);
    transcript->has_gap = output->kind == OUTPUT_RESULT && !renumber(&content, transcript->counts);
    buf_printf(&transcript->bytes, "{\"kind\":%d,\"size\":%zu}\n", (int)output->kind, content.size);
    buf_add(&transcript->bytes, content.data, content.size);
    buf_free(&content);
}

/* State that only an import changed has no group, and comes back with the imports. */
static bool is_implied(struct search *search, const struct moment *then, const char *name)
{
    return !name_is_variable(name) && moment_group_after(search->ledger, then, name) == 0;
}

/* Each name comes from the snapshot after the earlier run, and nothing is ever replayed. */
static char *set_goals(struct search *search, const struct hit *hit)
{
    struct restoration *restoration = &search->restoration;
    const struct moment *then = &hit->then;
    const char *generation_id = then->record->generation_id;
    for (size_t i = 0; i < hit->changed.count; i++) {
        const char *name = map_key(map_at(&hit->changed, i));
        if (is_implied(search, then, name))
            continue;
        struct group *group = supplies_group(
            &restoration->supplies, moment_group_after(search->ledger, then, name), generation_id);
        if (group != NULL && group->problem != NULL)
            return xasprintf("%s cannot be loaded: %s", name, group->problem);
        struct goal *goal = restoration_add_goal(restoration, then->record->language, name,
                                                 generation_id, then->cell + 1);
        goal->is_met = true;
        goal->is_removal = group == NULL;
        goal->need = (struct need){
            .name = xstrdup(name),
            .binding = ledger_binding(search->ledger, generation_id, name, then->cell + 1),
            .supply = {.group = group},
            .source = group ? FROM_GROUP : FROM_NOWHERE};
    }
    return NULL;
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct undo_step *)one)->path, ((const struct undo_step *)other)->path);
}

static char *place_files(struct search *search, const struct hit *hit, int64_t *capture)
{
    if (hit->files.count == 0)
        return NULL;
    struct undo undo = {.ledger = search->ledger, .settings = search->settings};
    for (size_t i = 0; i < hit->files.count; i++)
        undo_add_version(&undo, hit->files.rows[i]);
    qsort(undo.steps, undo.count, sizeof *undo.steps, by_path);
    int64_t before = ledger_latest_restore(search->ledger);
    undo_run(&undo);
    int64_t after = ledger_latest_restore(search->ledger);
    *capture = after != before ? after : 0;
    char *phrase = NULL;
    for (size_t i = 0; i < undo.count && phrase == NULL; i++)
        if (undo.steps[i].outcome == UNDO_FAILED)
            phrase =
                xasprintf("%s cannot be put back: %s", undo.steps[i].path, undo.steps[i].problem);
    undo_free(&undo);
    return phrase;
}

static void record_implied(struct search *search, const struct hit *hit)
{
    const struct moment *then = &hit->then;
    for (size_t i = 0; i < hit->changed.count; i++) {
        const char *name = map_key(map_at(&hit->changed, i));
        const struct rebinding rebinding = {
            search->now.record->generation_id, name,
            ledger_binding(search->ledger, then->record->generation_id, name, then->cell + 1)};
        if (is_implied(search, then, name))
            ledger_record_rewind(search->ledger, search->now.cell, &(struct rewind){0}, &rebinding,
                                 1);
    }
}

static bool keep(struct search *search, const struct hit *hit, struct staging *staging,
                 int64_t capture)
{
    const struct record *record = search->now.record;
    const char *code = replay_code(record);
    staging->stands_for = json_pack("{so sI}", "code", json_from_text(code), "count",
                                    (json_int_t)record->execution_count);
    const struct rewind rewind = {REWIND_CACHE, 0, REWIND_VARIABLES | REWIND_FILES, capture};
    staging_keep(staging, search->now.cell, &rewind);
    json_decref(staging->stands_for);
    record_implied(search, hit);
    bool is_whole = !staging->is_lost;
    for (size_t i = 0; i < search->restoration.goal_count; i++)
        is_whole &= search->restoration.goals[i].is_met;
    return is_whole;
}

char *hit_deliver(struct search *search, const struct hit *hit, FILE *out, bool *is_whole)
{
    const struct record *record = hit->then.record;
    struct staging staging = {.restoration = &search->restoration};
    struct transcript transcript = {
        .counts = {record->execution_count, search->now.record->execution_count}};
    int64_t capture = 0;
    ledger_each_output(search->ledger, hit->then.cell, OUTPUT_OF_CELL, transcribe, &transcript);
    char *phrase =
        transcript.has_gap ? xstrdup("its output was not kept whole") : set_goals(search, hit);
    phrase = phrase ? phrase : staging_load_exactly(&staging);
    phrase = phrase ? phrase : place_files(search, hit, &capture);
    if (phrase == NULL && ledger_problem(search->ledger) != NULL)
        phrase = xstrdup("the ledger could not be read");
    if (phrase == NULL) {
        fprintf(out, "{\"cached_from\":\"%s\"}\n", record->cell_id);
        *is_whole = fflush(out) == 0 && keep(search, hit, &staging, capture);
        fwrite(buf_text(&transcript.bytes), 1, transcript.bytes.size, out);
    }
    staging_free(&staging);
    buf_free(&transcript.bytes);
    return phrase;
}
