/* Where the value that a name once had can be got without running its cell again. */
#ifndef CELLGATE_REPLAY_SUPPLY_H
#define CELLGATE_REPLAY_SUPPLY_H

#include "ledger/read/lineage.h"
#include "snapshot/manifest.h"

struct group {
    int64_t id;
    json_t *manifest; /* NULL when it is damaged */
    bool is_foreign;  /* of another session */
    bool is_agents;
    char *problem;  /* NULL, or why it cannot be loaded */
    bool is_loaded; /* the runner holds it */
};

/* Starts with only its first four members set. */
struct supplies {
    struct ledger *ledger;
    struct store *store;
    int64_t session;   /* that is asking */
    bool is_sandboxed; /* its kernel */
    struct map groups;
};
void supplies_free(struct supplies *supplies);

/* It lasts as long as the supplies. NULL for 0. */
struct group *supplies_group(struct supplies *supplies, int64_t id, const char *generation_id);
/* Sets the group's problem if a runner that is confined, or is not, may not load it. */
void supplies_guard(struct group *group, bool is_confined);

struct supply {
    struct group *group; /* NULL when no snapshot has that value; it may have a problem */
    /* Cells that ran after it was saved, and may have changed the value without saying so. */
    struct row_list doubtful;
    /* It is state that comes back by itself: that a module was imported, or a cache was filled. */
    bool is_implied;
};
/* For the value that the name had in a generation just before that cell. Free `doubtful`. */
struct supply supplies_find(struct supplies *supplies, const char *generation_id, const char *name,
                            int64_t before);

/* Whether a group was never saved because of what it holds, rather than lost since. */
bool group_is_unsavable(const struct group *group);
/* Whether it is of that `kind`, as "handle" or "widget". Accepts NULL. */
bool group_is_of_kind(const struct group *group, const char *kind);

#endif
