/* Writes one session's entries into the ledger. It runs on one thread at a time. */
#ifndef CELLGATE_LEDGER_WRITE_WRITER_H
#define CELLGATE_LEDGER_WRITE_WRITER_H

#include "ledger/write/entry.h"

struct scribe {
    const struct workspace *workspace;
    const struct settings *settings;
    char session_id[UUID_SIZE];
    char *notebook;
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

void scribe_init(struct scribe *scribe, const struct workspace *workspace,
                 const struct settings *settings, const struct session *session);
void scribe_free(struct scribe *scribe);

/*
 * Each moves what it commits from `batch` to `written`, in order, and returns whether that was all.
 * The first never waits, syncs or opens anything; the second does all three as need be, and leaves
 * the cause of a failure in `fault` and `problem`.
 */
bool scribe_try(struct scribe *scribe, struct entries *batch, struct entries *written);
bool scribe_write(struct scribe *scribe, struct entries *batch, struct entries *written,
                  double patience);
/* Commits the end of the session. */
void scribe_end_session(struct scribe *scribe, double patience);

/* The statements for one entry, inside a transaction. */
void scribe_put(struct scribe *scribe, int64_t session, const struct entry *entry);
/* Adds the session's row, or takes it up again, and returns it. Inside a transaction. */
int64_t scribe_put_session(struct scribe *scribe);

#endif
