/* What takes the space in a ledger's folder, for `gc` and `doctor`. */
#ifndef CELLGATE_CLI_SPACE_H
#define CELLGATE_CLI_SPACE_H

#include "store/evict.h"

/* A worth as a JSON member, and in words. */
struct space_kind {
    const char *member;
    const char *phrase;
};
extern const struct space_kind space_kinds[WORTH_COUNT];

/* The size of the ledger's database, which holds the cells and their outputs. */
int64_t space_of_database(const struct workspace *workspace);

/* Adds what an eviction left to `shares`, as bytes by name, the largest first. */
void space_by_kind(const struct eviction *eviction, struct map *shares);
/* Only the largest few. Many files count as their folder, which then ends with a slash. */
void space_by_path(const struct eviction *eviction, struct map *shares);

#endif
