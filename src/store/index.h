/*
 * The inside of the store, in the ledger's folder:
 *
 *     store/index.db   which contents there are, their chunks, and where each chunk lies
 *     store/packs/N    chunks, one record after another
 *     store/whole/     contents kept as files: links to deleted ones, and clones
 *     store/lock       byte 0 is the write lock, and a handle's own byte shows that it lives
 *     store/reserve    space that is given up when eviction itself finds the disk full
 *
 * Invariants, which hold wherever a process is killed or a write fails:
 * - Every change is a transaction under the write lock. Readers take no lock.
 * - Bytes are written before the row that names them is committed, and removed only after the
 *   last such row has gone. What a failure leaves over is named by no row, and eviction removes it.
 * - A chunk's id is never used again, and it keeps it when it moves to another pack.
 */
#ifndef CELLGATE_STORE_INDEX_H
#define CELLGATE_STORE_INDEX_H

#include "ledger/sql.h"
#include "store/chunk.h"
#include "store/digest.h"
#include "store/files.h"

#define STORE_PACKS STORE_FOLDER "/packs"
#define STORE_WHOLE STORE_FOLDER "/whole"
#define STORE_RESERVE STORE_FOLDER "/reserve"

struct open_pack {
    int64_t id;
    int fd;
};

struct store {
    const struct workspace *workspace;
    bool durable; /* each content reaches the disk before it is named */
    uint64_t limit;
    struct chunk_coder coder;
    store_progress_fn *progress;
    void *progress_context;

    struct ledger *index; /* NULL while it is not open */
    int lock;
    bool cannot_clone;
    int64_t owner;    /* its byte of the lock file */
    unsigned opening; /* counts the times that the index proved to be another file */

    /* The transaction. */
    unsigned depth;
    unsigned reading_depth;
    bool is_reading;
    enum store_result failure;
    bool syncing;
    int64_t next_chunk;
    struct open_pack writing;
    int64_t written;      /* how much of that pack is on the disk */
    struct buf unwritten; /* what follows */

    struct open_pack reading;
    struct hasher *hasher;
};

/* Opens the index if there is a store, and forgets an earlier failure. */
bool index_ready(struct store *store);
/* As store_begin, and what is committed is on the disk before the commit returns. */
void index_begin_synced(struct store *store);
/* Keeps other writers out, until index_unlock or the end of this handle's next transaction. */
void index_lock(struct store *store);
void index_unlock(struct store *store);
/* Fails the transaction, unless it has failed already. Returns whether it is still good. */
bool index_require(struct store *store, bool condition, enum store_result failure);
bool index_is_good(const struct store *store);
/* The result that errno stands for, after a write. */
enum store_result index_write_failure(void);
/* Whether the handle that has this number is still open, in any process. */
bool index_owner_lives(const struct store *store, int64_t owner);
/* Has all that this handle owns look as a dead one's. */
void index_disown(struct store *store);
/* Tells the handle's watcher, and returns whether to go on. */
bool index_report(struct store *store, int64_t done, int64_t total);
/* A file of the store, by its path from the ledger's folder; -1 sets errno. */
int index_open_file(const struct store *store, const char *name, int flags);
void index_remove_file(const struct store *store, const char *name);
int64_t index_figure_bytes(const struct store *store);

/* A row of `contents`, after an alias was followed. Freed with entry_clear. */
struct entry {
    char name[STORE_NAME_SIZE];
    int64_t size;
    char *file; /* it is the start of this file; NULL when it has chunks */
    struct buf runs;
};

/* The ids of a content's chunks, which are mostly consecutive. */
struct run {
    int64_t first;
    int64_t count;
};
void runs_add(struct buf *runs, int64_t id);
/* Reads the run at `*at` and moves past it. False at the end. */
bool runs_next(const char *runs, size_t size, size_t *at, struct run *run);

/* With STORE_EVICTED, only the name is set. */
enum store_result entry_find(struct store *store, const char *name, struct entry *entry);
/* The entry's chunks in order, as an array. False when some are missing. */
bool entry_chunks(struct store *store, const struct entry *entry, struct chunk **chunks,
                  size_t *count);
void entry_clear(struct entry *entry);

/* These are for a transaction. An alias is another name of the content that has a SHA-256. */
void entry_put(struct store *store, const struct entry *entry);
void entry_put_evicted(struct store *store, const char *name);
void entry_put_alias(struct store *store, const char *name, const char *sha256);

/* Renames a content to its hash, and leaves an alias. */
enum store_result entry_give_hash(struct store *store, const char *name, const char *sha256);

/* whole.c */

/* False where the filesystem shares no blocks, or the file is no longer in that state. */
bool whole_clone(struct store *store, int fd, const char *name, const struct fingerprint *state);
/* Does nothing to a content that has chunks. */
enum store_result whole_into_chunks(struct store *store, const char *name,
                                    char sha256[SHA256_TEXT_SIZE]);
enum store_result whole_hash(struct store *store, const struct entry *entry,
                             char sha256[SHA256_TEXT_SIZE]);

/* pack.c */

/* Gives the chunk its id and place if the store has it undamaged. */
bool pack_find(struct store *store, struct chunk *chunk);
/* These are for a transaction. The first enters a record, or mends the chunk that has its hash. */
void pack_add(struct store *store, struct chunk *chunk, const void *record);
/* Enters a record at a new place, for a chunk that has an id. */
void pack_move(struct store *store, struct chunk *chunk, const void *record);
/* Has what follows go to a new pack. */
void pack_start_new(struct store *store);
void pack_flush(struct store *store);
/* The chunk's record, or its checked bytes, in the room given. NULL when they are not there. */
const void *pack_read_record(struct store *store, const struct chunk *chunk, struct buf *record);
const void *pack_read(struct store *store, const struct chunk *chunk, struct buf *record,
                      struct buf *expanded);
/* After such a NULL: finds where the chunk has moved, or else notes that it is damaged. */
enum store_result pack_follow(struct store *store, struct chunk *chunk);
const char *pack_name(int64_t id, char name[STORE_NAME_SIZE]);

/* collect.c: frees what no content has. Packs are rewritten while the store is above `goal`. */
enum store_result collect(struct store *store, int64_t goal);

/* import.c: enters what cellgate 0.1.0 stored, where it lies. The second is for a transaction. */
bool import_is_due(struct store *store);
void import_old_store(struct store *store);

/* writer.c, for files. */

/* Chunks of that content are looked for first, at the same offsets. */
void writer_follow(struct store_writer *writer, const char *name);
/* Nothing is compressed or hashed, since someone waits or the hash can follow later. */
void writer_spare(struct store_writer *writer, bool compression, bool hash);
/* Room for `size` more bytes, which count once writer_take_room is called. */
void *writer_room(struct store_writer *writer, size_t size);
bool writer_take_room(struct store_writer *writer, size_t size);
/* Adds a chunk that the store has, without its bytes. */
void writer_reuse(struct store_writer *writer, const struct chunk *chunk);
/* As store_writer_finish, and `name` then leads to the content too. It may be NULL. */
enum store_result writer_finish_as(struct store_writer *writer, const char *name,
                                   char sha256[SHA256_TEXT_SIZE]);

/* reader.c: names the chunk or the file that was read last, or sets "". */
void reader_describe_place(const struct store_reader *reader, char *text, size_t size);

/* hasher.c */
enum store_result hasher_run(struct store *store, const struct entry *entry,
                             char sha256[SHA256_TEXT_SIZE]);
void hasher_destroy(struct hasher *hasher);

#endif
