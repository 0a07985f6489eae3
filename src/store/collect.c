/* Giving back the space of chunks and files that no content has any more. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fs.h"
#include "base/text.h"
#include "store/evict.h"
#include "store/tally.h"

struct pack_use {
    int64_t id;
    int64_t size;
    int64_t live;
};

struct collection {
    struct store *store;
    struct pack_use *packs; /* by id */
    size_t pack_count;
    struct map files; /* those that contents have */
    int64_t other_bytes;
};

static int by_id(const void *one, const void *other)
{
    int64_t a = ((const struct pack_use *)one)->id;
    int64_t b = ((const struct pack_use *)other)->id;
    return (a > b) - (a < b);
}

static void list_packs(struct collection *collection)
{
    collection->pack_count = 0;
    struct query *rows =
        sql_query(collection->store->index, "SELECT id, size FROM packs ORDER BY id");
    while (sql_next(rows))
        ARRAY_ADD(collection->packs, collection->pack_count,
                  (struct pack_use){sql_int(rows, 0), sql_int(rows, 1), 0});
}

static struct pack_use *find_pack(const struct collection *collection, int64_t id)
{
    return collection->pack_count == 0
               ? NULL
               : bsearch(&(struct pack_use){.id = id}, collection->packs, collection->pack_count,
                         sizeof(struct pack_use), by_id);
}

/* The rows of chunks take more room to delete than a full disk may have, so they can be left. */
static enum store_result delete_dead_rows(struct collection *collection, bool of_chunks)
{
    struct store *store = collection->store;
    struct tally tally = {0};
    store_begin(store);
    tally_load(&tally, store);
    list_packs(collection);
    struct query *rows = sql_query(store->index, "SELECT runs FROM contents WHERE runs NOTNULL");
    while (sql_next(rows)) {
        size_t size = 0;
        const char *runs = sql_bytes(rows, 0, &size);
        tally_count(&tally, runs, size, 1);
    }
    for (size_t i = 0; i < tally.count; i++) {
        const struct tallied *chunk = &tally.chunks[i];
        struct pack_use *pack = find_pack(collection, chunk->pack);
        if (chunk->uses > 0 && pack != NULL)
            pack->live += chunk->length;
        else if (chunk->uses == 0 && of_chunks)
            sql_run(store->index, "DELETE FROM chunks WHERE id = ?", SQL_INT(chunk->id));
    }
    for (size_t i = 0; i < collection->pack_count; i++)
        if (collection->packs[i].live == 0)
            sql_run(store->index, "DELETE FROM packs WHERE id = ?",
                    SQL_INT(collection->packs[i].id));
    free(tally.chunks);
    return store_commit(store);
}

static bool is_bookkeeping(const char *path)
{
    const char *name = path + strlen(STORE_FOLDER "/");
    return text_starts_with(name, "index.db") || strcmp(name, "lock") == 0 ||
           strcmp(path, STORE_RESERVE) == 0 || strcmp(path, STORE_JOURNALS) == 0;
}

static bool remove_if_unnamed(void *context, const char *path, const struct safe_path *place)
{
    struct collection *collection = context;
    if (S_ISDIR(place->status.st_mode) || is_bookkeeping(path))
        return !is_bookkeeping(path);
    bool is_pack = text_starts_with(path, STORE_PACKS "/");
    const struct pack_use *pack =
        is_pack ? find_pack(collection, strtoll(place->name, NULL, 10)) : NULL;
    if (pack != NULL && place->status.st_size > pack->size) {
        int fd = index_open_file(collection->store, path, O_WRONLY);
        index_require(collection->store, fd >= 0 && ftruncate(fd, pack->size) == 0, STORE_FAILED);
        fs_close(&fd);
    }
    if (map_find(&collection->files, path) != NULL)
        collection->other_bytes += place->status.st_size;
    else if (pack == NULL)
        unlinkat(place->folder, place->name, 0);
    return false;
}

/* Under the lock, so that no file is on its way to a row. */
static enum store_result remove_dead_files(struct store *store)
{
    struct collection collection = {.store = store};
    store_rest(store, true);
    store_begin(store);
    list_packs(&collection);
    struct query *rows = sql_query(store->index, "SELECT file FROM contents WHERE file NOTNULL");
    while (sql_next(rows))
        map_add(&collection.files, sql_text(rows, 0));
    if (!import_is_due(store) && index_is_good(store)) {
        safe_path_walk(store->workspace->ledger, STORE_FOLDER, remove_if_unnamed, &collection);
        sql_run(store->index, "UPDATE state SET other_bytes = ?",
                SQL_INT(collection.other_bytes + index_figure_bytes(store)));
    }
    map_free(&collection.files);
    free(collection.packs);
    return store_commit(store);
}

struct moving {
    struct chunk *chunks;
    size_t count;
};

static void list_chunks(struct store *store, int64_t pack, struct moving *moving)
{
    struct query *rows = sql_query(
        store->index, "SELECT id, offset, length FROM chunks WHERE pack = ? ORDER BY offset",
        SQL_INT(pack));
    while (sql_next(rows))
        ARRAY_ADD(moving->chunks, moving->count,
                  (struct chunk){.id = sql_int(rows, 0),
                                 .pack = pack,
                                 .offset = (uint32_t)sql_int(rows, 1),
                                 .length = (uint32_t)sql_int(rows, 2)});
}

/* Its live chunks are old and safe, so their copies reach the disk before it goes. */
static enum store_result rewrite_pack(struct store *store, int64_t pack)
{
    struct moving moving = {0};
    struct buf room = {0};
    char name[STORE_NAME_SIZE];
    index_begin_synced(store);
    if (sql_number(store->index, "SELECT max(id) FROM packs") == pack)
        pack_start_new(store);
    list_chunks(store, pack, &moving);
    for (size_t i = 0; i < moving.count && index_is_good(store); i++) {
        const void *record = pack_read_record(store, &moving.chunks[i], &room);
        if (index_require(store, record != NULL, STORE_DAMAGED))
            pack_move(store, &moving.chunks[i], record);
    }
    sql_run(store->index, "DELETE FROM packs WHERE id = ?", SQL_INT(pack));
    enum store_result result = store_commit(store);
    if (result == STORE_OK)
        index_remove_file(store, pack_name(pack, name));
    fs_close(&store->reading.fd);
    buf_free(&room);
    free(moving.chunks);
    return result;
}

static int by_live_share(const void *one, const void *other)
{
    const struct pack_use *a = one;
    const struct pack_use *b = other;
    double difference = (double)a->live * (double)b->size - (double)b->live * (double)a->size;
    return (difference > 0) - (difference < 0);
}

static enum store_result rewrite_packs(struct collection *collection, int64_t goal)
{
    struct store *store = collection->store;
    enum store_result result = STORE_OK;
    if (collection->pack_count > 0)
        qsort(collection->packs, collection->pack_count, sizeof(struct pack_use), by_live_share);
    for (size_t i = 0; i < collection->pack_count && index_report(store, 0, 0); i++) {
        const struct pack_use *pack = &collection->packs[i];
        if (pack->live == 0 || pack->live >= pack->size ||
            (pack->live > pack->size / 2 && store_usage(store) <= goal))
            continue;
        enum store_result rewritten = rewrite_pack(store, pack->id);
        if (rewritten != STORE_OK)
            result = rewritten;
        if (rewritten != STORE_OK && rewritten != STORE_DAMAGED)
            break;
    }
    return result;
}

enum store_result collect(struct store *store, int64_t goal)
{
    struct collection collection = {.store = store};
    enum store_result result = delete_dead_rows(&collection, true);
    if (result == STORE_NO_ROOM) {
        index_remove_file(store, STORE_RESERVE);
        delete_dead_rows(&collection, false);
        remove_dead_files(store);
        result = delete_dead_rows(&collection, true);
    }
    if (result == STORE_OK)
        result = remove_dead_files(store);
    if (result == STORE_OK)
        result = rewrite_packs(&collection, goal);
    free(collection.packs);
    return result;
}

enum store_result store_erase(struct store *store, const struct strv *names)
{
    if (!index_ready(store) && store->index == NULL)
        return STORE_OK;
    store_begin(store);
    for (size_t i = 0; i < names->count; i++)
        entry_put_evicted(store, names->items[i]);
    enum store_result result = store_commit(store);
    return result == STORE_OK ? collect(store, 0) : result;
}
