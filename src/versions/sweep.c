#include "versions/sweep.h"

#include <stdlib.h>

#include "base/clock.h"
#include "ledger/read/files.h"
#include "versions/wants.h"

#define GRACE_SECONDS (24 * 3600.0)

enum { SPARE_SHARE = 10 };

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

static int by_number(const void *one, const void *other)
{
    int64_t a = *(const int64_t *)one;
    int64_t b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

void sweep_sort_spared(struct sweep *sweep)
{
    if (sweep->spared.count > 0)
        qsort(sweep->spared.rows, sweep->spared.count, sizeof(int64_t), by_number);
}

bool sweep_spares(const struct sweep *sweep, int64_t cell)
{
    return sweep->spared.count > 0 &&
           bsearch(&cell, sweep->spared.rows, sweep->spared.count, sizeof cell, by_number) != NULL;
}

void sweep_free(struct sweep *sweep)
{
    eviction_free(&sweep->eviction);
    row_list_free(&sweep->spared);
}

struct listing {
    struct ledger *ledger;
    const struct sweep *sweep;
    want_fn *visit;
    void *context;
};

static void pass_on(void *context, const struct want *want)
{
    const struct listing *listing = context;
    struct want passed = *want;
    passed.expires &= !sweep_spares(listing->sweep, want->cell);
    listing->visit(listing->context, &passed);
}

static bool list(void *context, want_fn *visit, void *visit_context)
{
    struct listing *listing = context;
    const struct sweep *sweep = listing->sweep;
    listing->visit = visit;
    listing->context = visit_context;
    bool is_whole = wants_list(listing->ledger, pass_on, listing);
    if (sweep->unrecorded != NULL)
        wants_of_capture(ledger_workspace(listing->ledger), sweep->unrecorded, sweep->is_pinned,
                         pass_on, listing);
    return is_whole;
}

enum store_result sweep_store(struct store *store, struct ledger *ledger, struct sweep *sweep)
{
    struct listing listing = {.ledger = ledger, .sweep = sweep};
    sweep->eviction.list = list;
    sweep->eviction.list_context = &listing;
    sweep->eviction.unused_before = unused_before(ledger);
    enum store_result result = store_evict(store, &sweep->eviction);
    sweep->eviction.list_context = NULL;
    return result;
}

enum store_result sweep_to_allowance(struct store *store, struct ledger *ledger,
                                     struct sweep *sweep)
{
    uint64_t limit = store_allowance(store);
    sweep->eviction.limit = limit;
    sweep->eviction.target = limit - limit / SPARE_SHARE;
    return sweep_store(store, ledger, sweep);
}

int64_t sweep_excess(struct store *store)
{
    uint64_t allowance = store_allowance(store);
    return store_usage(store) - (allowance < INT64_MAX ? (int64_t)allowance : INT64_MAX);
}
