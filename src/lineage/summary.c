#include "lineage/summary.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buf.h"

struct summary_item {
    const char *path;
    int64_t tag;
};

/* A folder with no more than this is listed in full while there is room. */
enum { FEW = 3, DEEPEST = 8 };

void summary_add(struct summary *summary, const char *path, int64_t tag)
{
    ARRAY_ADD(summary->items, summary->item_count, (struct summary_item){path, tag});
}

/* The size of the path's first `depth` folders, each with its slash. */
static int folder_size(const char *path, int depth)
{
    const char *end = path;
    for (const char *slash; depth > 0 && (slash = strchr(end, '/')) != NULL; depth--)
        end = slash + 1;
    return (int)(end - path);
}

static void drop_groups(struct summary *summary)
{
    for (size_t i = 0; i < summary->count; i++)
        free(summary->groups[i].label);
    summary->count = 0;
}

static void group_at(struct summary *summary, int depth, size_t few, const char *noun)
{
    struct map folders = {0};
    int64_t **sizes = (int64_t **)xcalloc(summary->item_count + 1, sizeof(int64_t *));
    struct buf key = {0};
    for (size_t i = 0; i < summary->item_count; i++) {
        const struct summary_item *item = &summary->items[i];
        key.size = 0;
        buf_printf(&key, "%lld %.*s", (long long)item->tag, folder_size(item->path, depth),
                   item->path);
        sizes[i] = map_number(&folders, key.data);
        ++*sizes[i];
    }
    drop_groups(summary);
    for (size_t i = 0; i < summary->item_count; i++) {
        const char *path = summary->items[i].path;
        size_t size = (size_t)*sizes[i];
        int folder = folder_size(path, depth);
        if (size > few) {
            char *label =
                xasprintf("%.*s%s (%zu %s)", folder, path, folder ? "" : "./", size, noun);
            ARRAY_ADD(summary->groups, summary->count, (struct path_group){label, i, size});
            *sizes[i] = 0;
        } else if (size > 0) {
            ARRAY_ADD(summary->groups, summary->count, (struct path_group){xstrdup(path), i, 1});
        }
    }
    buf_free(&key);
    free((void *)sizes);
    map_free(&folders);
}

void summary_group(struct summary *summary, size_t limit, const char *noun)
{
    bool fits = summary->item_count <= limit;
    group_at(summary, DEEPEST, fits ? SIZE_MAX : FEW, noun);
    for (int depth = DEEPEST; summary->count > limit && depth >= 0; depth--)
        group_at(summary, depth, 1, noun);
}

void summary_free(struct summary *summary)
{
    drop_groups(summary);
    free(summary->groups);
    free(summary->items);
    *summary = (struct summary){0};
}
