#include "replay/refresh_verdict.h"

#include <stdlib.h>

#include "base/text.h"
#include "ledger/read/naming.h"
#include "ledger/read/snapshots.h"

static char *blame(const struct refresh_plan *plan, const struct refresh_task *culprit)
{
    return xasprintf("%s %s", name_cell(plan->ledger, culprit->cell->record->cell_id).text,
                     culprit->failure ? culprit->failure : culprit->obstacle);
}

struct verdict verdict_foresee(const struct refresh_plan *plan, const struct target *target)
{
    const struct refresh_task *culprit = target->task ? target->task->culprit : NULL;
    /* Nothing runs if a variable that it overwrites on the way could not be had again. */
    culprit = culprit ? culprit : plan->ending.culprit;
    char *problem = NULL;
    if (target->task == NULL)
        problem = xstrdup(target->obstacle ? target->obstacle : "no cell that can run made it");
    else if (culprit != NULL)
        problem = blame(plan, culprit);
    else if (!target->task->has_run)
        problem = xstrdup("the edited cell no longer makes what it was made from, or does so "
                          "through a file");
    return (struct verdict){target, problem ? RESULT_SKIPPED : RESULT_PLANNED, problem,
                            target->node};
}

static const struct node *node_now(struct refresh_plan *plan, const struct target *target)
{
    if (plan->options->session == 0)
        return graph_add_file(plan->graph, ledger_latest_made_version(plan->ledger, target->name));
    char generation_id[UUID_SIZE];
    ledger_generation_at(plan->ledger, plan->options->session, target->language, ROW_END,
                         generation_id);
    return graph_add_cell(plan->graph,
                          ledger_binding(plan->ledger, generation_id, target->name, ROW_END).cell);
}

struct verdict verdict_conclude(struct refresh_plan *plan, const struct verdict *foreseen,
                                bool is_interrupted)
{
    const struct target *target = foreseen->target;
    const struct node *now = node_now(plan, target);
    struct verdict verdict = {target, foreseen->result, xstrdup(foreseen->problem), now};
    if (verdict.result == RESULT_SKIPPED)
        return verdict;
    bool is_gone = now == NULL || (now->kind == NODE_FILE &&
                                   staleness_compare(plan->staleness, now) == CONTENT_MISSING);
    char *why = is_gone ? NULL : refresh_plan_why(plan, now);
    const char *sha256 = target->node->file.version.sha256;
    bool is_same = !is_gone && !target->is_missing &&
                   (now == target->node || (*sha256 && text_is(sha256, now->file.version.sha256)));
    if (target->task->culprit != NULL)
        verdict.problem = blame(plan, target->task->culprit);
    else if (is_interrupted && (why != NULL || is_gone))
        verdict.problem = xstrdup("the refresh was interrupted");
    else if ((why != NULL && now == target->node && target->task->has_run) ||
             (is_gone && target->is_missing))
        verdict.problem = xstrdup("its cell no longer makes it");
    else if (why != NULL)
        verdict.problem = xasprintf("it is still stale: %s", why);
    verdict.result = verdict.problem ? RESULT_FAILED
                     : is_same       ? RESULT_UNCHANGED
                                     : RESULT_REFRESHED;
    free(why);
    return verdict;
}
