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

/* Writers wait while a restart waits for readers, so it soon gives up. */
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

static bool checkpoint(struct ledger *ledger, int mode)
{
    int frames = 0;
    int folded = 0;
    return ledger->fault == FAULT_NONE &&
           sqlite3_wal_checkpoint_v2(ledger->db, NULL, mode, &frames, &folded) == SQLITE_OK &&
           folded == frames;
}

/*
 * The bulk is copied while kernels go on writing, but a WAL starts again only if it is caught up,
 * which takes holding them off for the rest. The commit that starts it syncs, so it is made here
 * and not left to a kernel's loop.
 */
void wal_checkpoint(struct ledger *ledger)
{
    if (ledger->fault != FAULT_NONE)
        return;
    double patience = ledger->patience;
    ledger->patience = RESTART_PATIENCE;
    if (checkpoint(ledger, SQLITE_CHECKPOINT_PASSIVE) &&
        checkpoint(ledger, SQLITE_CHECKPOINT_RESTART))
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

bool wal_empty_wal(struct ledger *ledger)
{
    return checkpoint(ledger, SQLITE_CHECKPOINT_TRUNCATE);
}
