/*
 * Writing a content, a segment at a time. Cutting, hashing and compressing need no lock. Each
 * segment's transaction also enters the chunks so far as a draft, so that none is collected.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/ids.h"
#include "store/evict.h"
#include "store/index.h"
#include "store/promise.h"

enum { SEGMENT_SIZE = 2 << 20, MOST_SHORT_CHUNKS = 16 };

#define NOT_ENCODED SIZE_MAX

struct piece {
    struct chunk chunk;
    const char *bytes; /* NULL for one that is reused */
    size_t record;     /* where it is in `records` */
};

struct store_writer {
    struct store *store;
    enum store_result result;
    struct digest *digest; /* NULL when the hash is spared */
    bool compress;
    struct entry entry; /* what has been entered */
    bool has_draft;
    unsigned opening;
    int64_t added; /* bytes that the store did not have */

    struct buf segment;
    size_t cut; /* how much of it is in pieces */
    struct piece *pieces;
    size_t piece_count;
    int64_t offset; /* in the content, of the next piece */
    struct buf records;

    struct chunk *followed;
    size_t followed_count;
    size_t next_followed;
    int64_t followed_offset;
};

struct store_writer *store_writer_new(struct store *store)
{
    struct store_writer *writer = xmalloc(sizeof *writer);
    *writer = (struct store_writer){.store = store, .digest = digest_new(), .compress = true};
    /* Chunks are hashed with the index's seed, so there has to be one. */
    if (store->depth == 0)
        store_refresh(store);
    if (!index_ready(store)) {
        store_begin(store);
        writer->result = store_commit(store);
    }
    writer->opening = store->opening;
    return writer;
}

void writer_spare(struct store_writer *writer, bool compression, bool hash)
{
    writer->compress = !compression;
    if (hash) {
        digest_end(writer->digest, NULL);
        writer->digest = NULL;
    }
}

void writer_follow(struct store_writer *writer, const char *name)
{
    struct entry entry;
    if (entry_find(writer->store, name, &entry) == STORE_OK && entry.file == NULL)
        entry_chunks(writer->store, &entry, &writer->followed, &writer->followed_count);
    entry_clear(&entry);
    /* Each append to a log adds a short chunk. Now and then they are cut afresh, as one. */
    size_t whole = writer->followed_count;
    while (whole > 0 && writer->followed[whole - 1].size < CHUNK_SMALLEST_CUT)
        whole--;
    if (writer->followed_count - whole > MOST_SHORT_CHUNKS)
        writer->followed_count = whole;
}

/* Where the followed content has the same chunk here, there is no need to search for a cut. */
static struct chunk next_chunk(struct store_writer *writer, const char *bytes, size_t size)
{
    const struct chunk_coder *coder = &writer->store->coder;
    while (writer->next_followed < writer->followed_count &&
           writer->followed_offset < writer->offset)
        writer->followed_offset += writer->followed[writer->next_followed++].size;
    if (writer->next_followed < writer->followed_count &&
        writer->followed_offset == writer->offset) {
        const struct chunk *known = &writer->followed[writer->next_followed];
        if (known->size > 0 && known->size <= size) {
            struct chunk chunk = chunk_of(coder, bytes, known->size);
            if (chunk_is_same(&chunk, known))
                return chunk;
        }
    }
    return chunk_of(coder, bytes, chunk_cut(bytes, size));
}

static void encode(struct store_writer *writer, struct piece *piece)
{
    piece->record = writer->records.size;
    chunk_encode(&writer->store->coder, &piece->chunk, piece->bytes, writer->compress,
                 &writer->records);
}

static void cut_segment(struct store_writer *writer, bool to_the_end)
{
    struct store *store = writer->store;
    bool is_locked = store->depth > 0;
    store_begin_reading(store);
    for (size_t left;
         (left = writer->segment.size - writer->cut) >= (to_the_end ? 1 : CHUNK_LARGEST);) {
        const char *bytes = writer->segment.data + writer->cut;
        struct piece *piece =
            ARRAY_ADD(writer->pieces, writer->piece_count,
                      (struct piece){next_chunk(writer, bytes, left), bytes, NOT_ENCODED});
        writer->cut += piece->chunk.size;
        writer->offset += piece->chunk.size;
        if (!is_locked && store->index != NULL && !pack_find(store, &piece->chunk))
            encode(writer, piece);
    }
    store_end_reading(store);
}

/* For a transaction. */
static void enter_pieces(struct store_writer *writer)
{
    struct store *store = writer->store;
    index_require(store, store->opening == writer->opening, STORE_FAILED);
    for (size_t i = 0; i < writer->piece_count && index_is_good(store); i++) {
        struct piece *piece = &writer->pieces[i];
        if (!pack_find(store, &piece->chunk) &&
            index_require(store, piece->bytes != NULL, STORE_EVICTED)) {
            if (piece->record == NOT_ENCODED)
                encode(writer, piece);
            pack_add(store, &piece->chunk, writer->records.data + piece->record);
            writer->added += piece->chunk.length;
        }
        runs_add(&writer->entry.runs, piece->chunk.id);
        writer->entry.size += piece->chunk.size;
    }
    writer->piece_count = 0;
    if (writer->cut > 0) {
        buf_resize(&writer->records, 0);
        buf_consume(&writer->segment, writer->cut);
        writer->cut = 0;
    }
    if (writer->has_draft)
        index_require(store,
                      sql_run(store->index, "DELETE FROM contents WHERE name = ?",
                              SQL_TEXT(writer->entry.name)) == 1,
                      STORE_EVICTED);
}

static void enter_segment(struct store_writer *writer, bool to_the_end)
{
    struct store *store = writer->store;
    cut_segment(writer, to_the_end);
    store_begin(store);
    enter_pieces(writer);
    index_require(store, (uint64_t)writer->added <= store_allowance(store), STORE_NO_ROOM);
    if (!writer->has_draft)
        id_short('d', writer->entry.name);
    sql_run(store->index, "INSERT INTO contents VALUES (?, ?, ?, ?, NULL, NULL, ?)",
            SQL_TEXT(writer->entry.name), SQL_INT(writer->entry.size), SQL_REAL(clock_wall()),
            SQL_INT(store->owner),
            SQL_BLOB(buf_text(&writer->entry.runs), writer->entry.runs.size));
    writer->result = store_commit(store);
    writer->has_draft |= writer->result == STORE_OK;
}

void *writer_room(struct store_writer *writer, size_t size)
{
    return buf_reserve(&writer->segment, size);
}

bool writer_take_room(struct store_writer *writer, size_t size)
{
    if (writer->result != STORE_OK)
        return false;
    if (writer->digest != NULL)
        digest_add(writer->digest, writer->segment.data + writer->segment.size, size);
    buf_resize(&writer->segment, writer->segment.size + size);
    if (writer->segment.size >= SEGMENT_SIZE)
        enter_segment(writer, false);
    return writer->result == STORE_OK;
}

bool store_writer_add(struct store_writer *writer, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && writer->result == STORE_OK;) {
        size_t step = SEGMENT_SIZE - writer->segment.size;
        if (step > size - done)
            step = size - done;
        memcpy(writer_room(writer, step), (const char *)bytes + done, step);
        writer_take_room(writer, step);
        done += step;
    }
    return writer->result == STORE_OK;
}

void writer_reuse(struct store_writer *writer, const struct chunk *chunk)
{
    if (writer->segment.size > 0 && writer->result == STORE_OK)
        enter_segment(writer, true);
    ARRAY_ADD(writer->pieces, writer->piece_count, (struct piece){*chunk, NULL, NOT_ENCODED});
    writer->offset += chunk->size;
}

void store_writer_abandon(struct store_writer *writer)
{
    struct store *store = writer->store;
    if (writer->has_draft) {
        store_begin(store);
        sql_run(store->index, "DELETE FROM contents WHERE name = ?", SQL_TEXT(writer->entry.name));
        store_commit(store);
    }
    digest_end(writer->digest, NULL);
    entry_clear(&writer->entry);
    buf_free(&writer->segment);
    buf_free(&writer->records);
    free(writer->pieces);
    free(writer->followed);
    free(writer);
}

enum store_result writer_finish_as(struct store_writer *writer, const char *name,
                                   char sha256[SHA256_TEXT_SIZE])
{
    struct store *store = writer->store;
    bool hashed = writer->digest != NULL;
    sha256[0] = '\0';
    digest_end(writer->digest, sha256);
    writer->digest = NULL;
    enum store_result result = writer->result;
    if (result == STORE_OK) {
        cut_segment(writer, true);
        store_begin(store);
        enter_pieces(writer);
        struct entry named = writer->entry;
        snprintf(named.name, sizeof named.name, "%s", hashed ? sha256 : name);
        entry_put(store, &named);
        if (name != NULL && named.size >= PROMISE_SMALLEST)
            promise_end(store, name);
        if (hashed && name != NULL)
            entry_put_alias(store, name, sha256);
        result = store_commit(store);
        writer->has_draft &= result != STORE_OK;
    }
    store_writer_abandon(writer);
    return result;
}

enum store_result store_writer_finish(struct store_writer *writer, char sha256[SHA256_TEXT_SIZE],
                                      int64_t *size)
{
    *size = writer->offset + (int64_t)writer->segment.size;
    return writer_finish_as(writer, NULL, sha256);
}
