#include "store/chunk.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/log.h"

enum {
    CUT_BITS = 14, /* so a chunk has 64 KB on average */
    SMALLEST_COMPRESSED = 128,
    LEAST_SAVED_SHARE = 5, /* less than a fifth is not worth slower reading */
    MOST_REFUSALS = 5,
};

static uint64_t gear[UINT8_MAX + 1];

static void fill_gear(void)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        gear[byte] = XXH3_64bits(&(unsigned char){byte}, 1);
}

/* The rolling hash of FastCDC, whose top bits depend on the last 64 bytes alone. */
size_t chunk_cut(const void *bytes, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_gear);
    size_t end = size < CHUNK_LARGEST ? size : CHUNK_LARGEST;
    uint64_t rolling = 0;
    for (size_t at = CHUNK_SMALLEST_CUT; at < end; at++) {
        rolling = (rolling << 1) + gear[((const unsigned char *)bytes)[at]];
        if (rolling >> (64 - CUT_BITS) == 0)
            return at + 1;
    }
    return end;
}

void chunk_coder_free(struct chunk_coder *coder)
{
    ZSTD_freeCCtx(coder->compressor);
    ZSTD_freeDCtx(coder->decompressor);
}

struct chunk chunk_of(const struct chunk_coder *coder, const void *bytes, size_t size)
{
    struct chunk chunk = {.size = (uint32_t)size};
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(bytes, size, coder->seed));
    memcpy(chunk.hash, &hash, sizeof chunk.hash);
    return chunk;
}

bool chunk_is_same(const struct chunk *one, const struct chunk *other)
{
    return one->size == other->size && memcmp(one->hash, other->hash, sizeof one->hash) == 0;
}

/* Returns the frame's size, or 0. After each chunk that does not shrink, more are not even tried.
 */
static size_t shrink(struct chunk_coder *coder, const void *bytes, size_t size, void *frame)
{
    if (size < SMALLEST_COMPRESSED)
        return 0;
    if (coder->to_skip > 0) {
        coder->to_skip--;
        return 0;
    }
    if (coder->compressor == NULL && (coder->compressor = ZSTD_createCCtx()) == NULL)
        fatal("out of memory");
    size_t stored = ZSTD_compressCCtx(coder->compressor, frame, size - size / LEAST_SAVED_SHARE,
                                      bytes, size, 1);
    if (!ZSTD_isError(stored)) {
        coder->refusals = 0;
        return stored;
    }
    coder->to_skip = (1U << coder->refusals) - 1;
    coder->refusals += coder->refusals < MOST_REFUSALS;
    return 0;
}

void chunk_encode(struct chunk_coder *coder, struct chunk *chunk, const void *bytes, bool compress,
                  struct buf *records)
{
    char *record = buf_reserve(records, CHUNK_HEADER_SIZE + chunk->size);
    size_t stored = compress ? shrink(coder, bytes, chunk->size, record + CHUNK_HEADER_SIZE) : 0;
    if (stored == 0) {
        stored = chunk->size;
        memcpy(record + CHUNK_HEADER_SIZE, bytes, stored);
    }
    uint32_t sizes[] = {htole32(chunk->size), htole32((uint32_t)stored)};
    memcpy(record, chunk->hash, CHUNK_HASH_SIZE);
    memcpy(record + CHUNK_HASH_SIZE, sizes, sizeof sizes);
    chunk->length = (uint32_t)(CHUNK_HEADER_SIZE + stored);
    buf_resize(records, records->size + chunk->length);
}

const void *chunk_decode(struct chunk_coder *coder, const void *record, size_t length,
                         struct chunk *chunk, struct buf *room)
{
    uint32_t sizes[2];
    if (length < CHUNK_HEADER_SIZE)
        return NULL;
    memcpy(sizes, (const char *)record + CHUNK_HASH_SIZE, sizeof sizes);
    size_t size = le32toh(sizes[0]);
    size_t stored = le32toh(sizes[1]);
    if (size == 0 || size > CHUNK_LARGEST || stored > size || stored != length - CHUNK_HEADER_SIZE)
        return NULL;
    const void *bytes = (const char *)record + CHUNK_HEADER_SIZE;
    if (stored < size) {
        if (coder->decompressor == NULL && (coder->decompressor = ZSTD_createDCtx()) == NULL)
            fatal("out of memory");
        void *expanded = buf_reserve(room, size);
        if (ZSTD_decompressDCtx(coder->decompressor, expanded, size, bytes, stored) != size)
            return NULL;
        bytes = expanded;
    }
    *chunk = chunk_of(coder, bytes, size);
    return memcmp(chunk->hash, record, CHUNK_HASH_SIZE) == 0 ? bytes : NULL;
}
