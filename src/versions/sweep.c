#include "versions/sweep.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "ledger/read/files.h"
#include "versions/journal.h"

#define GRACE_SECONDS (24 * 3600.0)

struct item {
    int64_t size;
    double time;
    bool present;
    bool used;
    bool pinned;
    bool in_workspace;
    bool holds_earlier;  /* other contents are the start of this one */
    struct item *within; /* where a note leads, once followed */
    enum sweep_class class;
};

struct survey {
    const struct workspace *workspace;
    struct map items; /* by name in the store */
    int64_t bytes;
    double unused_before;
};

/* What the ledger does not name may belong to a cell, or to background, that is yet to end. */
static double unused_before(struct ledger *ledger)
{
    double earliest = clock_wall();
    struct row_list running = {0};
    ledger_select_cells(ledger, &(struct cell_filter){.all = true, .states = 1U << STATE_RUNNING},
                        &running);
    for (size_t i = 0; i < running.count; i++) {
        struct record *record = ledger_load_cell(ledger, running.rows[i]);
        if (record != NULL && record->milestones[MILESTONE_ALLOCATED] < earliest)
            earliest = record->milestones[MILESTONE_ALLOCATED];
        record_unref(record);
    }
    row_list_free(&running);
    return earliest - GRACE_SECONDS;
}

static bool note_file(void *context, const char *name, const struct safe_path *place)
{
    struct survey *survey = context;
    bool bookkeeping = text_ends_with(name, STORE_GONE) || text_ends_with(name, STORE_WITHIN) ||
                       strcmp(name, STORE_FOLDER "/usage") == 0;
    if (S_ISREG(place->status.st_mode) && !bookkeeping) {
        struct item *item = map_get(&survey->items, name, sizeof *item);
        *item = (struct item){
            .size = place->status.st_size, .time = (double)place->status.st_ctime, .present = true};
        survey->bytes += item->size;
    }
    return strcmp(name, JOURNAL_FOLDER) != 0;
}

/* The item whose file holds the bytes, or NULL. Each note is read once. */
static struct item *holder_of(struct survey *survey, struct item *first)
{
    struct item *item = first;
    char next[STORE_NAME_SIZE];
    for (size_t steps = 0; !item->present && steps <= survey->items.count; steps++) {
        if (item->within == NULL && store_follow(survey->workspace, map_key(item), next))
            item->within = map_get(&survey->items, next, sizeof *item);
        if (item->within == NULL)
            return NULL;
        item = item->within;
    }
    for (struct item *on = first, *after = NULL; item->present && on != item; on = after) {
        after = on->within;
        on->within = item;
    }
    return item->present ? item : NULL;
}

static void note_use(void *context, const struct stored_use *use)
{
    struct survey *survey = context;
    char name[STORE_NAME_SIZE];
    const char *slash = strrchr(use->path, '/');
    if (use->version != NULL)
        store_name(use->version, name);
    else
        snprintf(name, sizeof name, FIGURES_FOLDER "%s", slash ? slash : "");
    struct item *named = map_get(&survey->items, name, sizeof *named);
    struct item *item = holder_of(survey, named);
    if (item == NULL)
        return;
    if (!item->used || use->time > item->time)
        item->time = use->time;
    item->used = true;
    item->pinned |= use->pinned;
    item->holds_earlier |= item != named;
    if (use->version != NULL && item == named && !item->in_workspace) {
        struct version now = version_on_disk(survey->workspace->root, use->path);
        item->in_workspace = version_looks_same(&now, use->version);
    }
}

static void note_pending(struct survey *survey, const struct capture *capture, bool pinned)
{
    double now = clock_wall();
    for (size_t i = 0; i < capture->input_count; i++) {
        const struct file_input *input = &capture->inputs[i];
        note_use(survey, &(struct stored_use){input->path, &input->version, now, pinned});
    }
    for (size_t i = 0; i < capture->change_count; i++) {
        const struct file_change *change = &capture->changes[i];
        note_use(survey, &(struct stored_use){change->path, &change->before, now, pinned});
        note_use(survey, &(struct stored_use){change->path, &change->after, now, pinned});
    }
    for (size_t i = 0; i < capture->figures.count; i++)
        note_use(survey, &(struct stored_use){capture->figures.items[i], NULL, now, pinned});
}

static enum sweep_class classify(const struct survey *survey, const struct item *item)
{
    const char *name = map_key(item);
    bool in_the_making = text_starts_with(name, STORE_FOLDER "/held/") ||
                         text_starts_with(name, STORE_FOLDER "/drafts/");
    if (!item->used && item->time < survey->unused_before)
        return SWEEP_UNUSED;
    if (item->pinned || in_the_making)
        return SWEEP_PINNED;
    if (text_starts_with(name, FIGURES_FOLDER "/"))
        return SWEEP_FIGURE;
    return item->in_workspace && !item->holds_earlier ? SWEEP_IN_WORKSPACE : SWEEP_SOLE_COPY;
}

static int by_expendability(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left;
    const struct item *b = *(struct item *const *)right;
    if (a->class != b->class)
        return a->class < b->class ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

static void evict(struct store *store, const struct survey *survey, struct sweep *sweep)
{
    struct item **order = xcalloc(survey->items.count + 1, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < survey->items.count; i++) {
        struct item *item = map_at(&survey->items, i);
        item->class = classify(survey, item);
        if (item->present && item->class != SWEEP_PINNED)
            order[count++] = item;
    }
    qsort(order, count, sizeof(void *), by_expendability);
    for (size_t i = 0; i < count; i++) {
        const struct item *item = order[i];
        /* Room to spare is worth copies of what still exists, and nothing dearer. */
        bool spare = item->class == SWEEP_IN_WORKSPACE && (uint64_t)survey->bytes > sweep->limit;
        if (item->class != SWEEP_UNUSED &&
            (uint64_t)sweep->bytes_after <= (spare ? sweep->target : sweep->limit))
            continue;
        if (!sweep->dry_run)
            store_drop(store, map_key(item),
                       item->class != SWEEP_UNUSED && item->class != SWEEP_FIGURE);
        sweep->bytes_after -= item->size;
        sweep->evicted[item->class]++;
    }
    free(order);
}

void sweep_store(struct store *store, struct ledger *ledger, struct sweep *sweep)
{
    struct survey survey = {.workspace = store->workspace};
    safe_path_walk(store->workspace->ledger, STORE_FOLDER, note_file, &survey);
    safe_path_walk(store->workspace->ledger, FIGURES_FOLDER, note_file, &survey);
    sweep->bytes_before = sweep->bytes_after = survey.bytes;
    /* In this order, since a journal goes only once the ledger has what it held. */
    journal_each_use(store->workspace, note_use, &survey);
    ledger_each_stored_use(ledger, note_use, &survey);
    survey.unused_before = unused_before(ledger);
    if (sweep->pending != NULL)
        note_pending(&survey, sweep->pending, sweep->pending_is_pinned);
    if (ledger_fault(ledger) == FAULT_NONE)
        evict(store, &survey, sweep);
    if (!sweep->dry_run)
        sweep->era = store_recount(store, sweep->bytes_after);
    map_free(&survey.items);
}
