/* Packs. All handles append to the latest, in turn, after the size that the index has for it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fs.h"
#include "store/index.h"

/* Freeing part of a pack takes copying the rest, perhaps on a disk that is nearly full. */
enum { PACK_SIZE = 4 << 20, RESERVE_SIZE = 1 << 20 };

const char *pack_name(int64_t id, char name[STORE_NAME_SIZE])
{
    snprintf(name, STORE_NAME_SIZE, STORE_PACKS "/%" PRId64, id);
    return name;
}

/* Sets the id for a damaged chunk too. */
bool pack_find(struct store *store, struct chunk *chunk)
{
    struct query *row = sql_query(store->index,
                                  "SELECT id, pack IN (SELECT id FROM packs) AND id NOT IN damaged"
                                  " FROM chunks WHERE hash = ?",
                                  SQL_BLOB(chunk->hash, sizeof chunk->hash));
    bool found = sql_next(row);
    chunk->id = found ? sql_int(row, 0) : 0;
    found = found && sql_int(row, 1);
    sql_end(row);
    return found;
}

void pack_flush(struct store *store)
{
    struct open_pack *pack = &store->writing;
    char name[STORE_NAME_SIZE];
    if (store->unwritten.size == 0)
        return;
    if (index_require(store, store_has_room(store, 0) || store->syncing, STORE_NO_ROOM)) {
        if (pack->fd < 0)
            pack->fd = index_open_file(store, pack_name(pack->id, name), O_WRONLY | O_CREAT);
        if (pack->fd < 0 || lseek(pack->fd, store->written, SEEK_SET) < 0 ||
            !fs_write_all(pack->fd, store->unwritten.data, store->unwritten.size) ||
            (store->syncing && fdatasync(pack->fd) != 0))
            index_require(store, false, index_write_failure());
    }
    store->written += (int64_t)store->unwritten.size;
    buf_resize(&store->unwritten, 0);
    sql_run(store->index, "UPDATE packs SET size = ? WHERE id = ?", SQL_INT(store->written),
            SQL_INT(pack->id));
    sql_run(store->index, "UPDATE state SET next_chunk = ?", SQL_INT(store->next_chunk));
}

static void keep_reserve(const struct store *store)
{
    int fd = index_open_file(store, STORE_RESERVE, O_WRONLY | O_CREAT | O_EXCL);
    if (fd >= 0)
        posix_fallocate(fd, 0, RESERVE_SIZE);
    fs_close(&fd);
}

void pack_start_new(struct store *store)
{
    pack_flush(store);
    fs_close(&store->writing.fd);
    store->writing.id = sql_insert(store->index, "INSERT INTO packs (size) VALUES (0)");
    store->written = 0;
}

static void append(struct store *store, struct chunk *chunk, const void *record)
{
    if (store->written < 0) {
        struct query *row =
            sql_query(store->index, "SELECT id, size FROM packs ORDER BY id DESC LIMIT 1");
        if (sql_next(row)) {
            store->writing.id = sql_int(row, 0);
            store->written = sql_int(row, 1);
        }
        sql_end(row);
    }
    bool is_full = store->written + (int64_t)store->unwritten.size >= PACK_SIZE;
    if (is_full && !store->syncing)
        keep_reserve(store);
    if (is_full || store->written < 0)
        pack_start_new(store);
    chunk->pack = store->writing.id;
    chunk->offset = (uint32_t)((size_t)store->written + store->unwritten.size);
    buf_add(&store->unwritten, record, chunk->length);
}

void pack_move(struct store *store, struct chunk *chunk, const void *record)
{
    append(store, chunk, record);
    sql_run(store->index, "UPDATE chunks SET pack = ?, offset = ?, length = ? WHERE id = ?",
            SQL_INT(chunk->pack), SQL_INT(chunk->offset), SQL_INT(chunk->length),
            SQL_INT(chunk->id));
}

void pack_add(struct store *store, struct chunk *chunk, const void *record)
{
    if (chunk->id != 0) {
        pack_move(store, chunk, record);
        sql_run(store->index, "DELETE FROM damaged WHERE chunk = ?", SQL_INT(chunk->id));
        return;
    }
    append(store, chunk, record);
    chunk->id = store->next_chunk++;
    sql_run(store->index, "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(chunk->id),
            SQL_BLOB(chunk->hash, sizeof chunk->hash), SQL_INT(chunk->size), SQL_INT(chunk->pack),
            SQL_INT(chunk->offset), SQL_INT(chunk->length));
}

const void *pack_read_record(struct store *store, const struct chunk *chunk, struct buf *record)
{
    struct open_pack *pack = &store->reading;
    char name[STORE_NAME_SIZE];
    if (store->depth > 0 && chunk->pack == store->writing.id)
        pack_flush(store);
    if (pack->fd < 0 || pack->id != chunk->pack) {
        fs_close(&pack->fd);
        *pack = (struct open_pack){chunk->pack,
                                   index_open_file(store, pack_name(chunk->pack, name), O_RDONLY)};
    }
    if (pack->fd < 0 || chunk->length > CHUNK_HEADER_SIZE + CHUNK_LARGEST)
        return NULL;
    void *room = buf_reserve(record, chunk->length);
    return pread(pack->fd, room, chunk->length, chunk->offset) == (ssize_t)chunk->length ? room
                                                                                         : NULL;
}

const void *pack_read(struct store *store, const struct chunk *chunk, struct buf *record,
                      struct buf *expanded)
{
    struct chunk found;
    const void *bytes = pack_read_record(store, chunk, record);
    if (bytes != NULL)
        bytes = chunk_decode(&store->coder, bytes, chunk->length, &found, expanded);
    return bytes != NULL && chunk_is_same(&found, chunk) ? bytes : NULL;
}

/* A damaged chunk is shared no further, and the next content that has it mends it. */
enum store_result pack_follow(struct store *store, struct chunk *chunk)
{
    bool is_unopened = store->reading.fd < 0 && errno != ENOENT;
    if (is_unopened || !index_ready(store))
        return STORE_FAILED;
    struct query *row = sql_query(store->index,
                                  "SELECT pack, offset, length FROM chunks"
                                  " WHERE id = ? AND pack IN (SELECT id FROM packs)",
                                  SQL_INT(chunk->id));
    if (!sql_next(row))
        return index_is_good(store) ? STORE_EVICTED : STORE_FAILED;
    struct chunk old = *chunk;
    chunk->pack = sql_int(row, 0);
    chunk->offset = (uint32_t)sql_int(row, 1);
    chunk->length = (uint32_t)sql_int(row, 2);
    sql_end(row);
    if (chunk->pack != old.pack || chunk->offset != old.offset)
        return STORE_OK;
    store_begin(store);
    sql_run(store->index, "INSERT OR IGNORE INTO damaged VALUES (?)", SQL_INT(chunk->id));
    store_commit(store);
    return STORE_DAMAGED;
}
