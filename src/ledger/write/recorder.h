/*
 * The ledger as a kernel writes it: in order, without ever making the loop wait. What cannot be
 * written waits in bounded memory and is written when it can be; what had to be dropped is marked.
 */
#ifndef CELLGATE_LEDGER_WRITE_RECORDER_H
#define CELLGATE_LEDGER_WRITE_RECORDER_H

#include "base/blob.h"
#include "base/json.h"
#include "base/loop.h"
#include "ledger/workspace.h"
#include "record/generation.h"

struct ledger;
struct recorder;

struct session {
    const char *id;
    const char *notebook; /* NULL when the client did not say */
    enum language language;
};

/*
 * `cause` is NULL once committed, else all that the user is to be told of why it is not. The first
 * commit after the ledger was deleted has one too, though it is made.
 */
typedef void recorder_done_fn(void *context, const char *cause);

/* Opens the ledger off the loop. The workspace and the settings must outlive the recorder. */
struct recorder *recorder_new(struct loop *loop, const struct workspace *workspace,
                              const struct settings *settings, const struct session *session);
/* Writes what waits, ends the session and closes. Pending callbacks are called first. */
void recorder_destroy(struct recorder *recorder);

/* Commits the attempt and its source. The record is read during the call only. */
void recorder_allocate(struct recorder *recorder, const struct record *record,
                       recorder_done_fn *done, void *context);
/* The generation, `executed` or a milestone changed; written within a second. */
void recorder_progress(struct recorder *recorder, const struct record *record);
/*
 * For an allocated cell. Commits the ending, the capture and the cell's remaining output at once.
 * Keeps a reference: the caller no longer changes the record. When the commit fails and `strict` is
 * set, the record's state becomes record_failed, before `done` and in what is written later.
 */
void recorder_finish(struct recorder *recorder, struct record *record, bool strict,
                     recorder_done_fn *done, void *context);

/*
 * Output, written within a second. A NULL record means the session's background. `text` is valid
 * UTF-8. `content` is an iopub message's, as the runner sent it, so it may be anything; the types
 * are display_data, update_display_data, execute_result, error and clear_output.
 */
void recorder_stream(struct recorder *recorder, const struct record *record, bool is_stderr,
                     const char *text, size_t size);
void recorder_output(struct recorder *recorder, const struct record *record, const char *msg_type,
                     struct blob *content);
bool recorder_keeps_outputs(const struct recorder *recorder);
/* How often the ledger was opened after a fault. Each time, its folder may be a new one. */
unsigned recorder_reopenings(const struct recorder *recorder);
/* True while so much output waits for a working disk that the caller should hold back more. */
bool recorder_is_congested(const struct recorder *recorder);

/* Inserts or updates; read during the call only. */
void recorder_generation(struct recorder *recorder, const struct generation *generation);
/*
 * Something ran outside any cell, after the latest one. `kind` is "callback" (a widget's code ran
 * in that generation), "files", or "attach" (the kernel gave its client to an earlier one). Takes
 * the capture's contents; `capture` may be NULL.
 */
void recorder_background(struct recorder *recorder, const char *kind, const char *generation_id,
                         struct capture *capture);
/* More of a cell's work, done after its own capture was. Takes the capture's contents. */
void recorder_job(struct recorder *recorder, const char *cell_id, struct capture *capture);

/* Answers a history_request's content. `history` is the reply's JSON array, "[]" on failure. */
typedef void recorder_history_fn(void *context, const struct buf *history);
void recorder_history(struct recorder *recorder, const json_t *request, recorder_history_fn *done,
                      void *context);

/*
 * Has `read` look at the ledger off the loop, unless that is not open, and then calls `done`.
 * `notebook` is its present path, or NULL.
 */
typedef void recorder_read_fn(void *context, struct ledger *ledger, int64_t session,
                              const char *notebook);
void recorder_read(struct recorder *recorder, recorder_read_fn *read, loop_fn *done, void *context);

#endif
