/*
 * The transaction that every execute_request goes through. It never waits: each step calls a port,
 * and the port calls cell_resume when it has its answer, at once or later.
 */
#ifndef CELLGATE_CELL_CELL_H
#define CELLGATE_CELL_CELL_H

#include "base/json.h"
#include "config/settings.h"
#include "record/record.h"

struct cell;

/* What a kernel's cells share. */
struct cell_session {
    char id[UUID_SIZE];
    const struct settings *settings;
    enum language language;
    int64_t last_index;
    int64_t execution_count;
};

/* Each port but the last three ends by calling cell_resume, with a problem if it failed. */
struct cell_ports {
    void (*admit)(struct cell *cell); /* takes the lease too */
    void (*allocate)(struct cell *cell);
    void (*prepare)(struct cell *cell); /* sets `runtime` and the record's generation */
    void (*announce)(struct cell *cell);
    void (*begin_capture)(struct cell *cell);
    void (*screen)(struct cell *cell); /* a refusal also sets the record's error.rule */
    void (*run)(struct cell *cell);    /* calls cell_started and cell_ran, and cannot fail */
    void (*end_capture)(struct cell *cell);
    void (*record)(struct cell *cell);

    /* Makes `admit` give up its wait, and never answer. */
    void (*withdraw)(struct cell *cell);
    void (*warn)(struct cell *cell, const char *sentence);
    /* The last call. The cell may be freed in it. */
    void (*finished)(struct cell *cell);
};

/* What a step says of the transaction. Only transaction.c moves from one step to another. */
enum step_verdict {
    STEP_GO_ON,
    STEP_WAIT,       /* for the port that it has called */
    STEP_START_OVER, /* with a new runner */
    STEP_STOP        /* the cell has its ending; what is left is to capture and record it */
};
typedef enum step_verdict step_answer_fn(struct cell *cell, const char *problem);

struct cell_runtime {
    char *unavailable; /* NULL, or why the cell's language cannot run here */
    bool network_blocked;
};

struct cell {
    const struct cell_ports *ports;
    struct cell_session *session;
    struct record *record;

    /* From the request. */
    char *source; /* the code as a runner gets it */
    size_t source_size;
    bool silent;
    bool store_history;
    bool hidden;    /* completion-only */
    bool watched;   /* is not to run unless a client can be shown it */
    double timeout; /* 0 for none */

    int64_t count; /* the prompt's number: its own, or that of the cell before */
    struct cell_runtime runtime;
    bool host_rebound;
    bool cancelled;
    /* Why the cell was refused or failed, beyond the record's fixed sentence; may be NULL. */
    char *detail;
    bool admitted; /* when false at the end, there is no cell record */

    /* The state machine's own. */
    size_t step;
    step_answer_fn *then; /* takes the answer of the port that was called last */
    char *problem;        /* that answer, until it is taken */
    bool answered;
    bool advancing;
    bool withdrawn; /* from admission, so it holds no lease */
    bool capturing;
    bool warned_of_ledger;
    bool started_over;
};

/* Reads an execute_request. A bad one leaves a `detail`, and is refused when it is begun. */
void cell_init(struct cell *cell, struct cell_session *session, const struct cell_ports *ports,
               const json_t *content, const json_t *metadata);
void cell_free(struct cell *cell);

void cell_begin(struct cell *cell);
void cell_resume(struct cell *cell, const char *problem);
/*
 * An interrupt or a shutdown: if the code has not been sent yet, it never will be. A cell that
 * waits in admission goes on to its end at once, and may be finished before this returns.
 */
void cell_cancel(struct cell *cell);

/* For the run port: the code has begun; it has ended, and how. */
void cell_started(struct cell *cell);
void cell_ran(struct cell *cell, enum state state, bool responded, const char *detail);
/*
 * In place of cell_ran, when the runner proves to have died before the code reached it. The capture
 * is ended while the state is still `running`, and the cell is prepared again; but only once.
 */
bool cell_can_start_over(const struct cell *cell);
void cell_start_over(struct cell *cell);

/* Whether the cell may not run, or count as done, without its record. */
bool cell_needs_record(const struct cell *cell);

#endif
