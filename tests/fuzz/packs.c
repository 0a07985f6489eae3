/* A pack's records: what is accepted has its hash, and what is encoded comes back. */
#include "fuzz.h"
#include "store/chunk.h"

static struct chunk_coder coder;

static bool decodes_to(const void *record, size_t length, const uint8_t *data, size_t size)
{
    struct chunk chunk;
    struct buf room = {0};
    const void *bytes = chunk_decode(&coder, record, length, &chunk, &room);
    if (bytes != NULL) {
        struct chunk found = chunk_of(&coder, bytes, chunk.size);
        assert(chunk.size <= CHUNK_LARGEST && memcmp(found.hash, record, sizeof found.hash) == 0);
    }
    bool same =
        bytes != NULL && data != NULL && chunk.size == size && memcmp(bytes, data, size) == 0;
    assert(bytes == NULL || data == NULL || same);
    buf_free(&room);
    return same;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    decodes_to(data, size, NULL, 0);
    size_t cut = chunk_cut(data, size);
    assert(cut <= size && cut <= CHUNK_LARGEST && (cut > 0 || size == 0));
    if (cut < 2)
        return 0;
    struct buf record = {0};
    struct chunk chunk = chunk_of(&coder, data, cut);
    coder.to_skip = 0;
    chunk_encode(&coder, &chunk, data, true, &record);
    assert(decodes_to(record.data, record.size, data, cut));
    /* Damage gives the same bytes or none. */
    ((uint8_t *)record.data)[(size_t)data[0] * record.size / (UINT8_MAX + 1)] ^= data[1];
    decodes_to(record.data, record.size, data, cut);
    buf_free(&record);
    return 0;
}
