#include "store/tally.h"

#include "base/array.h"

void tally_load(struct tally *tally, struct store *store)
{
    struct query *rows = sql_query(store->index, "SELECT id, pack, length FROM chunks ORDER BY id");
    while (sql_next(rows))
        ARRAY_ADD(
            tally->chunks, tally->count,
            (struct tallied){sql_int(rows, 0), sql_int(rows, 1), (int32_t)sql_int(rows, 2), 0});
}

static size_t first_from(const struct tally *tally, int64_t id)
{
    size_t low = 0;
    for (size_t high = tally->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (tally->chunks[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t tally_count(struct tally *tally, const char *runs, size_t size, int change)
{
    int64_t bytes = 0;
    struct run run;
    for (size_t at = 0; runs_next(runs, size, &at, &run);) {
        for (size_t i = first_from(tally, run.first);
             i < tally->count && tally->chunks[i].id < run.first + run.count; i++) {
            struct tallied *chunk = &tally->chunks[i];
            chunk->uses += change;
            if (chunk->uses == (change > 0))
                bytes += (int64_t)change * chunk->length;
        }
    }
    return bytes;
}
