/* Whether a recorded cell may run again. */
#ifndef CELLGATE_LINEAGE_REPLAYABLE_H
#define CELLGATE_LINEAGE_REPLAYABLE_H

#include "lineage/staleness.h"

/* A recovery cell answers to the labels of the cell that it repeats. */
struct replay_labels {
    enum replay_policy policy;
    bool is_agents;
};
struct replay_labels replay_labels_of(struct ledger *ledger, const struct record *record);

/* The end of the record's code that its runner was given: all that follows a %%r or %%py line. */
const char *replay_code(const struct record *record);

/* NULL when a live kernel may repeat the cell, else a phrase such as "wrote out.csv". Without
 * `staleness`, its inputs may have changed. */
char *replay_obstacle(struct ledger *ledger, struct staleness *staleness, const struct node *cell);

/* Adds, unless they are listed, the reasons for which a replay may give other values. */
void replay_list_variations(const struct node *cell, struct strv *reasons);

#endif
