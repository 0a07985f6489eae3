/*
 * The store: the bytes of versions, once for each content, in the ledger's folder.
 *
 *     store/ab/ab12...          a content, by its SHA-256
 *     store/ab/ab12....within   it is the start of the content named inside, as with a growing log
 *     store/ab/ab12....gone     it was dropped on purpose, so `check` does not miss it
 *     store/large/I-S-T         a deleted file too large to hash, by its inode, size and mtime
 *     store/held/I-S-T          a link to a file that is about to be deleted, until store_settle
 *     store/drafts/             copies being made
 *     store/usage               the total size, and a number that changes when contents are evicted
 *     figures/ab12....png       a displayed image
 *
 * A name appears only by rename, once its bytes are whole, so kernels share the store with no lock.
 * A content is read-only unless it is provisional: one state of a file that keeps being edited in
 * place, which a later state may supersede as long as nothing else has asked for the same bytes.
 */
#ifndef CELLGATE_STORE_STORE_H
#define CELLGATE_STORE_STORE_H

#include <stdatomic.h>

#include "ledger/workspace.h"
#include "store/safe_path.h"

#define STORE_FOLDER "store"
#define STORE_WITHIN ".within"
#define STORE_GONE ".gone"

enum { STORE_NAME_SIZE = 112 };

struct store {
    const struct workspace *workspace;
    bool durable;           /* each content reaches the disk before it is named */
    _Atomic int64_t growth; /* bytes not yet counted in store/usage */
};

struct store_usage {
    int64_t bytes; /* negative when unknown */
    int64_t era;
};

/* Where the version's bytes belong, from the ledger's folder. */
void store_name(const struct version *version, char name[STORE_NAME_SIZE]);
/* Where a `.within` note leads. False when `name` has none. */
bool store_follow(const struct workspace *workspace, const char *name, char next[STORE_NAME_SIZE]);

enum store_presence { STORE_PRESENT, STORE_DROPPED, STORE_ABSENT };
enum store_presence store_presence(const struct workspace *workspace,
                                   const struct version *version);
/* A file that starts with the version's bytes and may go on after them, or -1. */
int store_open(const struct workspace *workspace, const struct version *version);

/* Whether so many more bytes leave the disk its reserve. */
bool store_has_room(const struct store *store, int64_t size);
/* Each sets the version's hash and returns how it is kept. A copy is of the version's size. */
enum keeping store_copy(struct store *store, int fd, struct version *version, bool provisional);
enum keeping store_bytes(struct store *store, const struct buf *bytes, struct version *version);
/* Returns the image's name, or NULL. */
char *store_figure(struct store *store, const struct buf *bytes, const char *extension);

/* Keeps a file that is about to lose its name, by giving it another. */
bool store_hold(struct store *store, const struct safe_path *place, const struct version *version);
/* Ends that: TOO_LARGE means that the file lives on under another name and was let go. */
enum keeping store_settle(struct store *store, const struct version *version);

/* If `shorter` is the start of `longer`, keeps only the latter's bytes. */
bool store_fold(struct store *store, const struct version *shorter, const struct version *longer);
/* Drops a content if it is still provisional. */
void store_supersede(struct store *store, const struct version *version);
void store_make_permanent(struct store *store, const struct version *version);
/* Removes a file of the store by its name, and leaves a note if `noted`. */
void store_drop(struct store *store, const char *name, bool noted);

/* Adds the growth to store/usage, and returns what that then says. */
struct store_usage store_count(struct store *store);
/* Records a fresh total and starts a new era, which it returns. */
int64_t store_recount(struct store *store, int64_t bytes);

#endif
