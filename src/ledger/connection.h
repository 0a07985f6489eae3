/* The inside of a connection, for the files that open, write and maintain one. */
#ifndef CELLGATE_LEDGER_CONNECTION_H
#define CELLGATE_LEDGER_CONNECTION_H

#include <sqlite3.h>
#include <sys/stat.h>

#include "ledger/sql.h"

#define LEDGER_DATABASE "ledger.db"

struct ledger {
    const struct workspace *workspace;
    char *path;
    int folder;
    struct stat opened; /* the database file when it was opened */
    sqlite3 *db;
    struct query *queries;

    bool on_network;
    bool spares_older_kernel; /* and so reads a copy of the database */
    bool uses_wal;
    ino_t wal_inode;
    int wal_frames; /* after this connection's latest commit */

    double patience; /* seconds to wait for a lock */
    double waiting_since;

    enum ledger_fault fault;
    char *problem;
};

/* A connection that is not yet open. */
NEVER_NULL struct ledger *ledger_new(const struct workspace *workspace, double patience);
/* Opens the database, checks its format and settles its journal; abandons nothing. */
void ledger_connect(struct ledger *ledger, enum ledger_opening opening);
/* Opens one file, and no more. */
void ledger_attach(struct ledger *ledger, const char *path, int flags);
void ledger_attach_read_only(struct ledger *ledger);
/* Makes the folder's database unless another process has. A database appears only when whole. */
void ledger_create(struct ledger *ledger);

/* Sleeps a little, and says whether patience remains. `tries` counts from 0. */
bool ledger_wait(struct ledger *ledger, int tries);
/* Fails the connection if its files are no longer the ones at their paths. */
void ledger_confirm_file(struct ledger *ledger);

/* Each fails the connection with the sentence for its cause. */
void ledger_fail_sqlite(struct ledger *ledger, int code);
void ledger_fail_system(struct ledger *ledger, int cause);
void ledger_fail_damaged(struct ledger *ledger, const char *detail);

void sql_free_queries(struct ledger *ledger);

#endif
