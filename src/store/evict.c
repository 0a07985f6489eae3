#include "store/evict.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/tally.h"

/* For so long, a content that nobody wants may be waiting for its ledger row. */
#define NEW_SECONDS 600.0

enum { EVICTED_AT_ONCE = 256 };

struct file_use {
    int64_t size;
    int64_t uses;
};

/* A content or a figure. Its name is its key. */
struct item {
    int64_t size;
    double written;
    double time;
    char *runs;
    size_t runs_size;
    struct file_use *file;
    const char *label;
    enum worth worth;
    bool wanted;
    bool on_disk; /* under any name, so it is no sole copy */
    bool expired; /* it has a want that was left out for its age */
    bool doomed;  /* it goes whatever the room */
    bool gone;
};

struct survey {
    struct store *store;
    struct eviction *eviction;
    struct map items;
    struct map files;
    struct map labels;
    struct tally tally;
    int64_t bytes; /* of the items that are not gone */
};

/* Returns the change in the store's size. */
static int64_t count(struct survey *survey, struct item *item, int change)
{
    int64_t bytes = tally_count(&survey->tally, item->runs, item->runs_size, change);
    if (item->file != NULL && (item->file->uses += change) == (change > 0))
        bytes += change * item->file->size;
    item->gone = change < 0;
    survey->bytes += bytes;
    return bytes;
}

static void use_file(struct survey *survey, struct item *item, const char *path)
{
    item->file = map_get(&survey->files, path, sizeof *item->file);
    if (item->size > item->file->size)
        item->file->size = item->size;
}

static bool note_figure(void *context, const char *path, const struct safe_path *place)
{
    struct survey *survey = context;
    struct item *item = map_get(&survey->items, path, sizeof *item);
    *item = (struct item){.size = place->status.st_size, .written = (double)place->status.st_ctime};
    use_file(survey, item, path);
    return false;
}

static void note_want(void *context, const struct want *want)
{
    struct survey *survey = context;
    struct item *item = map_find(&survey->items, want->name);
    char sha256[SHA256_TEXT_SIZE] = "";
    if (item == NULL && !digest_is_valid(want->name) &&
        store_look_up(survey->store, want->name, sha256) != STORE_MISSING)
        item = map_find(&survey->items, sha256);
    if (item == NULL)
        return;
    bool expired =
        want->expires && want->worth != WORTH_PINNED && want->time < survey->eviction->before;
    if (expired && item->wanted)
        return;
    if (!expired && !item->wanted)
        item->worth = WORTH_UNUSED;
    if (want->worth > item->worth || (want->worth == item->worth && want->time > item->time)) {
        item->worth = want->worth;
        item->time = want->time;
        item->label = want->label ? map_key(map_get(&survey->labels, want->label, 0)) : NULL;
    }
    item->on_disk |= want->worth == WORTH_ON_DISK;
    item->wanted |= !expired;
    item->expired |= expired;
}

static void list_contents(struct survey *survey)
{
    struct store *store = survey->store;
    sql_begin_reading(store->index);
    tally_load(&survey->tally, store);
    struct query *rows =
        sql_query(store->index, "SELECT name, size, time, owner, file, runs"
                                " FROM contents WHERE file NOTNULL OR runs NOTNULL");
    while (sql_next(rows)) {
        struct item *item = map_get(&survey->items, sql_text(rows, 0), sizeof *item);
        *item = (struct item){.size = sql_int(rows, 1), .written = sql_real(rows, 2)};
        if (!sql_is_null(rows, 3)) {
            item->wanted = index_owner_lives(store, sql_int(rows, 3));
            item->worth = item->wanted ? WORTH_PINNED : WORTH_UNUSED;
            item->doomed = !item->wanted;
        }
        if (!sql_is_null(rows, 4))
            use_file(survey, item, sql_text(rows, 4));
        const char *runs = sql_bytes(rows, 5, &item->runs_size);
        item->runs = xmemdup(runs, item->runs_size);
    }
    sql_commit(store->index);
}

/* A content that a promise builds on holds the promised bytes too. */
static void want_promised(struct survey *survey)
{
    struct strv names = {0};
    struct query *rows =
        sql_query(survey->store->index, "SELECT next FROM promises WHERE next NOTNULL");
    while (sql_next(rows))
        strv_add(&names, sql_text(rows, 0));
    for (size_t i = 0; i < names.count; i++)
        note_want(survey, &(struct want){.name = names.items[i], .worth = WORTH_PINNED});
    strv_free(&names);
}

static void weigh(const struct survey *survey, struct item *item)
{
    bool is_new = item->written > clock_wall() - NEW_SECONDS;
    if (item->on_disk && (item->worth == WORTH_MIDDLE_VERSION || item->worth == WORTH_SOLE_COPY))
        item->worth = WORTH_ON_DISK;
    if (item->wanted || item->doomed)
        return;
    item->doomed = item->expired || (!is_new && item->written < survey->eviction->unused_before);
    if (!item->expired) {
        item->worth = is_new ? WORTH_PINNED : WORTH_UNUSED;
        item->time = item->written;
    }
}

/* Sole copies of about one size go by age. */
static int size_class(const struct item *item)
{
    return item->worth == WORTH_SOLE_COPY ? ilogb((double)item->size + 1) / 2 : 0;
}

static int by_expendability(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left;
    const struct item *b = *(struct item *const *)right;
    if (a->worth != b->worth)
        return a->worth < b->worth ? -1 : 1;
    if (size_class(a) != size_class(b))
        return size_class(b) - size_class(a);
    return (a->time > b->time) - (a->time < b->time);
}

/* Room to spare is worth what can be had again, and nothing dearer. */
static uint64_t goal_for(const struct eviction *eviction, const struct item *item)
{
    return item->worth <= WORTH_MIDDLE_VERSION ? eviction->target : eviction->limit;
}

/* Dropping one may free nothing, or far more than is needed, so what fits is then taken back. */
static void choose(struct survey *survey, struct item **order, size_t total)
{
    const struct eviction *eviction = survey->eviction;
    for (size_t i = 0; i < total; i++)
        if (order[i]->doomed)
            count(survey, order[i], -1);
    if ((uint64_t)survey->bytes <= eviction->limit)
        return;
    for (size_t i = 0; i < total && order[i]->worth != WORTH_PINNED; i++)
        if (!order[i]->gone && (uint64_t)survey->bytes > goal_for(eviction, order[i]))
            count(survey, order[i], -1);
    for (size_t i = total; i-- > 0;)
        if (order[i]->gone && !order[i]->doomed && count(survey, order[i], 1) > 0 &&
            (uint64_t)survey->bytes > goal_for(eviction, order[i]))
            count(survey, order[i], -1);
}

/* Takes away what is left, the cheapest first, to see what each holds that no dearer one does. */
static void report(struct survey *survey, struct item **order, size_t total)
{
    struct eviction *eviction = survey->eviction;
    eviction->bytes_after = survey->bytes;
    for (size_t i = 0; i < total; i++) {
        struct item *item = order[i];
        if (item->gone) {
            eviction->evicted[item->worth]++;
            if (item->worth >= WORTH_MIDDLE_VERSION && item->label != NULL)
                ++*map_number(&eviction->lost_by_label, item->label);
            continue;
        }
        int64_t bytes = -count(survey, item, -1);
        enum worth worth = item->wanted ? item->worth : WORTH_UNUSED;
        item->gone = false;
        eviction->kept[worth]++;
        eviction->kept_bytes[worth] += bytes;
        if (item->label != NULL)
            *map_number(&eviction->kept_by_label, item->label) += bytes;
    }
}

/* One that was written again since the survey stays. */
static enum store_result remove_some(struct store *store, struct item **items, size_t total)
{
    store_begin(store);
    for (size_t i = 0; i < total && index_is_good(store); i++) {
        const struct item *item = items[i];
        const char *name = map_key(item);
        if (text_starts_with(name, FIGURES_FOLDER "/"))
            index_remove_file(store, name);
        else if (sql_run(store->index, "DELETE FROM contents WHERE name = ? AND time = ?",
                         SQL_TEXT(name), SQL_REAL(item->written)) > 0)
            entry_put_evicted(store, name);
    }
    return store_commit(store);
}

static enum store_result remove_gone(struct store *store, struct item **order, size_t total)
{
    size_t gone = 0;
    for (size_t i = 0; i < total; i++)
        if (order[i]->gone)
            order[gone++] = order[i];
    enum store_result result = STORE_OK;
    for (size_t at = 0; at < gone && result == STORE_OK; at += EVICTED_AT_ONCE) {
        size_t some = gone - at < EVICTED_AT_ONCE ? gone - at : EVICTED_AT_ONCE;
        result = remove_some(store, order + at, some);
        if (result == STORE_NO_ROOM) {
            index_remove_file(store, STORE_RESERVE);
            result = remove_some(store, order + at, some);
        }
    }
    return result;
}

static void remove_old_notes(struct store *store, double before)
{
    store_begin(store);
    sql_run(store->index, "DELETE FROM contents WHERE alias NOTNULL AND time < ?",
            SQL_REAL(before));
    sql_run(store->index, "DELETE FROM promises WHERE time < ?", SQL_REAL(before));
    sql_run(store->index, "DELETE FROM patches WHERE name NOT IN (SELECT name FROM promises)");
    store_commit(store);
}

static enum store_result evict(struct survey *survey)
{
    struct eviction *eviction = survey->eviction;
    size_t total = survey->items.count;
    struct item **order = xcalloc(total + 1, sizeof(void *));
    for (size_t i = 0; i < total; i++) {
        order[i] = map_at(&survey->items, i);
        weigh(survey, order[i]);
        count(survey, order[i], 1);
    }
    qsort(order, total, sizeof(void *), by_expendability);
    choose(survey, order, total);
    report(survey, order, total);
    enum store_result result =
        eviction->dry_run ? STORE_OK : remove_gone(survey->store, order, total);
    free(order);
    return result;
}

enum store_result store_evict(struct store *store, struct eviction *eviction)
{
    struct survey survey = {.store = store, .eviction = eviction};
    store_refresh(store);
    if (!index_ready(store) && store->index == NULL)
        return STORE_OK;
    eviction->bytes_before = eviction->bytes_after = store_usage(store);
    /*
     * A content that is given its hash meanwhile would seem unwanted and new, and a dearer one
     * would go in its place. In a large store that is the lesser harm, beside holding up cells.
     */
    if (!eviction->dry_run && store_is_small(store))
        index_lock(store);
    list_contents(&survey);
    safe_path_walk(store->workspace->ledger, FIGURES_FOLDER, note_figure, &survey);
    bool is_whole =
        index_is_good(store) && eviction->list(eviction->list_context, note_want, &survey);
    want_promised(&survey);
    enum store_result result = is_whole && index_is_good(store) ? evict(&survey) : STORE_FAILED;
    index_unlock(store);
    for (size_t i = 0; i < survey.items.count; i++)
        free(((struct item *)map_at(&survey.items, i))->runs);
    map_free(&survey.items);
    map_free(&survey.files);
    map_free(&survey.labels);
    free(survey.tally.chunks);
    if (eviction->dry_run || result == STORE_FAILED)
        return result;
    uint64_t goal =
        (uint64_t)eviction->bytes_before > eviction->limit ? eviction->target : INT64_MAX;
    enum store_result collected = collect(store, eviction->thorough ? 0 : (int64_t)goal);
    remove_old_notes(store, eviction->unused_before);
    eviction->bytes_after = store_usage(store);
    return result == STORE_OK ? collected : result;
}

void eviction_free(struct eviction *eviction)
{
    map_free(&eviction->kept_by_label);
    map_free(&eviction->lost_by_label);
}
