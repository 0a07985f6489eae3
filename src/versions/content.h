/* The bytes of recorded versions, for commands: whether they are kept, and getting them back. */
#ifndef CELLGATE_VERSIONS_CONTENT_H
#define CELLGATE_VERSIONS_CONTENT_H

#include "ledger/read/files.h"
#include "store/stream.h"

/*
 * Enters what killed kernels left in their journals, and works off the backlog. A ledger that
 * cannot be written just now is left as it is, and can still be read.
 */
void content_catch_up(struct ledger *ledger, const struct settings *settings);

enum likeness {
    CONTENT_SAME,
    CONTENT_CHANGED,
    CONTENT_MISSING,
    CONTENT_UNKNOWN /* the size is the same and the times are not, and there is no hash to ask */
};

/*
 * Whether the file at a ledger's path has the version's content. An equal fingerprint answers
 * without reading; otherwise a workspace file of the same size is hashed. Follows no link.
 */
enum likeness content_compare(const struct workspace *workspace, const char *path,
                              const struct version *version);

/* NULL when the store has the bytes, else a static phrase such as "evicted from the store". */
const char *content_absence(const struct workspace *workspace, const struct version *version);
/* The same through a handle of one's own. */
const char *content_absence_in(struct store *store, const struct version *version);

/* Appends the stored bytes, if there are at most `limit`. Returns NULL, or a static phrase. */
const char *content_read(const struct workspace *workspace, const struct version *version,
                         size_t limit, struct buf *bytes);

/*
 * Puts the version at `path` below the folder `top`, with its mode, making folders on the way and
 * following no link; it appears whole or not at all. When the store lacks the bytes and the
 * workspace's own `path` still has them, they come from there, except for a credential. Returns
 * NULL, or a phrase that says why not.
 */
char *content_copy_out(const struct workspace *workspace, const char *path,
                       const struct version *version, const char *top);

/* Its first half: makes a file or a link named `draft` in a folder. Returns NULL, or a phrase. */
enum { CONTENT_DRAFT_SIZE = 32 };
void content_draft_name(char name[CONTENT_DRAFT_SIZE]);
const char *content_draft(const struct workspace *workspace, const char *path,
                          const struct version *version, int folder, const char *draft);

/* Reads everything that the ledger says is stored, and adds a sentence for each that is wrong. */
void content_verify(struct ledger *ledger, struct strv *problems);

#endif
