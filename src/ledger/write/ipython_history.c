#include "ledger/write/ipython_history.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "ledger/ledger.h"

#define OF_CELL                                                                                    \
    " WHERE line = %lld AND session IN (SELECT session FROM sessions WHERE remark = %Q);"

char *ipython_forgotten_list(const struct workspace *workspace, const char *session_id)
{
    return xasprintf("%s/forgotten/%s", workspace->ledger, session_id);
}

bool ipython_history_bar(const struct workspace *workspace, const struct record *record)
{
    /* The id is a ledger's word, and a ledger can come from anywhere. */
    if (strchr(record->session_id, '/') != NULL) {
        errno = EINVAL;
        return false;
    }
    char *path = ipython_forgotten_list(workspace, record->session_id);
    int fd = fs_make_parents(path, 0700)
                 ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600)
                 : -1;
    bool done = fd >= 0 && dprintf(fd, "%" PRId64 "\n", record->execution_count) > 0;
    int cause = errno;
    fs_close(&fd);
    free(path);
    errno = cause;
    return done;
}

/* As in the ledger, only VACUUM reaches the copies that splitting a page left behind. */
static int erase(sqlite3 *db, const struct record *record)
{
    long long line = record->execution_count;
    char *script = sqlite3_mprintf("PRAGMA secure_delete = ON; DELETE FROM history" OF_CELL
                                   "DELETE FROM output_history" OF_CELL "VACUUM",
                                   line, record->session_id, line, record->session_id);
    sqlite3_busy_timeout(db, (int)(LEDGER_PATIENCE * 1000));
    int code = script ? sqlite3_exec(db, script, NULL, NULL, NULL) : SQLITE_NOMEM;
    sqlite3_free(script);
    return code == SQLITE_OK
               ? sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL)
               : code;
}

char *ipython_history_erase(const char *file, const struct record *record)
{
    struct stat status;
    if (stat(file, &status) != 0)
        return errno == ENOENT ? NULL : xstrdup(strerror(errno));
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return NULL;
    sqlite3 *db = NULL;
    int code = sqlite3_open_v2(file, &db, SQLITE_OPEN_READWRITE, NULL);
    if (code == SQLITE_OK)
        code = erase(db, record);
    char *cause = code == SQLITE_OK ? NULL : xstrdup(sqlite3_errmsg(db));
    sqlite3_close(db);
    return cause;
}
