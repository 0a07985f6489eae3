/*
 * The store as the keeper of files sees it. Here a content may have a name before it has a hash,
 * since hashing can follow later. The name is any text that is no SHA-256; once the hash is known
 * it stays as an alias.
 */
#ifndef CELLGATE_STORE_FILES_H
#define CELLGATE_STORE_FILES_H

#include "store/safe_path.h"
#include "store/stream.h"

#define STORE_FOLDER "store"
/* The layer above keeps files of its own here. */
#define STORE_JOURNALS STORE_FOLDER "/journals"

enum { STORE_NAME_SIZE = 112 };

const struct workspace *store_workspace(const struct store *store);
/* Notices a store that was deleted or replaced. The number differs once that has happened. */
unsigned store_refresh(struct store *store);
/* Lets go of what only work needs. `syncs` also brings the index to the disk. */
void store_rest(struct store *store, bool syncs);
/* As store_allowance, if so many bytes that now fill the disk were to pass to the store. */
uint64_t store_allowance_with(struct store *store, int64_t released);

/* Called between the steps of long work, in bytes. False stops it, with STORE_STOPPED. */
typedef bool store_progress_fn(void *context, int64_t done, int64_t total);
void store_watch(struct store *store, store_progress_fn *progress, void *context);

/*
 * What lies between these is one transaction, which is quicker for many small contents and holds
 * up every other writer. They nest, and nothing is stored unless the outermost returns STORE_OK.
 */
void store_begin(struct store *store);
enum store_result store_commit(struct store *store);

/* The same for questions: they see one state of the store, and hold up nobody. */
void store_begin_reading(struct store *store);
void store_end_reading(struct store *store);

/* As store_presence_of. Also sets the hash if it is known, which it stays after eviction. */
enum store_result store_look_up(struct store *store, const char *name,
                                char sha256[SHA256_TEXT_SIZE]);
/* For a content that cellgate 0.1.0 may have stored, which did not always note the size. */
NEVER_NULL struct store_reader *store_reader_of_size(struct store *store, const char *name,
                                                     int64_t size);

struct save_options {
    const char *name; /* may be NULL when it is hashed */
    const char
        *follows; /* NULL, or an earlier state, whose chunks it may have in the same places */
    bool hashed;
    bool hurried; /* someone waits, so nothing is compressed */
};
/*
 * Stores the state of the open file that has this mode and fingerprint, unless the name is stored
 * already. A promised state may need no file. Sets the hash if it comes to be known.
 */
enum store_result store_save(struct store *store, int fd, const struct version *state,
                             const struct save_options *saving, char sha256[SHA256_TEXT_SIZE]);
/* For a transaction, and a file of one chunk: nothing is compressed or hashed. */
bool store_save_small(struct store *store, int fd, const struct version *state, const char *name);
enum store_result store_save_bytes(struct store *store, const struct buf *bytes,
                                   char sha256[SHA256_TEXT_SIZE]);
/* Hashes a stored content. STORE_CHANGED means not yet: it is held, and has another name too. */
enum store_result store_hash(struct store *store, const char *name, char sha256[SHA256_TEXT_SIZE]);
/* Notes the hash of a state that there was no room for. */
void store_note_hash(struct store *store, const char *name, const char *sha256);
/* Whether a file of the same size has the bytes of a stored state, or of its open promise. */
bool store_matches(struct store *store, int fd, const char *name);
/* Whether the chunks of two stored contents show, with no byte read, that they differ. */
bool store_surely_differ(struct store *store, const char *one, const char *other);
/* Whether so many more bytes leave the disk its reserve. */
bool store_has_room(const struct store *store, int64_t size);
/* Whether eviction has so little to look at that it is quick. */
bool store_is_small(struct store *store);

/* Keeps a file that is about to lose its name, by giving it another. */
bool store_hold(struct store *store, const struct safe_path *place, const char *name);
/*
 * Ends that, and returns how the version is kept. The removal may have failed, or the file may have
 * other names, through which it could change: it is then copied, or else let go as TOO_LARGE.
 */
enum keeping store_settle(struct store *store, const char *name, const struct version *version,
                          bool may_copy);

/* Returns the image's name in the ledger's folder, or NULL. */
char *store_figure(struct store *store, const struct buf *bytes, const char *extension);

#endif
