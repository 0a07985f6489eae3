/* Everything that may refuse a cell or confine its runner. */
#ifndef CELLGATE_GATE_GATE_H
#define CELLGATE_GATE_GATE_H

#include "base/loop.h"
#include "ledger/workspace.h"
#include "process/child.h"
#include "process/launch.h"
#include "record/record.h"

struct gate;

struct gate_config {
    const struct settings *settings;
    const struct workspace *workspace;
    const char *python;          /* the interpreter; NULL when there is none */
    const char *connection_file; /* NULL outside a kernel */
};

/* What `config` points to must outlive the gate. */
struct gate *gate_new(struct loop *loop, const struct gate_config *config);
/* Pending callbacks are dropped. */
void gate_destroy(struct gate *gate);

/* Checks `require`. `refusal` is NULL, or says what to install. */
typedef void gate_admit_fn(void *context, const char *refusal);
void gate_admit(struct gate *gate, gate_admit_fn *done, void *context);
/* Gives up the admission that was asked for with this context, if any; its `done` is never called.
 */
void gate_withdraw(struct gate *gate, const void *context);

/*
 * Screens a cell of origin agent, its user_expressions too: the rules, then `safety_hook`. `rule`
 * is NULL when the cell may run, else a fixed name; `advice` then says what to change.
 */
typedef void gate_screen_fn(void *context, const char *rule, const char *advice);
void gate_screen(struct gate *gate, const struct record *record, gate_screen_fn *done,
                 void *context);
/* A finished cell of any origin, for the recent cells that `safety_hook` is shown. */
void gate_remember(struct gate *gate, struct record *record);

/* Adds what the sandbox guards inside the workspace, which %cellgate must not write either. */
void gate_list_guarded(const struct gate *gate, struct strv *paths);

/* A sandbox covers the folder that was there when it was built, and not one made in its place. */
bool gate_exposes_ledger(const struct gate *gate, pid_t runner);
bool gate_exposes_file(pid_t runner, const char *path);
/* For the sandboxes that are built from now on. It must outlive the gate. */
void gate_set_connection_file(struct gate *gate, const char *path);

struct posture {
    struct child *runner; /* NULL, or bubblewrap with the runner in it, for `done` to adopt */
    bool network_blocked; /* as measured */
    const char *json;     /* the measurements, kept with the generation; NULL under sandbox=off */
    const char *problem;  /* NULL, or why the sandbox that was asked for does not hold */
};

/*
 * Measures a sandbox for one generation and, if the `sandbox` setting is content with it, starts
 * the launch's program in it. Calls may overlap, one for each language.
 */
typedef void gate_confine_fn(void *context, const struct posture *posture);
void gate_confine(struct gate *gate, enum language language, const struct launch *launch,
                  gate_confine_fn *done, void *context);

#endif
