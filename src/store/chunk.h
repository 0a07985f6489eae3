/*
 * A chunk is a piece of a content, of at most CHUNK_LARGEST bytes, known by a cheap hash. In a
 * pack it is a record: the hash, its size and its stored size as 32 bits little-endian, and then
 * the bytes, which are a zstd frame if they are fewer than its size.
 */
#ifndef CELLGATE_STORE_CHUNK_H
#define CELLGATE_STORE_CHUNK_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

enum {
    CHUNK_SMALLEST_CUT = 48 << 10,
    CHUNK_LARGEST = 256 << 10,
    CHUNK_HASH_SIZE = 16,
    CHUNK_HEADER_SIZE = CHUNK_HASH_SIZE + 8
};

struct chunk {
    int64_t id; /* its row in the index; 0 until it has one */
    int64_t pack;
    uint32_t offset;
    uint32_t length; /* of the whole record */
    uint32_t size;
    unsigned char hash[CHUNK_HASH_SIZE];
};

/* Starts with only `seed` set, and is for one thread at a time. */
struct chunk_coder {
    uint64_t seed; /* each store has its own, so that nobody can prepare two chunks with one hash */
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    unsigned refusals; /* chunks in a row that did not shrink */
    unsigned to_skip;
};
void chunk_coder_free(struct chunk_coder *coder);

/* The size of the first chunk. `size` is all that is left, or at least CHUNK_LARGEST. */
size_t chunk_cut(const void *bytes, size_t size);
/* A chunk with its size and hash. */
struct chunk chunk_of(const struct chunk_coder *coder, const void *bytes, size_t size);
bool chunk_is_same(const struct chunk *one, const struct chunk *other);

/* Appends the record, and sets the chunk's length. */
void chunk_encode(struct chunk_coder *coder, struct chunk *chunk, const void *bytes, bool compress,
                  struct buf *records);
/*
 * Checks a record of `length` bytes against its own hash, and sets the chunk's size and hash.
 * Returns the bytes, which are in the record or in `room`, or NULL.
 */
const void *chunk_decode(struct chunk_coder *coder, const void *record, size_t length,
                         struct chunk *chunk, struct buf *room);

#endif
