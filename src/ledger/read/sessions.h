/* Reading sessions, generations and gaps back. A session is named by the id of its row. */
#ifndef CELLGATE_LEDGER_READ_SESSIONS_H
#define CELLGATE_LEDGER_READ_SESSIONS_H

#include "ledger/read/cells.h"
#include "record/generation.h"

struct stored_session {
    char id[UUID_SIZE];
    enum language language;
    char *notebook;  /* NULL when the client did not say */
    char *workspace; /* where the workspace was then */
    char *folder;    /* the start folder, relative to the workspace; "" for its top */
    char *host;
    char *state; /* running, ended or abandoned */
    double started;
    double ended; /* 0 unless it shut down */
    bool keeps_outputs;
};

/* False when there is none. Free it either way. */
bool ledger_load_session(struct ledger *ledger, int64_t session, struct stored_session *stored);
void stored_session_free(struct stored_session *stored);
int64_t ledger_count_cells(struct ledger *ledger, int64_t session);
/* The version of the cellgate that runs a session, or NULL when there is no such session. */
char *ledger_session_version(struct ledger *ledger, const char *session_id);
/* Appends a name for each running kernel that a migration has cut off from the ledger. */
void ledger_list_cut_off(struct ledger *ledger, struct strv *names);

/* Appends the sessions whose id starts with `prefix`, oldest first; "" gives all. */
void ledger_match_sessions(struct ledger *ledger, const char *prefix, struct row_list *sessions);
/* The session of the latest cell that passes the filter, or 0. */
int64_t ledger_latest_session(struct ledger *ledger, const struct cell_filter *filter);

/* False when there is none. Free it either way. */
bool ledger_load_generation(struct ledger *ledger, const char *generation_id,
                            struct generation *generation);
void stored_generation_free(struct generation *generation);
/* Adds the generation's members to an open JSON object. */
void generation_add_json(struct buf *out, const struct generation *generation);
/* Appends the ids of a session's generations, oldest first. */
void ledger_list_generations(struct ledger *ledger, int64_t session, struct strv *ids);

/* A stretch of a session that is missing from the record. */
struct gap {
    int64_t session;
    int64_t first_index; /* both 0 when only what happened between cells was lost */
    int64_t last_index;  /* 0 when it is not known */
    double noted;
    char cause[16]; /* backlog, removed or unwritten */
};

/* The gaps of one session, or of all for 0, oldest first. */
struct gap *ledger_load_gaps(struct ledger *ledger, int64_t session, size_t *count);
void gap_describe(struct buf *out, const struct gap *gap);
/* Appends a sentence, with its session, for each gap noted since a time. */
void ledger_describe_gaps(struct ledger *ledger, int64_t session, double since,
                          struct strv *sentences);

#endif
