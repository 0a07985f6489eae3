/*
 * A promise keeps a state of a large file without copying it. The state is the start of the file,
 * but for its patches: the old bytes of each block that was written to since.
 *
 * A promise is open while its owner hears of every write. It is closed with the name and the
 * fingerprint of the file's next state, which may be promised in turn. So a chain leads from any
 * promised state to one that is stored, or that is still in the file. store_save follows it, and
 * a promise ends once its state is stored.
 */
#ifndef CELLGATE_STORE_PROMISE_H
#define CELLGATE_STORE_PROMISE_H

#include "store/files.h"

/* A smaller file is as quickly copied. */
enum { PROMISE_SMALLEST = 256 << 10 };

enum store_result promise_open(struct store *store, const char *name, const char *path,
                               const struct fingerprint *state);
/* Before a write to that range. STORE_MISSING means that the promise has ended. */
enum store_result promise_patch(struct store *store, const char *name, int fd, int64_t offset,
                                int64_t size);
enum store_result promise_close(struct store *store, const char *name, const char *next,
                                const struct fingerprint *next_state);
/* Gives up the state, since writes will go unheard of. It cannot fail. */
void promise_break(struct store *store, const char *name);
bool promise_exists(struct store *store, const char *name);
/* Finds an open promise on a file, whoever made it. */
bool promise_find_open(struct store *store, int64_t inode, char name[STORE_NAME_SIZE],
                       struct fingerprint *state);

/* The rest is for the store itself. */

struct chain_link {
    char name[STORE_NAME_SIZE];
    int64_t size;
};

enum chain_end { CHAIN_STORED, CHAIN_IN_FILE, CHAIN_OPEN };

/* Starts as {0}; free `links`. */
struct chain {
    struct chain_link *links; /* from the state asked for to the end, which is always there */
    size_t count;
    enum chain_end end;
    struct fingerprint state; /* of the end, unless it is stored */
    int64_t owner;            /* of an open end, */
    double time;              /* and when that last heard of a write */
};

void chain_follow(struct store *store, const char *name, const struct fingerprint *state,
                  struct chain *chain);
/* Puts a promise's patches over bytes of its next state. `bytes` may be NULL. True if any fits. */
bool promise_apply(struct store *store, const char *name, int64_t offset, char *bytes, size_t size);
/* Whether the file has every patch's bytes. */
bool promise_is_unchanged(struct store *store, const char *name, int fd);
/* For a transaction. */
void promise_end(struct store *store, const char *name);

#endif
