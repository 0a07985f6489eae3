/* Turns a workspace file into a version: decides whether it is stored, and avoids reading it twice.
 */
#ifndef CELLGATE_VERSIONS_VERSIONER_H
#define CELLGATE_VERSIONS_VERSIONER_H

#include "base/map.h"
#include "ledger/ledger.h"
#include "store/store.h"

enum purpose {
    KEEP_PRESENT,      /* the file stays as it is */
    KEEP_EDITED,       /* the same, but it was just edited in place and will likely be again */
    KEEP_BEFORE_WRITE, /* its bytes are about to be lost */
    KEEP_BEFORE_MOVE,
    KEEP_BEFORE_REMOVAL,
};

/* For one thread at a time. */
struct versioner {
    struct store store;
    const struct settings *settings;
    struct ledger *ledger; /* opened on first use, only to read */
    struct map known;      /* by path */
    bool in_round;
    int64_t era;      /* of the store, when `known` was filled */
    int64_t spent[2]; /* bytes stored this round: of files that stay, and of those that go */
};

void versioner_init(struct versioner *versioner, const struct workspace *workspace,
                    const struct settings *settings);
void versioner_free(struct versioner *versioner);
/* NULL while the ledger cannot be read. */
struct ledger *versioner_ledger(struct versioner *versioner);

/*
 * Completes a version, given its mode and fingerprint, if it was met before; its bytes may have
 * been evicted since. Reads no file.
 */
bool versioner_recall(struct versioner *versioner, const char *path, struct version *version);
/*
 * What is at the path now, stored if it may be. Sets `*held` when the bytes are kept only by a
 * link, and store_settle must follow; a NULL `held` rules that out.
 */
struct version versioner_take(struct versioner *versioner, const char *path, enum purpose purpose,
                              bool *held);
/* The file is about to be renamed, which need not have it copied a second time. */
void versioner_move(struct versioner *versioner, const char *from, const char *to);
/* Whether the ledger has learned, after the time `since`, who wrote this state of the path. */
bool versioner_knows_writer(struct versioner *versioner, const char *path,
                            const struct version *version, double since);
/* The file may have changed without a new fingerprint, so it is read when next taken. */
void versioner_doubt(struct versioner *versioner, const char *path);
/* After an edit in place, lets go of copies that a growing log or database would pile up. */
void versioner_thin(struct versioner *versioner, const char *path, const struct version *before,
                    const struct version *after);

/* Ends a round of work, as one cell's. True when the store should now be swept. */
bool versioner_end_round(struct versioner *versioner);

#endif
