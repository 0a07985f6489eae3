/* Which cells bring back the variables of runners that are gone, and which may not run again. */
#ifndef CELLGATE_REPLAY_RECOVERY_H
#define CELLGATE_REPLAY_RECOVERY_H

#include "lineage/graph.h"
#include "replay/gateway.h"

struct recovery_request {
    int64_t session;
    bool is_live;             /* the session's kernel is asking, and its runners may hold names */
    const struct strv *names; /* empty for all that were lost */
    int64_t first_replay;     /* once the plan has run, the index of its first cell; else 0 */
    int64_t before;           /* 0, or the cell just before which the values are wanted */
    bool stays_in_session;
};

enum fate {
    FATE_RECOVERED, /* or it will be, by the plan */
    FATE_PRESENT,   /* it was asked for, and was never lost */
    FATE_MISSING,
    FATE_OUTDATED, /* a cell that replays for another's sake gives it a value that it had earlier */
    FATE_COUNT
};

struct recovered_name {
    char *name;
    enum language language; /* when `is_known` */
    bool is_known;
    bool is_loaded;
    const struct node *cell; /* that last bound it; NULL when none did */
    enum fate fate;
    bool is_requested;
    char *remark; /* why it is missing or outdated, or why its value may differ; may be NULL */
};

struct recovery {
    struct graph *graph;
    struct row_list steps; /* the numbers of the cells' nodes, in the order in which they run */
    struct recovered_name *names;
    size_t name_count;
    size_t loaded;       /* variables */
    size_t replayed;     /* after the plan has run: how many of its cells completed */
    char *failure;       /* and NULL, or what became of the one that did not */
    bool is_held_up;     /* a name is missing only for the sake of another cell than its own */
    struct strv notices; /* sentences about cells that bind no known name and cannot replay */
};

/* By replay alone, for a runner that loads nothing. restoration.h has the other way. */
void recovery_plan(struct recovery *recovery, struct ledger *ledger,
                   const struct recovery_request *request);
void recovery_free(struct recovery *recovery);

#endif
