#include "ledger/write/forget.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "ledger/connection.h"
#include "ledger/table_group.h"
#include "ledger/wal.h"

/* What a cell's threads printed after it ended goes with it. */
static void forget_cell(struct ledger *ledger, int64_t cell, struct strv *doomed)
{
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->forget != NULL)
            table_groups[i]->forget(ledger, cell, doomed);
    sql_run(ledger, "DELETE FROM outputs WHERE cell = ?", SQL_INT(cell));
    sql_run(ledger,
            "UPDATE cells SET forgotten = coalesce(forgotten, ?), title = '(forgotten)', code = '',"
            " user_expressions = NULL, names = NULL, submission = NULL WHERE id = ?",
            SQL_REAL(clock_wall()), SQL_INT(cell));
}

bool ledger_forget(struct ledger *ledger, const struct row_list *cells)
{
    struct strv doomed = {0};
    sql_script(ledger, "PRAGMA secure_delete = ON");
    sql_begin(ledger);
    for (size_t i = 0; i < cells->count; i++)
        forget_cell(ledger, cells->rows[i], &doomed);
    bool committed = sql_commit(ledger);
    for (size_t i = 0; committed && i < doomed.count; i++)
        if (unlink(doomed.items[i]) != 0 && errno != ENOENT)
            ledger_fail_system(ledger, errno);
    strv_free(&doomed);
    return ledger->fault == FAULT_NONE;
}

/*
 * secure_delete clears a row where it lies, but not the copies that splitting a page left in its
 * unused middle. VACUUM builds every page anew.
 */
bool ledger_scrub(struct ledger *ledger)
{
    sql_script(ledger, "VACUUM");
    if (ledger->uses_wal)
        wal_empty(ledger);
    return ledger->fault == FAULT_NONE;
}
