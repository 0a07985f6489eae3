/*
 * Hashing a content that is stored. The next one is often a later state of the same file, so the
 * hash's state is noted along the way, and taken up at the last note before they differ.
 */
#include <stdlib.h>

#include "base/array.h"
#include "store/index.h"

enum { CHUNKS_BETWEEN_NOTES = 16 };

struct hasher {
    struct chunk *chunks; /* of the latest long content */
    size_t count;
    struct digest **notes; /* the Nth has seen the first N * CHUNKS_BETWEEN_NOTES chunks */
    size_t note_count;
};

static void keep_notes(struct hasher *hasher, size_t count)
{
    while (hasher->note_count > count)
        digest_end(hasher->notes[--hasher->note_count], NULL);
}

void hasher_destroy(struct hasher *hasher)
{
    if (hasher == NULL)
        return;
    keep_notes(hasher, 0);
    free((void *)hasher->notes);
    free(hasher->chunks);
    free(hasher);
}

/* Takes the chunks. Returns a digest that has seen `*done` of them. */
static struct digest *resume(struct hasher *hasher, struct chunk *chunks, size_t count,
                             size_t *done)
{
    size_t same = 0;
    while (same < count && same < hasher->count && chunks[same].id == hasher->chunks[same].id)
        same++;
    keep_notes(hasher, same / CHUNKS_BETWEEN_NOTES + 1);
    free(hasher->chunks);
    hasher->chunks = chunks;
    hasher->count = count;
    if (hasher->note_count == 0)
        ARRAY_ADD(hasher->notes, hasher->note_count, digest_new());
    *done = (hasher->note_count - 1) * CHUNKS_BETWEEN_NOTES;
    return digest_copy(hasher->notes[hasher->note_count - 1]);
}

enum store_result hasher_run(struct store *store, const struct entry *entry,
                             char sha256[SHA256_TEXT_SIZE])
{
    struct chunk *chunks = NULL;
    size_t count = 0;
    enum store_result result =
        entry_chunks(store, entry, &chunks, &count) ? STORE_OK : STORE_DAMAGED;
    struct hasher *brief = count < CHUNKS_BETWEEN_NOTES ? xcalloc(1, sizeof *brief) : NULL;
    if (store->hasher == NULL)
        store->hasher = xcalloc(1, sizeof *store->hasher);
    struct hasher *hasher = brief ? brief : store->hasher;
    size_t at = 0;
    struct digest *digest = resume(hasher, chunks, count, &at);
    struct buf record = {0};
    struct buf expanded = {0};
    while (at < count && result == STORE_OK) {
        const void *bytes = pack_read(store, &chunks[at], &record, &expanded);
        if (bytes == NULL) {
            result = pack_follow(store, &chunks[at]);
            continue;
        }
        digest_add(digest, bytes, chunks[at++].size);
        if (at % CHUNKS_BETWEEN_NOTES != 0)
            continue;
        ARRAY_ADD(hasher->notes, hasher->note_count, digest_copy(digest));
        if (!index_report(store, entry->size / (int64_t)count * (int64_t)at, entry->size))
            result = STORE_STOPPED;
    }
    digest_end(digest, result == STORE_OK ? sha256 : NULL);
    buf_free(&record);
    buf_free(&expanded);
    hasher_destroy(brief);
    return result;
}
