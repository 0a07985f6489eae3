/* What a refresh comes to for one target. */
#ifndef CELLGATE_REPLAY_REFRESH_VERDICT_H
#define CELLGATE_REPLAY_REFRESH_VERDICT_H

#include "replay/refresh_plan.h"

enum result {
    RESULT_PLANNED,
    RESULT_REFRESHED,
    RESULT_UNCHANGED, /* it is fresh, and holds what it held */
    RESULT_SKIPPED,
    RESULT_FAILED,
    RESULT_COUNT
};

struct verdict {
    const struct target *target;
    enum result result;
    char *problem;           /* for the last two */
    const struct node *node; /* the target's, as it is now; may be NULL */
};

/* Just after the plan was rehearsed. */
struct verdict verdict_foresee(const struct refresh_plan *plan, const struct target *target);
/* After it was carried out. The record has the last word, as it has for `status`. */
struct verdict verdict_conclude(struct refresh_plan *plan, const struct verdict *foreseen,
                                bool is_interrupted);

#endif
