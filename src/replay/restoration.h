/*
 * The plan for giving names the values that they once had: load what was saved, and replay the
 * rest.
 *
 * A goal is a name whose value is wanted. A need is a value that a goal or a replay calls for, and
 * has a source. A step is a cell that may be replayed. The runner works on a stage, where steps may
 * set any name, since all but the goals are put back afterwards; see staging.h.
 */
#ifndef CELLGATE_REPLAY_RESTORATION_H
#define CELLGATE_REPLAY_RESTORATION_H

#include "lineage/staleness.h"
#include "replay/gateway.h"
#include "replay/supply.h"

enum source_kind {
    FROM_NOWHERE, /* a replay does without it; a goal is not met */
    FROM_GROUP,
    FROM_LIVE, /* the runner has that very value */
    FROM_STEP
};

struct need {
    char *name;
    struct binding binding;
    struct supply supply;
    enum source_kind source;
    struct step *step; /* that makes it */
};

struct step {
    const struct node *cell;
    char *obstacle;             /* its own */
    const struct step *culprit; /* itself or one that it needs, if either has an obstacle */
    struct need *needs;
    size_t need_count;
    struct strv variations; /* why it may come out otherwise this time */
    bool is_planned;
    bool has_run;
};

struct goal {
    char *name;
    enum language language;
    char generation_id[UUID_SIZE];
    int64_t before; /* the value is the one that it had there, just before this cell */
    bool is_removal;
    bool is_passing; /* set only while the others are brought back */
    bool is_doubted; /* it may have that value already, and then stays the same object */

    struct need need;
    struct step *opener; /* for a handle: the cell that made it, which serves if no other can */
    bool is_met;         /* or will be, until the plan has been carried out */
    bool was_same;
    char *failure; /* NULL, or what went wrong in carrying it out */
};

struct restoration {
    struct supplies supplies;
    struct graph *graph;
    struct staleness *staleness;
    char live[LANGUAGE_COUNT][UUID_SIZE]; /* the kernel's runners; "" for none */
    struct goal *goals;
    size_t goal_count;
    struct map goal_names[LANGUAGE_COUNT];
    struct map step_rows;
    struct step **steps; /* oldest first */
    size_t step_count;
    struct strv notices;
};

/* `is_live` when the session's own kernel is asking. The arguments must outlive it. */
void restoration_init(struct restoration *restoration, struct ledger *ledger,
                      const struct settings *settings, int64_t session, bool is_live);
void restoration_free(struct restoration *restoration);

/* NULL when the name is a goal already. The address holds until the next is added. */
struct goal *restoration_add_goal(struct restoration *restoration, enum language language,
                                  const char *name, const char *generation_id, int64_t before);
/* Chooses the sources and the steps. Call it again after a group has got a problem. */
void restoration_plan(struct restoration *restoration);
/* Whether carrying it out would run any code. */
bool restoration_runs_code(const struct restoration *restoration);

/* Why a goal is not met, or why its value may differ. May be NULL. */
char *restoration_remark(struct restoration *restoration, const struct goal *goal);

#endif
