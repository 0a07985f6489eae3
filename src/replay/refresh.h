/* Carries out a refresh's plan, or rehearses it to learn what would run and what may not. */
#ifndef CELLGATE_REPLAY_REFRESH_H
#define CELLGATE_REPLAY_REFRESH_H

#include "replay/refresh_verdict.h"

/* One thing that was done, or would be. */
struct deed {
    const struct node *cell;
    struct strv loaded;              /* the variables that were loaded for it first */
    char new_cell_id[SHORT_ID_SIZE]; /* empty in a rehearsal */
};

/* Starts as {0}. */
struct refresh {
    struct deed *deeds;
    size_t deed_count;
    struct verdict *verdicts; /* one for each target */
    size_t verdict_count;
    bool is_interrupted;
};

void refresh_rehearse(struct refresh *rehearsal, struct refresh_plan *plan);
/* Goes after the targets that the rehearsal reached. */
void refresh_perform(struct refresh *refresh, struct refresh_plan *plan,
                     const struct refresh *rehearsal);
void refresh_free(struct refresh *refresh);

#endif
