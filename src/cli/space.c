#include "cli/space.h"

#include <stdlib.h>
#include <string.h>

#include "store/safe_path.h"

enum { MOST_PATHS = 8, MANY_FILES = 10 };

const struct space_kind space_kinds[WORTH_COUNT] = {
    [WORTH_UNUSED] = {"unused", "leftovers that no version uses"},
    [WORTH_ON_DISK] = {"in_workspace", "copies of files that are still in the workspace"},
    [WORTH_SNAPSHOT_PASSED] = {"old_snapshots", "snapshots that no undo or recovery reaches"},
    [WORTH_MIDDLE_VERSION] = {"middle_versions",
                              "middle versions of files that were often rewritten"},
    [WORTH_FIGURE] = {"figures", "figures"},
    [WORTH_SNAPSHOT_REACHED] = {"snapshots", "snapshots of variables"},
    [WORTH_SOLE_COPY] = {"sole_copies", "sole copies of old versions"},
    [WORTH_PINNED] = {"pinned", "what pinned cells keep"},
};

int64_t space_of_database(const struct workspace *workspace)
{
    return version_on_disk(workspace->ledger, "ledger.db").fingerprint.size +
           version_on_disk(workspace->ledger, "ledger.db-wal").fingerprint.size;
}

static void add_largest(const struct map *all, size_t most, struct map *shares)
{
    while (shares->count < most) {
        const int64_t *largest = NULL;
        for (size_t i = 0; i < all->count; i++) {
            const int64_t *bytes = map_at(all, i);
            if (*bytes > (largest ? *largest : 0) && map_find(shares, map_key(bytes)) == NULL)
                largest = bytes;
        }
        if (largest == NULL)
            return;
        *map_number(shares, map_key(largest)) = *largest;
    }
}

void space_by_kind(const struct eviction *eviction, struct map *shares)
{
    struct map all = {0};
    for (size_t i = 0; i < WORTH_COUNT; i++)
        *map_number(&all, space_kinds[i].phrase) = eviction->kept_bytes[i];
    add_largest(&all, WORTH_COUNT, shares);
    map_free(&all);
}

/* "" for what is in no folder. */
static char *top_folder(const char *label)
{
    const char *slash = strchr(label, '/');
    return xmemdup(label, slash ? (size_t)(slash + 1 - label) : 0);
}

void space_by_path(const struct eviction *eviction, struct map *shares)
{
    const struct map *labels = &eviction->kept_by_label;
    struct map counts = {0};
    struct map all = {0};
    for (size_t i = 0; i < labels->count; i++) {
        char *folder = top_folder(map_key(map_at(labels, i)));
        ++*map_number(&counts, folder);
        free(folder);
    }
    for (size_t i = 0; i < labels->count; i++) {
        const int64_t *bytes = map_at(labels, i);
        char *folder = top_folder(map_key(bytes));
        bool is_crowded = *folder != '\0' && map_number_or(&counts, folder, 0) >= MANY_FILES;
        *map_number(&all, is_crowded ? folder : map_key(bytes)) += *bytes;
        free(folder);
    }
    add_largest(&all, MOST_PATHS, shares);
    map_free(&counts);
    map_free(&all);
}
