/* Reading a content. No lock is held, so a chunk may move or go meanwhile. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "store/index.h"

struct store_reader {
    struct store *store;
    enum store_result result;
    struct entry entry;
    int64_t offset;
    const char *rest; /* of the latest piece, for store_reader_read */
    size_t rest_size;
    struct buf record;
    struct buf expanded;

    struct chunk *chunks;
    size_t count;
    size_t next;

    /* A whole file has no hash but the one that names it. */
    int fd;
    struct digest *digest;
};

/* A file that was too large to hash is named by its look, and only its size and time vouch for it.
 */
static bool looks_as_named(const struct store_reader *reader)
{
    struct stat status;
    char look[VERSION_LOOK_SIZE];
    const char *named = strchr(reader->entry.name, '-');
    if (fstat(reader->fd, &status) != 0)
        return false;
    struct version now = version_of_status(&status);
    return named == NULL || strcmp(named, strchr(version_look(&now, look), '-')) == 0;
}

static void find(struct store_reader *reader, const char *name)
{
    struct store *store = reader->store;
    reader->result = entry_find(store, name, &reader->entry);
    if (reader->result != STORE_OK)
        return;
    if (reader->entry.file == NULL) {
        if (!entry_chunks(store, &reader->entry, &reader->chunks, &reader->count))
            reader->result = STORE_DAMAGED;
        return;
    }
    reader->fd = index_open_file(store, reader->entry.file, O_RDONLY);
    if (reader->fd < 0)
        reader->result = STORE_MISSING;
    else if (digest_is_valid(reader->entry.name))
        reader->digest = digest_new();
    else if (!looks_as_named(reader))
        reader->result = STORE_DAMAGED;
}

struct store_reader *store_reader_new(struct store *store, const char *name)
{
    struct store_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct store_reader){.store = store, .fd = -1};
    store_refresh(store);
    find(reader, name);
    /* Between two queries it may have been evicted, or turned from a file into chunks. */
    if (reader->result == STORE_DAMAGED || reader->result == STORE_MISSING) {
        entry_clear(&reader->entry);
        reader->count = 0;
        find(reader, name);
    }
    return reader;
}

struct store_reader *store_reader_of_size(struct store *store, const char *name, int64_t size)
{
    struct store_reader *reader = store_reader_new(store, name);
    if (reader->fd >= 0 && reader->entry.size == 0)
        reader->entry.size = size;
    return reader;
}

void reader_describe_place(const struct store_reader *reader, char *text, size_t size)
{
    char name[STORE_NAME_SIZE];
    const struct chunk *chunk = reader->next > 0 ? &reader->chunks[reader->next - 1] : NULL;
    if (chunk != NULL && reader->result != STORE_OK)
        snprintf(text, size, "the chunk at byte %lu of %s", (unsigned long)chunk->offset,
                 pack_name(chunk->pack, name));
    else
        snprintf(text, size, "%s", reader->entry.file ? reader->entry.file : "");
}

int64_t store_reader_size(const struct store_reader *reader)
{
    return reader->entry.size;
}

static const void *read_chunk(struct store_reader *reader, const struct chunk *chunk)
{
    return pack_read(reader->store, chunk, &reader->record, &reader->expanded);
}

static ssize_t next_chunk(struct store_reader *reader, const void **bytes)
{
    struct store *store = reader->store;
    struct chunk *chunk = &reader->chunks[reader->next++];
    while ((*bytes = read_chunk(reader, chunk)) == NULL) {
        reader->result = pack_follow(store, chunk);
        if (reader->result != STORE_OK)
            return -1;
    }
    return chunk->size;
}

static ssize_t next_of_file(struct store_reader *reader, const void **bytes)
{
    int64_t left = reader->entry.size - reader->offset;
    size_t size = left < CHUNK_LARGEST ? (size_t)left : CHUNK_LARGEST;
    void *room = buf_reserve(&reader->record, size);
    bool intact = pread(reader->fd, room, size, reader->offset) == (ssize_t)size;
    if (intact && reader->digest != NULL) {
        digest_add(reader->digest, room, size);
        if ((int64_t)size == left) {
            char sha256[SHA256_TEXT_SIZE];
            digest_end(reader->digest, sha256);
            reader->digest = NULL;
            intact = strcmp(sha256, reader->entry.name) == 0;
        }
    }
    *bytes = room;
    reader->result = intact ? STORE_OK : STORE_DAMAGED;
    return intact ? (ssize_t)size : -1;
}

ssize_t store_reader_next(struct store_reader *reader, const void **bytes)
{
    ssize_t size = (ssize_t)reader->rest_size;
    *bytes = reader->rest;
    reader->rest_size = 0;
    if (reader->result != STORE_OK)
        return -1;
    if (size > 0 || reader->offset >= reader->entry.size)
        return size;
    size = reader->fd >= 0 ? next_of_file(reader, bytes) : next_chunk(reader, bytes);
    reader->offset += size;
    return size;
}

ssize_t store_reader_read(struct store_reader *reader, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const void *piece = NULL;
        ssize_t got = store_reader_next(reader, &piece);
        if (got <= 0)
            return got < 0 ? -1 : (ssize_t)done;
        size_t step = (size_t)got < size - done ? (size_t)got : size - done;
        memcpy((char *)bytes + done, piece, step);
        done += step;
        reader->rest = (const char *)piece + step;
        reader->rest_size = (size_t)got - step;
    }
    return reader->result == STORE_OK ? (ssize_t)done : -1;
}

enum store_result store_reader_close(struct store_reader *reader)
{
    enum store_result result = reader->result;
    digest_end(reader->digest, NULL);
    fs_close(&reader->fd);
    fs_close(&reader->store->reading.fd);
    entry_clear(&reader->entry);
    buf_free(&reader->record);
    buf_free(&reader->expanded);
    free(reader->chunks);
    free(reader);
    return result;
}
