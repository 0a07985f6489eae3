/* Why a ledger cannot be used, in words that name the way out. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "ledger/connection.h"

enum ledger_fault ledger_fault(const struct ledger *ledger)
{
    return ledger->fault;
}

const char *ledger_problem(const struct ledger *ledger)
{
    return ledger->problem;
}

void ledger_clear_fault(struct ledger *ledger)
{
    ledger->fault = FAULT_NONE;
    replace_string(&ledger->problem, NULL);
}

void ledger_fail(struct ledger *ledger, enum ledger_fault fault, const char *format, ...)
{
    if (ledger->fault != FAULT_NONE)
        return;
    va_list arguments;
    va_start(arguments, format);
    ledger->fault = fault;
    ledger->problem = xvasprintf(format, arguments);
    va_end(arguments);
}

void ledger_fail_damaged(struct ledger *ledger, const char *detail)
{
    ledger_fail(ledger, FAULT_DAMAGED,
                "The ledger %s is corrupt or truncated (%s), and was left as it is. To start "
                "afresh, move that folder aside; a kernel then makes a new one.",
                ledger->workspace->ledger, detail);
}

void ledger_fail_system(struct ledger *ledger, int cause)
{
    const char *folder = ledger->workspace->ledger;
    if (cause == ENOSPC || cause == EDQUOT)
        ledger_fail(ledger, FAULT_NO_ROOM,
                    "The disk that holds the ledger %s is full (%s). Free some space.", folder,
                    strerror(cause));
    else if (cause == EFBIG)
        ledger_fail(ledger, FAULT_NO_ROOM,
                    "The ledger %s is full: it has reached the file size limit (%s). Raise the "
                    "limit (ulimit -f).",
                    folder, strerror(cause));
    else if (cause == ENOENT)
        ledger_fail(ledger, FAULT_OTHER,
                    "The folder that holds the ledger %s was deleted or moved. Put it back, or "
                    "start the kernel again in a folder that exists.",
                    folder);
    else
        ledger_fail(ledger, FAULT_OTHER,
                    "The ledger %s cannot be used (%s). Mend that, or name another folder with the "
                    "`ledger` setting.",
                    folder, strerror(cause));
}

static bool file_size_is_limited(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* SQLite does not keep the errno of a write that failed during a commit. */
static int system_cause(struct ledger *ledger, int code)
{
    int cause = sqlite3_system_errno(ledger->db);
    bool growing =
        code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_SHMSIZE || code == SQLITE_IOERR_TRUNCATE;
    if (growing && file_size_is_limited())
        return EFBIG;
    if (cause == 0 && growing)
        return errno == EDQUOT || errno == ENOSPC ? errno : EIO;
    return cause ? cause : EIO;
}

void ledger_fail_sqlite(struct ledger *ledger, int code)
{
    const char *folder = ledger->workspace->ledger;
    if (code == SQLITE_READONLY && ledger->spares_older_kernel)
        ledger_fail(ledger, FAULT_LOCKED,
                    "A kernel of an older cellgate still records in the ledger %s, so this one can "
                    "only read it. Shut that kernel down or restart it, and try again.",
                    folder);
    switch (code & 0xFF) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        ledger_fail(ledger, FAULT_LOCKED,
                    "The ledger %s is locked: another program has held its database for too long. "
                    "Close that program, or wait for it to finish.",
                    folder);
        break;
    case SQLITE_FULL:
        ledger_fail_system(ledger, ENOSPC);
        break;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        ledger_fail_damaged(ledger, sqlite3_errstr(code));
        break;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        ledger_fail_system(ledger, system_cause(ledger, code));
        break;
    default:
        ledger_fail(ledger, FAULT_OTHER,
                    "The ledger %s cannot be used (%s). Run `cellgate check`, or move that folder "
                    "aside to start afresh.",
                    folder, sqlite3_errmsg(ledger->db));
    }
}
