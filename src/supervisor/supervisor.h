/* Keeps one language's runner: starts its generations, gives them tasks, and ends them. */
#ifndef CELLGATE_SUPERVISOR_SUPERVISOR_H
#define CELLGATE_SUPERVISOR_SUPERVISOR_H

#include "base/loop.h"
#include "config/settings.h"
#include "process/handle.h"
#include "process/launch.h"
#include "record/generation.h"
#include "supervisor/far_runner.h"
#include "supervisor/frames.h"
#include "supervisor/runner_spec.h"

struct supervisor;

/* The answer to `confine`. */
struct confinement {
    const char *unavailable; /* NULL, or why no runner can be started; then the rest is unused */
    struct handle *handle;   /* NULL, or the runner, already started; it is taken over */
    struct far_runner *far;  /* NULL, or what has that handle, and its own way to the runner */
    bool confined;           /* the process is bubblewrap, which reports a signal as 128 + N */
    const char *posture;     /* for the generation; may be NULL */
};

/* What a runner says and does. Each is called with the config's context. */
struct runner_events {
    /* Any bytes. `frame` is the stream frame that held them, or NULL. */
    void (*text)(void *context, bool is_stderr, const char *bytes, size_t size,
                 const struct frame *frame, bool of_task);
    /* The hooks below may be NULL. */
    /* hello, ready, display, publish, input, call, awaiting and saving. */
    void (*frame)(void *context, const struct frame *frame, bool of_task);
    void (*generation_changed)(void *context, const struct generation *generation);
    /* Something that the user of that subshell, or NULL, should read now. */
    void (*tell)(void *context, const char *subshell, const char *sentence);
    /* What the runner wrote before it was ready. */
    void (*started_noisily)(void *context, const struct buf *output);
    /* The runner ended with no task to report it on. */
    void (*ended_idle)(void *context, const char *explanation);
};

struct supervisor_config {
    const struct runner_spec *spec; /* must outlive the supervisor */
    const struct settings *settings;
    void *context;

    /* Amends the launch, which is the spec's with its descriptors, then calls supervisor_launch. */
    void (*confine)(void *context, struct launch *launch);
    const struct runner_events *events;
};

struct supervisor *supervisor_new(struct loop *loop, const struct supervisor_config *config);
/* Kills what still runs. Pending callbacks are dropped. */
void supervisor_destroy(struct supervisor *supervisor);
void supervisor_launch(struct supervisor *supervisor, const struct confinement *confinement);

enum readiness { RUNNER_READY, RUNNER_UNAVAILABLE, RUNNER_FAILED, RUNNER_NOT_AWAITED };
/* `detail` says why it is unavailable or failed. */
typedef void supervisor_prepared_fn(void *context, enum readiness readiness, const char *detail);
/* Starts a runner unless there is one. `done` may be NULL. */
void supervisor_prepare(struct supervisor *supervisor, supervisor_prepared_fn *done, void *context);

/* The latest generation, living or not; NULL before the first. */
const struct generation *supervisor_generation(const struct supervisor *supervisor);
bool supervisor_is_ready(const struct supervisor *supervisor);
bool supervisor_is_starting(const struct supervisor *supervisor);
/* The runner's current folder; NULL when that cannot be had. */
char *supervisor_folder(const struct supervisor *supervisor);
/* False unless a runner is ready and listed the capability. */
bool supervisor_can(const struct supervisor *supervisor, const char *capability);

enum task_kind {
    TASK_CELL,
    TASK_REQUEST,
    TASK_DEBUG /* answered beside other work, and not watched */
};

struct task {
    enum task_kind kind;
    /* NULL, or where it runs beside the others. Only for a runner that can, and one at a time. */
    const char *subshell;
    const char *code; /* for a cell */
    size_t code_size;
    /* More members of the frame, as JSON, and its parts; a runner of base frames gets neither. */
    const char *members;
    struct blob *const *parts;
    size_t part_count;
    double timeout;
    bool for_agent;
    loop_fn *started; /* may be NULL */
};

struct outcome {
    enum state state;
    enum reset reset;
    bool may_have_run;
    bool missed;               /* the runner died idle, before the task reached it */
    const struct frame *frame; /* the done or reply frame; NULL when there was none */
    const char *explanation;   /* of a death or a limit; "" otherwise */
    int line;                  /* where a dead runner was; 0 when unknown */
    double cpu_seconds;        /* these two are negative when unknown */
    int64_t peak_kb;
};
typedef void supervisor_done_fn(void *context, const struct outcome *outcome);

/* With no runner ready the task is missed, with no explanation. It is read during the call only. */
void supervisor_run(struct supervisor *supervisor, const struct task *task,
                    supervisor_done_fn *done, void *context);
/* Hands the runner a socket, for the `save` or `load` that follows. False unless it takes those. */
bool supervisor_pass_socket(struct supervisor *supervisor, int socket);
/* Sends a frame that has only a type, and is not answered. */
void supervisor_notify(struct supervisor *supervisor, const char *type);
/* The subshell will get no more tasks. */
void supervisor_end_subshell(struct supervisor *supervisor, const char *subshell);
/* The runner's memory as its latest task ended; 0 when unknown. */
int64_t supervisor_resident_bytes(const struct supervisor *supervisor);
/* As memory_headroom, where the runner is. */
int64_t supervisor_headroom(const struct supervisor *supervisor);
/* Answers an input or call frame with `value`, which may be NULL, or else with `error`. */
void supervisor_answer(struct supervisor *supervisor, json_int_t call, const json_t *value,
                       const char *error);
/* These three are of the task that runs in a subshell, or for NULL of the runner's main one. */
/* Stops its clock while a person is asked for input. */
void supervisor_await_input(struct supervisor *supervisor, const char *subshell, bool waiting);
/* Whether it is being stopped for passing a limit. */
bool supervisor_is_past_limit(struct supervisor *supervisor, const char *subshell);
/* Interrupts it, or stops waiting for a runner that is being prepared. */
void supervisor_interrupt(struct supervisor *supervisor, const char *subshell);
/* Before an interrupt that came as SIGINT: it is not passed on to a runner that had it too. */
void supervisor_note_sigint(struct supervisor *supervisor);
/* Kills a runner that is ready. The sentence is static, and explains its end. */
void supervisor_dismiss(struct supervisor *supervisor, const char *sentence);
/* Leaves the runner's output unread for now. */
void supervisor_hold(struct supervisor *supervisor, bool held);

/* Stops the running task, asks the runner to exit, kills it after `grace`, and starts no other. */
void supervisor_retire(struct supervisor *supervisor, double grace, loop_fn *done, void *context);

#endif
