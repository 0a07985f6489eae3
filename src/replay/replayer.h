/* One runner, driven from a command: it runs recorded cells, and nothing is recorded. */
#ifndef CELLGATE_REPLAY_REPLAYER_H
#define CELLGATE_REPLAY_REPLAYER_H

#include "base/json.h"
#include "base/loop.h"
#include "record/record.h"
#include "sandbox/sandbox.h"
#include "supervisor/runner_spec.h"

struct replayer;

/* What it points to must outlive the replayer. */
struct replayer_setup {
    struct runner_spec spec;
    const struct settings *settings;
    const json_t *variables;       /* of the recorded environment; may be NULL */
    const char *folder;            /* where the runner starts, as it sees it */
    const struct sandbox *sandbox; /* NULL to run unconfined */
    const struct strv *readable;   /* what it reads beside the workspace */
};

/* Gives a launch the variables of a recorded environment. */
void replayer_set_variables(const json_t *variables, struct launch *launch);

NEVER_NULL struct replayer *replayer_new(struct loop *loop, const struct replayer_setup *setup);
/* Lets the runner exit in good order. Returns the environment that it reported, or NULL. */
json_t *replayer_retire(struct replayer *replayer);
void replayer_destroy(struct replayer *replayer);

struct played {
    enum state state;
    int line;     /* that raised; 0 when unknown */
    char *detail; /* what went wrong, for the caller to free; NULL when it completed */
};

/* Waits for the cell to end. */
struct played replayer_run(struct replayer *replayer, const struct record *record);
/* From a callback of the loop. */
void replayer_interrupt(struct replayer *replayer);

#endif
