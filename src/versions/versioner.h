/*
 * Turns a workspace file into a version, and decides when its bytes are stored.
 *
 * Only bytes that are about to be lost are stored while someone waits. Any other version is
 * pending: it has a ticket in place of a hash, under which backlog.h stores it later. A ticket
 * follows from the path and the fingerprint, so kernels agree on it, and it survives a rename.
 */
#ifndef CELLGATE_VERSIONS_VERSIONER_H
#define CELLGATE_VERSIONS_VERSIONER_H

#include "base/map.h"
#include "ledger/ledger.h"
#include "store/files.h"

/* A smaller file that is about to be removed is copied, and a larger one kept by a link. */
enum { VERSION_SMALLEST_HELD = 64 << 10 };

enum purpose {
    KEEP_PRESENT,      /* the file stays as it is */
    KEEP_BEFORE_WRITE, /* its bytes are about to be lost */
    KEEP_BEFORE_MOVE,
    KEEP_BEFORE_REMOVAL,
};

/* For one thread at a time. */
struct versioner {
    const struct workspace *workspace;
    const struct settings *settings;
    struct store *store;
    struct ledger *ledger; /* opened on first use, only to read */
    struct map known;      /* by path */
    unsigned opening;      /* of the store, when `known` was filled */
    bool stopped;          /* the store's watcher stopped a save; for the caller to clear */

    /* A round is the work of one cell, or the like. */
    bool in_round;
    bool in_batch;
    bool has_backlog;
    int64_t next_ticket;
    int64_t spent[2];   /* bytes stored: of files that stay, and of those that go */
    int64_t at_once[2]; /* what is left of the little that is stored at once: of inputs, outputs */
};

void versioner_init(struct versioner *versioner, const struct workspace *workspace,
                    const struct settings *settings);
void versioner_free(struct versioner *versioner);
/* NULL while the ledger cannot be read. */
struct ledger *versioner_ledger(struct versioner *versioner);
/* Many files in a row are quicker between these. */
void versioner_begin_batch(struct versioner *versioner);
void versioner_end_batch(struct versioner *versioner);
/* True when the round left work for the backlog, or made the store grow. */
bool versioner_end_round(struct versioner *versioner);

/* The name of a version's bytes in the store. Returns `name`. */
const char *version_name(const struct version *version, char name[STORE_NAME_SIZE]);
/* So lately that another change could leave the same fingerprint. */
bool version_changed_just_now(const struct version *version);
/* Stored or pending. */
bool version_is_kept(const struct version *version);

/*
 * Completes a version, given its mode and fingerprint, if it was met before; its bytes may have
 * been evicted since. Reads no file.
 */
bool versioner_recall(struct versioner *versioner, const char *path, struct version *version);

enum role { ROLE_INPUT, ROLE_OUTPUT, ROLE_MOVED };
/* The version of a state that was seen at the path. It is pending, unless it is small and early. */
struct version versioner_note(struct versioner *versioner, const char *path, struct version seen,
                              enum role role);
/*
 * What is at the path now, with its bytes safe if they may be stored. Sets `*held` when they are
 * kept only by a link, and versioner_settle must follow; a NULL `held` rules that out.
 */
struct version versioner_take(struct versioner *versioner, const char *path, enum purpose purpose,
                              bool *held);
/* The same for one of many small files that may be removed soon, inside a store's transaction. */
struct version versioner_take_ahead(struct versioner *versioner, const char *path,
                                    struct safe_path *place);
/* Returns how a held version is kept, once its name has gone or the attempt has failed. */
enum keeping versioner_settle(struct store *store, const struct version *version);
/* Whether the store has the version's bytes now. */
bool versioner_has_bytes(struct versioner *versioner, const struct version *version);
/* Whether the file, which has the version's size, is known to have its bytes too. */
bool versioner_matches(struct versioner *versioner, const char *path,
                       const struct version *version);

/* The file is about to be renamed, which makes no new content. Returns what is known, or NULL. */
const struct version *versioner_move(struct versioner *versioner, const char *from, const char *to);
/* Whether the ledger has learned, after the time `since`, who wrote this state of the path. */
bool versioner_knows_writer(struct versioner *versioner, const char *path,
                            const struct version *version, double since);
/* The file may have changed without a new fingerprint, so it is read when next met. */
void versioner_doubt(struct versioner *versioner, const char *path);
/* What was known of the path no longer holds. */
void versioner_forget(struct versioner *versioner, const char *path);

/* editing.c: a large file that is appended to or patched, whose old state a promise keeps. */

/* Whether any kernel has an open promise on the file. */
bool versioner_is_promised(struct versioner *versioner, const struct version *seen);
/* False when the file has to be taken whole instead. */
bool versioner_promise(struct versioner *versioner, const char *path, struct version *seen);
/* Before a write to that range. False when the promise has to be fulfilled instead. */
bool versioner_patch(struct versioner *versioner, const char *path, const struct version *before,
                     int64_t offset, int64_t size);
/* Stores the promised state now, and returns how it is kept. */
enum keeping versioner_fulfil(struct versioner *versioner, const char *path,
                              const struct version *before);
/* The edits are over, and have left `after`. Returns how the promised state is kept. */
enum keeping versioner_close(struct versioner *versioner, const char *path,
                             const struct version *before, const struct version *after,
                             bool only_appended);

#endif
