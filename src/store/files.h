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

/* As store_presence_of. Also sets the hash if it is known, which it stays after eviction. */
enum store_result store_look_up(struct store *store, const char *name,
                                char sha256[SHA256_TEXT_SIZE]);
/* For a content that cellgate 0.1.0 may have stored, which did not always note the size. */
NEVER_NULL struct store_reader *store_reader_of_size(struct store *store, const char *name,
                                                     int64_t size);

#endif
