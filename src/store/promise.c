#include "store/promise.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "store/index.h"

enum { BLOCK_SIZE = 4096, LONGEST_CHAIN = 100000 };

enum store_result promise_open(struct store *store, const char *name, const char *path,
                               const struct fingerprint *state)
{
    store_begin(store);
    /* One that is closed stays so: the file has left that state. */
    sql_run(
        store->index,
        "INSERT INTO promises (name, path, inode, size, owner, time) VALUES (?, ?, ?, ?, ?5, ?6)"
        " ON CONFLICT DO UPDATE SET owner = ?5, time = ?6",
        SQL_TEXT(name), SQL_TEXT(path), SQL_INT(state->inode), SQL_INT(state->size),
        SQL_INT(store->owner), SQL_REAL(clock_wall()));
    return store_commit(store);
}

enum store_result promise_patch(struct store *store, const char *name, int fd, int64_t offset,
                                int64_t size)
{
    store_begin(store);
    int64_t total =
        sql_number(store->index, "SELECT size FROM promises WHERE name = ?", SQL_TEXT(name));
    index_require(store, total > 0, STORE_MISSING);
    sql_run(store->index, "UPDATE promises SET time = ? WHERE name = ?", SQL_REAL(clock_wall()),
            SQL_TEXT(name));
    for (int64_t at = offset - offset % BLOCK_SIZE;
         at < total && at - offset < size && index_is_good(store); at += BLOCK_SIZE) {
        char block[BLOCK_SIZE];
        ssize_t wanted = total - at < BLOCK_SIZE ? total - at : BLOCK_SIZE;
        if (index_require(store, pread(fd, block, (size_t)wanted, at) == wanted, STORE_CHANGED))
            sql_run(store->index, "INSERT OR IGNORE INTO patches VALUES (?, ?, ?)", SQL_TEXT(name),
                    SQL_INT(at), SQL_BLOB(block, wanted));
    }
    return store_commit(store);
}

void promise_end(struct store *store, const char *name)
{
    if (sql_run(store->index, "DELETE FROM promises WHERE name = ?", SQL_TEXT(name)) > 0)
        sql_run(store->index, "DELETE FROM patches WHERE name = ?", SQL_TEXT(name));
}

enum store_result promise_close(struct store *store, const char *name, const char *next,
                                const struct fingerprint *next_state)
{
    store_begin(store);
    if (strcmp(name, next) == 0)
        promise_end(store, name);
    sql_run(store->index,
            "UPDATE promises SET next = ?, next_size = ?, next_mtime_ns = ?, next_ctime_ns = ?"
            " WHERE name = ? AND next ISNULL",
            SQL_TEXT(next), SQL_INT(next_state->size), SQL_INT(next_state->mtime_ns),
            SQL_INT(next_state->ctime_ns), SQL_TEXT(name));
    return store_commit(store);
}

void promise_break(struct store *store, const char *name)
{
    store_begin(store);
    promise_end(store, name);
    if (store_commit(store) != STORE_OK)
        index_disown(store);
}

bool promise_exists(struct store *store, const char *name)
{
    return index_ready(store) &&
           sql_number(store->index, "SELECT 1 FROM promises WHERE name = ?", SQL_TEXT(name));
}

bool promise_find_open(struct store *store, int64_t inode, char name[STORE_NAME_SIZE],
                       struct fingerprint *state)
{
    if (!index_ready(store))
        return false;
    struct query *row = sql_query(
        store->index,
        "SELECT name, size FROM promises WHERE inode = ? AND next ISNULL ORDER BY time DESC",
        SQL_INT(inode));
    if (!sql_next(row))
        return false;
    sql_copy(row, 0, name, STORE_NAME_SIZE);
    *state = (struct fingerprint){.size = sql_int(row, 1), .inode = inode};
    sql_end(row);
    return true;
}

/* Adds the next state, or else says how the chain ends and returns false. */
static bool extend(struct store *store, struct chain *chain)
{
    const struct chain_link *last = &chain->links[chain->count - 1];
    char sha256[SHA256_TEXT_SIZE];
    chain->end =
        store_look_up(store, last->name, sha256) == STORE_OK ? CHAIN_STORED : CHAIN_IN_FILE;
    if (chain->end == CHAIN_STORED || store->index == NULL)
        return false;
    struct query *row = sql_query(store->index,
                                  "SELECT next, next_size, next_mtime_ns, next_ctime_ns, inode,"
                                  " owner, time FROM promises WHERE name = ?",
                                  SQL_TEXT(last->name));
    if (!sql_next(row))
        return false;
    bool is_closed = !sql_is_null(row, 0);
    if (is_closed) {
        chain->state = (struct fingerprint){sql_int(row, 1), sql_int(row, 2), sql_int(row, 3),
                                            sql_int(row, 4)};
        struct chain_link *next =
            ARRAY_ADD(chain->links, chain->count, (struct chain_link){.size = chain->state.size});
        sql_copy(row, 0, next->name, sizeof next->name);
    } else {
        chain->end = CHAIN_OPEN;
        chain->owner = sql_int(row, 5);
        chain->time = sql_real(row, 6);
    }
    sql_end(row);
    return is_closed;
}

void chain_follow(struct store *store, const char *name, const struct fingerprint *state,
                  struct chain *chain)
{
    chain->count = 0;
    chain->state = *state;
    struct chain_link *first =
        ARRAY_ADD(chain->links, chain->count, (struct chain_link){.size = state->size});
    snprintf(first->name, sizeof first->name, "%s", name);
    store_begin_reading(store);
    while (extend(store, chain) && chain->count < LONGEST_CHAIN)
        continue;
    store_end_reading(store);
}

bool promise_apply(struct store *store, const char *name, int64_t offset, char *bytes, size_t size)
{
    int64_t end = offset + (int64_t)size;
    bool any = false;
    struct query *rows =
        sql_query(store->index,
                  "SELECT offset, bytes FROM patches WHERE name = ? AND offset > ? AND offset < ?",
                  SQL_TEXT(name), SQL_INT(offset - BLOCK_SIZE), SQL_INT(end));
    while (sql_next(rows)) {
        size_t length = 0;
        int64_t at = sql_int(rows, 0);
        const char *patch = sql_bytes(rows, 1, &length);
        int64_t from = at > offset ? at : offset;
        int64_t to = at + (int64_t)length < end ? at + (int64_t)length : end;
        if (bytes != NULL && from < to)
            memcpy(bytes + (from - offset), patch + (from - at), (size_t)(to - from));
        any = true;
    }
    return any;
}

bool promise_is_unchanged(struct store *store, const char *name, int fd)
{
    bool same = true;
    struct query *rows =
        sql_query(store->index, "SELECT offset, bytes FROM patches WHERE name = ?", SQL_TEXT(name));
    while (same && sql_next(rows)) {
        char block[BLOCK_SIZE];
        size_t size = 0;
        const char *patch = sql_bytes(rows, 1, &size);
        same = size <= sizeof block && pread(fd, block, size, sql_int(rows, 0)) == (ssize_t)size &&
               memcmp(block, patch, size) == 0;
    }
    sql_end(rows);
    return same && index_is_good(store);
}
