/* The `safety_hook` setting: what a site's screener is sent, and what its answer means. */
#ifndef CELLGATE_GATE_HOOK_H
#define CELLGATE_GATE_HOOK_H

#include "process/job.h"
#include "record/record.h"
#include "sandbox/sandbox.h"

enum { HOOK_RECENT_CELLS = 20 };

/* Starts as {0}. */
struct hook {
    struct strv command;
    bool lives_in_workspace;
    double seconds;                           /* that it has for an answer */
    struct record *recent[HOOK_RECENT_CELLS]; /* oldest first */
    size_t recent_count;
};

/* Fixes what the command's words name now, before any cell can change that. */
void hook_init(struct hook *hook, const struct sandbox *sandbox);
void hook_free(struct hook *hook);
void hook_remember(struct hook *hook, struct record *record);

void hook_prepare(const struct hook *hook, const struct sandbox *sandbox,
                  const struct record *record, struct launch *launch, struct buf *input);
/* NULL when the hook allows the cell, else the name of the refusal; `advice` is then set. */
const char *hook_verdict(const struct hook *hook, const struct job_result *result, char **advice);

#endif
