/* What the supervisor's files share. supervisor.c has the generations. */
#ifndef CELLGATE_SUPERVISOR_INTERNAL_H
#define CELLGATE_SUPERVISOR_INTERNAL_H

#include "supervisor/link.h"
#include "supervisor/meter.h"
#include "supervisor/supervisor.h"
#include "supervisor/watchdog.h"

enum phase {
    PHASE_ABSENT = 1,
    PHASE_CONFINING = 2,
    PHASE_STARTING = 4, /* launched, and not yet ready */
    PHASE_READY = 8,
    PHASE_KILLED = 16 /* and not yet seen to end; its frames no longer count */
};

struct pending {
    unsigned long id;
    enum task_kind kind;
    char *subshell;
    bool is_measured; /* the meter has been its own from the start */
    double timeout;
    bool for_agent;
    bool started;
    bool may_have_run;    /* without having said that it started */
    bool interrupt_waits; /* for the runner to say that it has started */
    bool
        may_echo; /* the interrupt to be sent came as a signal, which the runner may have had too */
    uint32_t interrupts; /* that the runner is known to have been given */
    char *file;          /* the cell's name in a crash's stack, */
    int skipped_lines;   /* and the blank lines that its numbering leaves out */
    loop_fn *on_started;
    supervisor_done_fn *done;
    void *context;
    struct pending *next;
};

/* A thread of the runner's that does tasks in turn: the main one, or one lent to a subshell. */
struct lane {
    struct supervisor *supervisor;
    struct watchdog *watchdog;
    struct pending *watched; /* NULL while it is free */
    struct lane *next;
};

struct waiter {
    supervisor_prepared_fn *done;
    void *context;
};

/* What belongs to one generation, and is cleared with it. */
struct process {
    struct launch launch; /* only while confining */
    struct handle *handle;
    char *program;          /* to name when it cannot be started */
    struct far_runner *far; /* NULL, or what stands for the next two */
    struct link *link;
    struct meter *meter;
    struct strv capabilities;
    struct buf early_output;   /* before ready; it explains a failed start */
    size_t early_stray_size;   /* of the text among its frames, before ready */
    struct lane *hard_stopped; /* NULL, or the one for which it was killed */
    const char *offence;
    const char *dismissal;
    int64_t resident_kb; /* these two as the latest task ended */
    int64_t children_peak_kb;
    bool was_ready;
    bool confined;
    bool leaving;
    bool told_to_exit;
};

struct supervisor {
    struct loop *loop;
    struct supervisor_config config;
    enum phase phase;
    struct process process;
    struct generation generation;
    struct timer patience; /* for ready, for an end that is due, or for a killed runner's */
    bool held;

    struct waiter *waiters; /* for it to be prepared */
    size_t waiter_count;

    struct pending *tasks; /* oldest first */
    struct lane main;      /* the first of them */
    struct pending *metered;
    unsigned long last_id;

    /* A hard-stopped task, which is answered once it is known whether a new runner starts. */
    struct pending *awaiting_reset;
    struct outcome reset_outcome;
    struct buf reset_explanation;

    bool retiring;
    double exit_grace;
    loop_fn *retired;
    void *retired_context;
};

/* supervisor.c */
void supervisor_answer_waiters(struct supervisor *supervisor, enum readiness readiness,
                               const char *detail);
void supervisor_became_ready(struct supervisor *supervisor);
void supervisor_note_generation(struct supervisor *supervisor);
void supervisor_kill(struct supervisor *supervisor);
void supervisor_reject(struct supervisor *supervisor, const char *offence);
void supervisor_expect_end(struct supervisor *supervisor);
void supervisor_continue_retiring(struct supervisor *supervisor);

/* reach.c */
/* Takes `line`, a frame without its closing brace, so that the sizes of the parts can be added. */
void reach_send(struct process *process, bool on_control, struct buf *line,
                struct blob *const *parts, size_t part_count);
/* Sends SIGINT or the frame, unless the runner has had this interrupt. */
void reach_interrupt(struct process *process, struct pending *task, bool by_frame);
/* The rest are as their namesakes in link.h, meter.h and far_runner.h. */
bool reach_pass_socket(struct process *process, int socket);
void reach_hold(struct process *process, bool held);
void reach_watch(struct process *process, unsigned long id);
struct reading reach_read(struct process *process);
int64_t reach_children_peak_kb(const struct process *process);
bool reach_saw_oom_kill(const struct process *process);
const char *reach_last_words(const struct process *process);

/* death.c */
/* `usage` may be NULL. */
struct outcome death_measure(const struct lane *lane, const struct rusage *usage);
/* Returns the line at which the task was, or 0. `task` may be NULL. */
int death_describe(struct supervisor *supervisor, const struct pending *task, struct buf *out,
                   const struct process_end *end, int64_t peak_kb);

/* protocol.c */
extern const struct link_events protocol_events;

/* lanes.c */
void lanes_init(struct supervisor *supervisor);
void lanes_free(struct supervisor *supervisor);
/* The first that has a task, or NULL. */
struct lane *lanes_first_busy(struct supervisor *supervisor);
struct lane *lanes_find(struct supervisor *supervisor, const struct pending *task);
/* Starts the clocks of the tasks whose turn it is. */
void lanes_watch(struct supervisor *supervisor);
void lane_send_interrupt(void *lane);
void lane_tell(const struct lane *lane, const char *sentence);
/* The state of work that was stopped for the watchdog's cause. */
enum state lane_stopped_state(const struct lane *lane, enum state otherwise);

/* tasks.c */
struct pending *tasks_find(const struct supervisor *supervisor, unsigned long id);
void tasks_started(struct supervisor *supervisor, struct pending *task, const json_t *frame);
void tasks_finish(struct supervisor *supervisor, struct pending *task, const struct frame *frame);
/* Takes a task off the list; pending_answer then ends it. */
struct pending *tasks_remove(struct supervisor *supervisor, struct pending *task);
void pending_answer(struct pending *task, struct outcome outcome);
void pending_free(struct pending *task);

#endif
