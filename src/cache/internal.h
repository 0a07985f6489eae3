/*
 * What the cache's files offer each other, from the bottom up. A function that returns a phrase
 * says why an earlier run cannot stand in for this one, and returns NULL when it sees no reason.
 */
#ifndef CELLGATE_CACHE_INTERNAL_H
#define CELLGATE_CACHE_INTERNAL_H

#include <stdio.h>

#include "ledger/read/cache.h"
#include "replay/restoration.h"

/* A cell, and its runner as the cell began. */
struct moment {
    int64_t cell;
    struct record *record;
    json_t *names;    /* its report; NULL for the cell that is yet to run */
    int64_t snapshot; /* of the variables that it found; 0 when it is its runner's first cell */
    bool is_saved;    /* that snapshot is exactly what it found */
};

struct search {
    struct ledger *ledger;
    const struct settings *settings;
    struct restoration restoration;
    struct moment now;
    json_t *environment; /* as surroundings_describe gives it */
    struct strv codes;   /* of this cell, and of those before it in its runner */
    struct map manifests;
    struct map makers; /* whether two cells set up the same, by their pair of rows */
};

/* What a hit on one earlier run would do. */
struct hit {
    struct moment then;
    struct map changed;    /* the names to load or remove */
    struct row_list files; /* the versions to put in place */
};

/* moment.c: what a name held. */
/* False when the ledger has no such cell. Free it either way. */
bool moment_load(struct ledger *ledger, int64_t cell, struct moment *moment);
/* Looks again, once saving has got further. */
void moment_find_snapshot(struct ledger *ledger, struct moment *moment);
void moment_free(struct moment *moment);
bool moment_lists(const struct moment *moment, const char *member, const char *name);
/* Whether it is reported to have used a name that starts so. */
bool moment_uses(const struct moment *moment, const char *start);
struct binding moment_binding(struct ledger *ledger, const struct moment *moment, const char *name);
/* The group of a name as the cell began, and once it had ended. 0 for none. */
int64_t moment_group(struct ledger *ledger, const struct moment *moment, const char *name);
int64_t moment_group_after(struct ledger *ledger, const struct moment *moment, const char *name);
/* It lasts as long as the search. NULL for 0, and for one that is damaged. */
const json_t *search_manifest(struct search *search, int64_t group);
/* Whether loading the group gives the very values that were saved, and needs nothing else. */
bool manifest_is_exact(const json_t *manifest);
/* Whether the name's saved bytes are equal at the two moments, or neither has any. */
bool moments_hold_same(struct search *search, const struct moment *one, const struct moment *other,
                       const char *name);
/* As a whole word. */
bool code_mentions(const char *code, const char *word);
/* As a part of any word, in this cell or one before it. The list ends with NULL. */
bool search_has_met(const struct search *search, const char *const *words);

/* hindrances.c: cells that always run. */
char *hindrance_of_request(const struct search *search);
char *hindrance_of_run(struct ledger *ledger, const struct moment *run);

/* surroundings.c: the folder, the environment, the interpreter and its packages. */
/* Digests of this process's environment, from which no value can be learned. */
NEVER_NULL json_t *surroundings_describe(void);
char *surroundings_compare(struct search *search, const struct moment *then);

/* files.c: what a cell read, looked up and wrote. */
/* Holds an earlier run against the disk, and lists the files of the hit. */
char *files_compare(struct search *search, struct hit *hit);
/* Whether two cells read the same bytes. */
bool files_were_same(struct ledger *ledger, const struct moment *one, const struct moment *other);
/* For a name such as "<module 3 util.py>": both cells loaded the text that is on disk now. */
bool files_had_same_module(struct ledger *ledger, const struct moment *one,
                           const struct moment *other, const char *name);

/* names.c: variables, and state that has none. */
/* Holds an earlier run against the runner as it is, and lists the names of the hit. */
char *names_compare(struct search *search, struct hit *hit);

/* delivery.c: carrying out a hit. */
/* With a phrase, the variables are as they were. Otherwise `is_whole` says how it went. */
char *hit_deliver(struct search *search, const struct hit *hit, FILE *out, bool *is_whole);

#endif
