/* Storing a state of a file, from the file itself or by way of promises. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/index.h"
#include "store/promise.h"

/* How long after its owner last heard of a write, and then died, that write may have landed. */
#define LANDING_SECONDS 0.25

enum { READ_SIZE = 512 << 10, MOST_TRIES = 4 };

/* A new mode or another name moves ctime and no byte. Anything else that moves it is suspect. */
static bool is_still(const struct stat *status, const struct fingerprint *state, uint32_t mode)
{
    struct fingerprint now = version_of_status(status).fingerprint;
    if (status->st_mode != mode || status->st_nlink != 1)
        now.ctime_ns = state->ctime_ns;
    return fingerprint_equal(&now, state);
}

/* Whether the file, with the chain's patches, has the chain's states. */
static bool ends_in(struct store *store, const struct chain *chain, int fd, uint32_t mode)
{
    struct stat status;
    if (chain->end == CHAIN_STORED || fstat(fd, &status) != 0)
        return false;
    if (chain->end == CHAIN_IN_FILE)
        return is_still(&status, &chain->state, mode);
    struct fingerprint now = version_of_status(&status).fingerprint;
    return now.inode == chain->state.inode && now.size >= chain->state.size &&
           (index_owner_lives(store, chain->owner) ||
            (double)now.ctime_ns / 1e9 <= chain->time + LANDING_SECONDS);
}

struct source_file {
    int fd;
    uint32_t mode;
    const char *name;
    struct fingerprint state;
    struct chain chain;
};

/* A promise may be made or closed at any moment, so a mismatch counts once the chain is at rest. */
static bool is_faithful(struct store *store, struct source_file *source)
{
    struct chain *chain = &source->chain;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (ends_in(store, chain, source->fd, source->mode))
            return true;
        size_t count = chain->count;
        enum chain_end end = chain->end;
        chain_follow(store, source->name, &source->state, chain);
        if (count == chain->count && end == chain->end)
            break;
    }
    return false;
}

/* A patch is entered before its write goes ahead, so it is enough to ask after reading. */
static bool read_step(struct store *store, struct source_file *source, int64_t offset, char *bytes,
                      size_t size)
{
    struct chain *chain = &source->chain;
    if (pread(source->fd, bytes, size, offset) != (ssize_t)size)
        return false;
    if (source->state.size < PROMISE_SMALLEST)
        return true;
    store_begin_reading(store);
    chain_follow(store, source->name, &source->state, chain);
    for (size_t i = chain->count; i-- > 0;)
        promise_apply(store, chain->links[i].name, offset, bytes, size);
    bool is_whole = index_is_good(store) && chain->end != CHAIN_STORED;
    store_end_reading(store);
    return is_whole;
}

static enum store_result copy(struct store *store, struct source_file *source,
                              const struct save_options *saving, char sha256[SHA256_TEXT_SIZE])
{
    int64_t total = source->state.size;
    struct store_writer *writer = store_writer_new(store);
    writer_spare(writer, saving->hurried, !saving->hashed);
    if (saving->follows != NULL)
        writer_follow(writer, saving->follows);
    enum store_result result = STORE_OK;
    for (int64_t at = 0; at < total && result == STORE_OK; at += READ_SIZE) {
        size_t size = total - at < READ_SIZE ? (size_t)(total - at) : READ_SIZE;
        if (!index_report(store, at, total))
            result = STORE_STOPPED;
        else if (!read_step(store, source, at, writer_room(writer, size), size))
            result = STORE_CHANGED;
        else if (!writer_take_room(writer, size))
            return writer_finish_as(writer, NULL, sha256);
    }
    if (result == STORE_OK && is_faithful(store, source))
        return writer_finish_as(writer, source->name[0] ? source->name : NULL, sha256);
    store_writer_abandon(writer);
    return result == STORE_OK ? STORE_CHANGED : result;
}

/* Stores a promised state, given its next: the chunks that no patch touches are that one's. */
static enum store_result derive(struct store *store, const struct chain_link *link,
                                const char *next)
{
    struct entry entry;
    struct chunk *chunks = NULL;
    size_t count = 0;
    char sha256[SHA256_TEXT_SIZE];
    enum store_result result = whole_into_chunks(store, next, sha256);
    if (result == STORE_OK)
        result = entry_find(store, next, &entry);
    if (result != STORE_OK)
        return result;
    if (entry.size < link->size || !entry_chunks(store, &entry, &chunks, &count))
        result = STORE_CHANGED;
    struct store_writer *writer = store_writer_new(store);
    writer_spare(writer, false, true);
    struct buf record = {0};
    struct buf expanded = {0};
    int64_t at = 0;
    for (size_t i = 0; result == STORE_OK && at < link->size; at += chunks[i++].size) {
        size_t size = link->size - at < chunks[i].size ? (size_t)(link->size - at) : chunks[i].size;
        if (size == chunks[i].size && !promise_apply(store, link->name, at, NULL, size)) {
            result = index_is_good(store) ? STORE_OK : STORE_FAILED;
            writer_reuse(writer, &chunks[i]);
            continue;
        }
        const void *bytes = pack_read(store, &chunks[i], &record, &expanded);
        if (bytes != NULL)
            promise_apply(store, link->name, at, memcpy(writer_room(writer, size), bytes, size),
                          size);
        if (bytes == NULL || !index_is_good(store))
            result = STORE_CHANGED;
        else
            writer_take_room(writer, size);
    }
    /* If someone else has stored it meanwhile, its patches went with the promise. */
    store_begin(store);
    if (result == STORE_OK && promise_exists(store, link->name))
        writer_finish_as(writer, link->name, sha256);
    else
        store_writer_abandon(writer);
    enum store_result committed = store_commit(store);
    buf_free(&record);
    buf_free(&expanded);
    free(chunks);
    entry_clear(&entry);
    return result == STORE_OK ? committed : result;
}

static enum store_result save_end(struct store *store, const struct chain *chain, int fd,
                                  uint32_t mode, const struct save_options *saving,
                                  char sha256[SHA256_TEXT_SIZE])
{
    struct source_file source = {.fd = fd,
                                 .mode = mode,
                                 .name = chain->links[chain->count - 1].name,
                                 .state = chain->state,
                                 .chain = *chain};
    source.chain.links = NULL;
    source.chain.count = 0;
    enum store_result result = STORE_CHANGED;
    bool may_clone = chain->count == 1 && chain->end == CHAIN_IN_FILE && !saving->hashed &&
                     chain->state.size >= PROMISE_SMALLEST && (saving->hurried || !saving->follows);
    if (may_clone && whole_clone(store, fd, source.name, &source.state))
        return STORE_OK;
    if (chain->state.size < PROMISE_SMALLEST || is_faithful(store, &source))
        result = copy(store, &source, saving, sha256);
    free(source.chain.links);
    return result;
}

/* Other handles may be at the same work, so a step that finds things changed is tried again. */
enum store_result store_save(struct store *store, int fd, const struct version *state,
                             const struct save_options *saving, char sha256[SHA256_TEXT_SIZE])
{
    struct chain chain = {0};
    enum store_result result = STORE_CHANGED;
    const char *name = saving->name ? saving->name : "";
    for (int tries = 0; tries < MOST_TRIES && result == STORE_CHANGED; tries++) {
        char hash[SHA256_TEXT_SIZE] = "";
        chain_follow(store, name, &state->fingerprint, &chain);
        if (chain.end == CHAIN_STORED)
            result = chain.count == 1 ? store_look_up(store, name, hash) : STORE_OK;
        else
            result = save_end(store, &chain, fd, state->mode, saving, hash);
        for (size_t i = chain.count - 1; i-- > 0 && result == STORE_OK;)
            result = index_report(store, 0, 0)
                         ? derive(store, &chain.links[i], chain.links[i + 1].name)
                         : STORE_STOPPED;
        if (result == STORE_MISSING || result == STORE_EVICTED)
            result = STORE_CHANGED;
        if (result == STORE_OK && chain.count == 1)
            memcpy(sha256, hash, sizeof hash);
    }
    free(chain.links);
    return result;
}

bool store_save_small(struct store *store, int fd, const struct version *state, const char *name)
{
    struct entry entry = {.size = state->fingerprint.size};
    struct buf room = {0};
    struct buf record = {0};
    struct stat status;
    size_t size = (size_t)entry.size;
    bool is_read = size <= CHUNK_LARGEST &&
                   pread(fd, buf_reserve(&room, size), size, 0) == entry.size &&
                   fstat(fd, &status) == 0 && is_still(&status, &state->fingerprint, state->mode);
    if (is_read && size > 0) {
        struct chunk chunk = chunk_of(&store->coder, room.data, size);
        if (!pack_find(store, &chunk)) {
            chunk_encode(&store->coder, &chunk, room.data, false, &record);
            pack_add(store, &chunk, record.data);
        }
        runs_add(&entry.runs, chunk.id);
    }
    snprintf(entry.name, sizeof entry.name, "%s", name);
    if (is_read)
        entry_put(store, &entry);
    entry_clear(&entry);
    buf_free(&room);
    buf_free(&record);
    return is_read;
}

enum store_result store_save_bytes(struct store *store, const struct buf *bytes,
                                   char sha256[SHA256_TEXT_SIZE])
{
    struct store_writer *writer = store_writer_new(store);
    store_writer_add(writer, bytes->data, bytes->size);
    return writer_finish_as(writer, NULL, sha256);
}

static bool has_chunks(struct store *store, int fd, const struct entry *entry)
{
    struct chunk *chunks = NULL;
    size_t count = 0;
    struct buf room = {0};
    bool same = entry_chunks(store, entry, &chunks, &count);
    int64_t at = 0;
    for (size_t i = 0; same && i < count; at += chunks[i++].size) {
        size_t size = chunks[i].size;
        same =
            size <= CHUNK_LARGEST && pread(fd, buf_reserve(&room, size), size, at) == (ssize_t)size;
        struct chunk found = chunk_of(&store->coder, room.data, same ? size : 0);
        same = chunk_is_same(&found, &chunks[i]);
    }
    buf_free(&room);
    free(chunks);
    return same;
}

bool store_surely_differ(struct store *store, const char *one, const char *other)
{
    struct chunk *chunks[2] = {NULL, NULL};
    size_t counts[2] = {0, 0};
    bool is_listed = true;
    for (int side = 0; side < 2 && is_listed; side++) {
        struct entry entry;
        is_listed = entry_find(store, side ? other : one, &entry) == STORE_OK &&
                    entry.file == NULL && entry_chunks(store, &entry, &chunks[side], &counts[side]);
        entry_clear(&entry);
    }
    bool differ = false;
    for (size_t i = 0; is_listed && !differ && i < counts[0] && i < counts[1] &&
                       chunks[0][i].size == chunks[1][i].size;
         i++)
        differ = !chunk_is_same(&chunks[0][i], &chunks[1][i]);
    free(chunks[0]);
    free(chunks[1]);
    return differ;
}

static bool has_bytes(struct store *store, int fd, const char *name)
{
    struct store_reader *reader = store_reader_new(store, name);
    struct buf room = {0};
    const void *bytes = NULL;
    ssize_t size = 0;
    for (int64_t at = 0; (size = store_reader_next(reader, &bytes)) > 0; at += size)
        if (pread(fd, buf_reserve(&room, (size_t)size), (size_t)size, at) != size ||
            memcmp(room.data, bytes, (size_t)size) != 0)
            break;
    buf_free(&room);
    return store_reader_close(reader) == STORE_OK && size == 0;
}

bool store_matches(struct store *store, int fd, const char *name)
{
    struct entry entry;
    store_begin_reading(store);
    bool is_stored = entry_find(store, name, &entry) == STORE_OK;
    bool same = !is_stored && promise_exists(store, name) && promise_is_unchanged(store, name, fd);
    store_end_reading(store);
    if (is_stored)
        same = entry.file ? entry.size > 0 && has_bytes(store, fd, name)
                          : has_chunks(store, fd, &entry);
    entry_clear(&entry);
    return same;
}

enum store_result store_hash(struct store *store, const char *name, char sha256[SHA256_TEXT_SIZE])
{
    struct entry entry;
    enum store_result result = entry_find(store, name, &entry);
    if (digest_is_valid(entry.name))
        memcpy(sha256, entry.name, SHA256_TEXT_SIZE);
    else if (result == STORE_OK && entry.file != NULL)
        result = whole_hash(store, &entry, sha256);
    else if (result == STORE_OK && (result = hasher_run(store, &entry, sha256)) == STORE_OK)
        result = entry_give_hash(store, name, sha256);
    entry_clear(&entry);
    /* An eviction between two of the queries looks like damage. */
    if (result == STORE_DAMAGED && store_look_up(store, name, sha256) == STORE_EVICTED)
        return STORE_EVICTED;
    return result;
}
