/* Writes one session's entries into the ledger. It runs on one thread at a time. */
#ifndef CELLGATE_LEDGER_WRITE_WRITER_H
#define CELLGATE_LEDGER_WRITE_WRITER_H

#include "ledger/write/entry.h"
#include "ledger/write/notebook_name.h"

struct writer {
    const struct workspace *workspace;
    const struct settings *settings;
    char session_id[UUID_SIZE];
    struct notebook_name notebook;
    char *folder;
    enum language language;
    double started;

    struct ledger *ledger; /* NULL while it is not open */
    int64_t session;       /* its row there; 0 until that is committed */
    int64_t written;       /* the highest index that any database was given */
    bool noted_unwritten;
    /* A new database is told of the runners that still live. */
    struct generation *generations[LANGUAGE_COUNT];

    enum ledger_fault fault; /* of the latest write */
    char *problem;
    char *refused_file; /* the state of a file that was found damaged, which stays untouched */
};

void writer_init(struct writer *writer, const struct workspace *workspace,
                 const struct settings *settings, const struct session *session);
void writer_free(struct writer *writer);

/*
 * Each moves what it commits from `batch` to `written`, in order, and returns whether that was all.
 * The first never waits, syncs or opens anything; the second does all three as need be, and leaves
 * the cause of a failure in `fault` and `problem`.
 */
bool writer_try(struct writer *writer, struct entries *batch, struct entries *written);
bool writer_write(struct writer *writer, struct entries *batch, struct entries *written,
                  double patience);
/* Commits the end of the session. */
void writer_end_session(struct writer *writer, double patience);

/* The statements for one entry, inside a transaction. */
void writer_put(struct writer *writer, int64_t session, const struct entry *entry);
/* Adds a cell that is running, and returns its row. */
int64_t writer_put_cell(struct ledger *ledger, int64_t session, const struct record *record);
/* Adds a job's work to a cell that no kernel is running. */
void writer_extend_cell(struct ledger *ledger, int64_t cell, const struct capture *capture,
                        double time);
/* Adds the session's row, or takes it up again, and returns it. Inside a transaction. */
int64_t writer_put_session(struct writer *writer);

#endif
