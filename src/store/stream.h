/*
 * The streaming way into the store and out of it. A content is a run of bytes, named by its
 * SHA-256. It is cut into chunks at places that its bytes choose, so contents share what they have
 * in common. It stays for as long as a source wants it and there is room: see evict.h.
 *
 * Every call here may wait for the disk, so none is for the event loop.
 */
#ifndef CELLGATE_STORE_STREAM_H
#define CELLGATE_STORE_STREAM_H

#include <sys/types.h>

#include "ledger/workspace.h"
#include "record/capture.h"

/*
 * A handle, which with its writers and readers is for one thread at a time. Any number of handles,
 * in any processes, share a store. It touches the disk only when first used.
 */
struct store;

/* The workspace must outlive it. `settings` may be NULL for one that only reads. */
NEVER_NULL struct store *store_new(const struct workspace *workspace,
                                   const struct settings *settings);
/* Accepts NULL. */
void store_destroy(struct store *store);

enum store_result {
    STORE_OK,
    STORE_NO_ROOM, /* on the disk, or within the store's limit */
    STORE_EVICTED,
    STORE_MISSING, /* the store never had it */
    STORE_DAMAGED,
    STORE_CHANGED, /* a file did, while it was read */
    STORE_STOPPED, /* the caller gave up */
    STORE_FAILED,  /* as when another process does not let go of the store */
};
/* A static phrase, such as "evicted from the store". */
const char *store_phrase(enum store_result result);

/* STORE_OK when the content is there, and not known to be damaged. Reads none of its bytes. */
enum store_result store_presence_of(struct store *store, const char *name);

/* Several may be open on a handle. None holds a lock between calls. */
struct store_writer;

NEVER_NULL struct store_writer *store_writer_new(struct store *store);
/* False once it has failed; store_writer_finish says why. */
bool store_writer_add(struct store_writer *writer, const void *bytes, size_t size);
/* Each of these two frees the writer. A content that is already there is not stored twice. */
enum store_result store_writer_finish(struct store_writer *writer, char sha256[SHA256_TEXT_SIZE],
                                      int64_t *size);
void store_writer_abandon(struct store_writer *writer);

struct store_reader;

/* If the content is not there, the first read fails. */
NEVER_NULL struct store_reader *store_reader_new(struct store *store, const char *name);
int64_t store_reader_size(const struct store_reader *reader);
/* Fills `size` bytes, or fewer at the end. Returns -1 rather than any byte of a damaged chunk. */
ssize_t store_reader_read(struct store_reader *reader, void *bytes, size_t size);
/* The same with no copy: the next piece, which lasts until the next call. 0 is the end. */
ssize_t store_reader_next(struct store_reader *reader, const void **bytes);
/* Frees the reader, and returns why a read failed, or STORE_OK. */
enum store_result store_reader_close(struct store_reader *reader);

#endif
