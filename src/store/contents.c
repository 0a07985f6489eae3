/* The index's list of contents. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "store/index.h"

bool runs_next(const char *runs, size_t size, size_t *at, struct run *run)
{
    uint64_t pair[2];
    if (*at + sizeof pair > size)
        return false;
    memcpy(pair, runs + *at, sizeof pair);
    *at += sizeof pair;
    /* Whatever an index from elsewhere holds, the two can be added. */
    *run = (struct run){(int64_t)(le64toh(pair[0]) & (INT64_MAX / 2)),
                        (int64_t)(le64toh(pair[1]) & (INT64_MAX / 2))};
    return true;
}

void runs_add(struct buf *runs, int64_t id)
{
    struct run run = {id, 0};
    struct run last;
    size_t at = runs->size - sizeof last;
    if (runs->size > 0 && runs_next(runs->data, runs->size, &at, &last) &&
        last.first + last.count == id) {
        run = last;
        buf_resize(runs, runs->size - sizeof last);
    }
    uint64_t pair[] = {htole64((uint64_t)run.first), htole64((uint64_t)run.count + 1)};
    buf_add(runs, pair, sizeof pair);
}

enum store_result entry_find(struct store *store, const char *name, struct entry *entry)
{
    *entry = (struct entry){0};
    if (!index_ready(store))
        return store->index == NULL ? STORE_MISSING : STORE_FAILED;
    struct query *row = sql_query(store->index,
                                  "SELECT coalesce(a.alias, a.name), c.size, c.file, c.runs"
                                  " FROM contents a LEFT JOIN contents c"
                                  " ON c.name = coalesce(a.alias, a.name) WHERE a.name = ?",
                                  SQL_TEXT(name));
    if (!sql_next(row))
        return index_is_good(store) ? STORE_MISSING : STORE_FAILED;
    bool present = !sql_is_null(row, 2) || !sql_is_null(row, 3);
    sql_copy(row, 0, entry->name, sizeof entry->name);
    entry->size = sql_int(row, 1);
    entry->file = xstrdup(sql_text(row, 2));
    size_t size = 0;
    const char *runs = sql_bytes(row, 3, &size);
    buf_add(&entry->runs, runs, size);
    sql_end(row);
    return present ? STORE_OK : STORE_EVICTED;
}

bool entry_chunks(struct store *store, const struct entry *entry, struct chunk **chunks,
                  size_t *count)
{
    int64_t total = 0;
    struct run run;
    for (size_t at = 0;
         total <= entry->size && runs_next(entry->runs.data, entry->runs.size, &at, &run);) {
        struct query *rows = sql_query(store->index,
                                       "SELECT id, pack, offset, length, size, hash FROM chunks"
                                       " WHERE id >= ? AND id < ? ORDER BY id",
                                       SQL_INT(run.first), SQL_INT(run.first + run.count));
        while (sql_next(rows)) {
            struct chunk *chunk = ARRAY_ADD(
                *chunks, *count,
                (struct chunk){sql_int(rows, 0), sql_int(rows, 1), (uint32_t)sql_int(rows, 2),
                               (uint32_t)sql_int(rows, 3), (uint32_t)sql_int(rows, 4), ""});
            size_t size = 0;
            const char *hash = sql_bytes(rows, 5, &size);
            memcpy(chunk->hash, hash, size < sizeof chunk->hash ? size : sizeof chunk->hash);
            total += chunk->size;
        }
    }
    return total == entry->size && index_is_good(store);
}

void entry_clear(struct entry *entry)
{
    replace_string(&entry->file, NULL);
    buf_free(&entry->runs);
}

void entry_put(struct store *store, const struct entry *entry)
{
    sql_run(store->index, "REPLACE INTO contents VALUES (?, ?, ?, NULL, NULL, ?, ?)",
            SQL_TEXT(entry->name), SQL_INT(entry->size), SQL_REAL(clock_wall()),
            SQL_TEXT(entry->file),
            entry->file ? SQL_NULL : SQL_BLOB(buf_text(&entry->runs), entry->runs.size));
}

void entry_put_evicted(struct store *store, const char *name)
{
    sql_run(store->index, "REPLACE INTO contents (name, time) VALUES (?, ?)", SQL_TEXT(name),
            SQL_REAL(clock_wall()));
}

void entry_put_alias(struct store *store, const char *name, const char *sha256)
{
    sql_run(store->index, "REPLACE INTO contents (name, time, alias) VALUES (?, ?, ?)",
            SQL_TEXT(name), SQL_REAL(clock_wall()), SQL_TEXT(sha256));
}

void store_note_hash(struct store *store, const char *name, const char *sha256)
{
    struct entry entry;
    store_begin(store);
    if (entry_find(store, name, &entry) != STORE_OK)
        entry_put_alias(store, name, sha256);
    store_commit(store);
    entry_clear(&entry);
}

/* Hashing takes no lock, so the content may have been evicted meanwhile. */
enum store_result entry_give_hash(struct store *store, const char *name, const char *sha256)
{
    struct entry entry;
    store_begin(store);
    sql_run(store->index,
            "REPLACE INTO contents SELECT ?, size, time, NULL, NULL, file, runs FROM contents"
            " WHERE name = ? AND (file NOTNULL OR runs NOTNULL)",
            SQL_TEXT(sha256), SQL_TEXT(name));
    entry_put_alias(store, name, sha256);
    enum store_result presence = entry_find(store, name, &entry);
    enum store_result result = store_commit(store);
    entry_clear(&entry);
    return result == STORE_OK ? presence : result;
}

static bool has_damaged_chunk(struct store *store, const struct entry *entry)
{
    struct run run;
    for (size_t at = 0; runs_next(entry->runs.data, entry->runs.size, &at, &run);)
        if (sql_number(store->index, "SELECT 1 FROM damaged WHERE chunk >= ? AND chunk < ?",
                       SQL_INT(run.first), SQL_INT(run.first + run.count)))
            return true;
    return false;
}

enum store_result store_look_up(struct store *store, const char *name,
                                char sha256[SHA256_TEXT_SIZE])
{
    struct entry entry;
    enum store_result result = entry_find(store, name, &entry);
    if (result == STORE_OK && has_damaged_chunk(store, &entry))
        result = STORE_DAMAGED;
    if (entry.file != NULL && !S_ISREG(version_on_disk(store->workspace->ledger, entry.file).mode))
        result = STORE_MISSING;
    if (digest_is_valid(entry.name))
        memcpy(sha256, entry.name, SHA256_TEXT_SIZE);
    entry_clear(&entry);
    return result;
}

enum store_result store_presence_of(struct store *store, const char *name)
{
    char sha256[SHA256_TEXT_SIZE];
    store_refresh(store);
    return store_look_up(store, name, sha256);
}
