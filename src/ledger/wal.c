#include "ledger/wal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "ledger/connection.h"

/* A checkpoint is soon tried again, so it does not wait long for a lock. */
#define RESTART_PATIENCE 0.05

/* SQLite keeps no lock on the WAL itself, so closing this descriptor releases none. */
void wal_sync(const struct workspace *workspace)
{
    char *path = xasprintf("%s/" LEDGER_DATABASE "-wal", workspace->ledger);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0 && fdatasync(fd) != 0)
        log_diagnostic("-", "cannot sync %s: %s", path, strerror(errno));
    fs_close(&fd);
    free(path);
}

/*
 * In SQLite before 3.51.3 (but 3.44.6 and 3.50.7), a commit that starts the WAL again just as a
 * checkpoint begins makes later checkpoints skip frames, which corrupts the database. The modes
 * that take the write lock are no safer, since they go on without it when it is busy.
 *
 * So a guard, a second connection, has a transaction open throughout. If it reads from the WAL,
 * the WAL cannot start again. If it reads from the database alone, no frame can be folded in.
 */
static int checkpoint(struct ledger *ledger, struct ledger *guard, void (*begin)(struct ledger *),
                      int mode)
{
    int frames = 0;
    int folded = 0;
    begin(guard);
    sql_number(guard, "PRAGMA user_version");
    int code = guard->fault == FAULT_NONE
                   ? sqlite3_wal_checkpoint_v2(ledger->db, NULL, mode, &frames, &folded)
                   : SQLITE_BUSY;
    sql_commit(guard);
    return code == SQLITE_OK && folded != frames ? SQLITE_BUSY : code;
}

/*
 * The bulk is copied while kernels go on writing, but a WAL starts again only if it is caught up,
 * which takes holding them off for the rest. Returns SQLite's code.
 */
static int fold(struct ledger *ledger, bool truncates)
{
    struct ledger *guard = ledger_new(ledger->workspace, ledger->patience);
    ledger_attach(guard, ledger->path, SQLITE_OPEN_READWRITE);
    double patience = ledger->patience;
    ledger->patience = 0;
    checkpoint(ledger, guard, sql_begin_reading, SQLITE_CHECKPOINT_PASSIVE);
    int code = checkpoint(ledger, guard, sql_begin, SQLITE_CHECKPOINT_PASSIVE);
    if (code == SQLITE_OK && truncates)
        code = checkpoint(ledger, guard, sql_begin_reading, SQLITE_CHECKPOINT_TRUNCATE);
    ledger->patience = patience;
    ledger_close(guard);
    return code;
}

/* The commit that starts the WAL again syncs, so it is made here and not left to a kernel's loop.
 */
void wal_checkpoint(struct ledger *ledger)
{
    if (ledger->fault != FAULT_NONE)
        return;
    double patience = ledger->patience;
    ledger->patience = RESTART_PATIENCE;
    if (fold(ledger, false) == SQLITE_OK)
        sql_run(ledger, "UPDATE ledger SET checkpointed = ?", SQL_REAL(clock_wall()));
    ledger->patience = patience;
    ledger_clear_fault(ledger);
}

void wal_checkpoint_apart(const struct workspace *workspace)
{
    struct ledger *ledger = ledger_new(workspace, RESTART_PATIENCE);
    ledger_connect(ledger, LEDGER_EXISTING);
    wal_checkpoint(ledger);
    ledger_close(ledger);
}

void wal_empty(struct ledger *ledger)
{
    double deadline = clock_monotonic() + ledger->patience;
    int code = ledger->fault == FAULT_NONE ? fold(ledger, true) : SQLITE_OK;
    for (int tries = 0; (code & 0xFF) == SQLITE_BUSY && clock_monotonic() < deadline; tries++) {
        ledger_wait(ledger, tries);
        code = fold(ledger, true);
    }
    if (code != SQLITE_OK)
        ledger_fail_sqlite(ledger, code);
}
