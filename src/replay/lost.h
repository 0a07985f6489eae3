/* What `recover` is after, as the goals of a restoration, and what came of them. */
#ifndef CELLGATE_REPLAY_LOST_H
#define CELLGATE_REPLAY_LOST_H

#include "replay/history.h"
#include "replay/restoration.h"

void lost_add_goals(struct restoration *restoration, const struct history *history,
                    const struct recovery_request *request);
/* The recovery borrows the restoration's graph: set that to NULL before recovery_free. */
void lost_report(struct recovery *recovery, struct restoration *restoration,
                 const struct history *history, const struct recovery_request *request);

#endif
