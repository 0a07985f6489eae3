/* What is known of one cell and its attempt: the vocabulary that every layer shares. */
#ifndef CELLGATE_RECORD_RECORD_H
#define CELLGATE_RECORD_RECORD_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/ids.h"
#include "record/capture.h"

enum { REPLY_PATH_LIMIT = 256 };

enum state {
    STATE_RUNNING, /* not terminal */
    STATE_COMPLETED,
    STATE_FAILED,
    STATE_INTERRUPTED,
    STATE_CANCELLED,
    STATE_TIMED_OUT,
    STATE_MEMORY_EXCEEDED,
    STATE_WORKER_DIED,
    STATE_SAFETY_REFUSED,
    STATE_NETWORK_REFUSED,
    STATE_RUNTIME_UNAVAILABLE,
    STATE_PREPARE_FAILED,
    STATE_PROJECTION_FAILED,
    STATE_CAPTURE_FAILED,
    STATE_RECORD_FAILED,
    STATE_ABANDONED,
    STATE_COUNT
};
enum language { LANGUAGE_PYTHON, LANGUAGE_R, LANGUAGE_COUNT };
enum origin { ORIGIN_USER, ORIGIN_AGENT, ORIGIN_SYSTEM, ORIGIN_RECOVERY, ORIGIN_COUNT };
enum visibility {
    VISIBILITY_SCIENTIFIC,
    VISIBILITY_SCRATCH,
    VISIBILITY_RECOVERY,
    VISIBILITY_SYSTEM,
    VISIBILITY_COUNT
};
enum replay_policy { REPLAY_CONDITIONAL, REPLAY_SAFE, REPLAY_NEVER, REPLAY_COUNT };
enum reset { RESET_NONE, RESET_DONE, RESET_UNAVAILABLE, RESET_NOT_RESET, RESET_COUNT };
enum network_demand { DEMAND_NONE, DEMAND_REQUIRED, DEMAND_BLOCKED, DEMAND_COUNT };
enum milestone {
    MILESTONE_ALLOCATED,
    MILESTONE_STARTED,
    MILESTONE_RESPONSE,
    MILESTONE_CAPTURE,
    MILESTONE_FINISHED,
    MILESTONE_COUNT
};

/* The public spellings, for text_choice. RESET_NONE and DEMAND_NONE have NULL. */
extern const char *const state_names[STATE_COUNT];
extern const char *const language_names[LANGUAGE_COUNT];
extern const char *const origin_names[ORIGIN_COUNT];
extern const char *const visibility_names[VISIBILITY_COUNT];
extern const char *const replay_policy_names[REPLAY_COUNT];
extern const char *const reset_names[RESET_COUNT];
extern const char *const network_demand_names[DEMAND_COUNT];
extern const char *const milestone_names[MILESTONE_COUNT];

/* What an attempt row says of a bad ending. People share it, so it holds nothing of the user's. */
struct record_error {
    char *kind; /* NULL when there is no error */
    char *code;
    char *sentence;
    char request_id[SHORT_ID_SIZE];
    char *rule; /* the safety rule that refused the cell */
    int line;   /* 0 when unknown */
};

/* Strings are NULL, and ids empty, when absent. */
struct record {
    char cell_id[SHORT_ID_SIZE];
    char attempt_id[SHORT_ID_SIZE];
    char session_id[UUID_SIZE];
    char generation_id[UUID_SIZE];
    int64_t index;           /* from 1 in each session */
    int64_t execution_count; /* 0 for a cell that took none; the others are the history */
    char *frontend_cell_id;
    char *action_group_id;
    char replay_of[SHORT_ID_SIZE]; /* the cell that a recovery cell repeats */

    enum language language;
    enum origin origin;
    enum visibility visibility;
    enum replay_policy replay_policy;
    bool pin;
    bool is_command; /* %cellgate, which no runner saw and whose output is not kept */

    char *title;
    char *code; /* as sent, a %%r line included; valid UTF-8 that may hold NUL */
    size_t code_size;
    char *user_expressions; /* a JSON object */

    enum state state;
    bool executed;
    enum reset reset;
    struct record_error error;
    double milestones[MILESTONE_COUNT]; /* wall time; 0 when not reached */
    enum network_demand network_demand;
    bool network_refused;
    const char *network_posture; /* static: "allowed" or "blocked"; NULL when never measured */

    double cpu_seconds;  /* negative when unknown */
    int64_t peak_rss_kb; /* negative when unknown */
    uint64_t stream_bytes;
    uint64_t output_count;
    char *submission; /* a JSON object with output and bullets */
    char *names;      /* the JSON object `names` of the runner's done frame */
    struct capture capture;

    /* These three only with cache=true. */
    char cached_from[SHORT_ID_SIZE]; /* the cell whose results this one was given */
    char *cache_key; /* finds it again, if it ran and may serve a later run; not read back */
    /* A JSON object: the `reason` that it ran, its `environment`, and a `hindrance` to serving. */
    char *cache_facts;

    atomic_uint references;
};

NEVER_NULL struct record *record_new(void);
struct record *record_ref(struct record *record);
/* Accepts NULL. */
void record_unref(struct record *record);

/*
 * Ends the attempt in `state`, with the kind, code and fixed sentence of that state and of the
 * record's `reset`. A request id, once given, stays.
 */
void record_set_state(struct record *record, enum state state);

/* A start reaches the ledger a moment late, so only an ending proves that there was none. */
bool record_knows_if_executed(const struct record *record);

/* Adds the members of the cell record to an open JSON object. */
void record_add_json(struct buf *out, const struct record *record, size_t path_limit);

#endif
