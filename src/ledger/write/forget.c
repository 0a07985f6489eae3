#include "ledger/write/forget.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "ledger/connection.h"
#include "ledger/read/outputs.h"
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

static bool erase(struct ledger *ledger, const struct row_list *cells,
                  void (*erase_cell)(struct ledger *, int64_t, struct strv *))
{
    struct strv doomed = {0};
    sql_begin(ledger);
    for (size_t i = 0; i < cells->count; i++)
        erase_cell(ledger, cells->rows[i], &doomed);
    bool committed = sql_commit(ledger);
    for (size_t i = 0; committed && i < doomed.count; i++)
        if (unlink(doomed.items[i]) != 0 && errno != ENOENT)
            ledger_fail_system(ledger, errno);
    strv_free(&doomed);
    return ledger->fault == FAULT_NONE;
}

bool ledger_forget(struct ledger *ledger, const struct row_list *cells)
{
    sql_script(ledger, "PRAGMA secure_delete = ON");
    return erase(ledger, cells, forget_cell);
}

void ledger_list_cells_with_outputs(struct ledger *ledger, double before, struct row_list *cells)
{
    struct query *rows =
        sql_query(ledger,
                  "SELECT cell FROM attempts a WHERE allocated < ? AND state != 'running'"
                  " AND EXISTS (SELECT 1 FROM outputs WHERE cell = a.cell AND kind != ?)",
                  SQL_REAL(before), SQL_TEXT(output_kind_names[OUTPUT_GAP]));
    while (sql_next(rows))
        row_list_add(cells, sql_int(rows, 0));
}

void ledger_list_pinned_cells(struct ledger *ledger, struct row_list *cells)
{
    struct query *rows = sql_query(ledger, "SELECT id FROM cells WHERE pin");
    while (sql_next(rows))
        row_list_add(cells, sql_int(rows, 0));
}

static void drop_outputs(struct ledger *ledger, int64_t cell, struct strv *doomed)
{
    static const char mark[] =
        "[cellgate: this cell's output was dropped by `cellgate gc --before`.]\n";
    file_tables_drop_figures(ledger, cell, doomed);
    sql_run(ledger, "DELETE FROM outputs WHERE cell = ?", SQL_INT(cell));
    sql_run(
        ledger,
        "INSERT INTO outputs SELECT NULL, session, id, 0, ?, ?, NULL, 0, ? FROM cells WHERE id = ?",
        SQL_TEXT(output_kind_names[OUTPUT_GAP]), SQL_REAL(clock_wall()),
        SQL_BLOB(mark, sizeof mark - 1), SQL_INT(cell));
}

bool ledger_drop_outputs(struct ledger *ledger, const struct row_list *cells)
{
    return erase(ledger, cells, drop_outputs);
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
