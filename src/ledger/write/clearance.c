#include "ledger/write/clearance.h"

#include "ledger/sql.h"

int64_t ledger_last_replaced(struct ledger *ledger, const char *path)
{
    return sql_number(ledger,
                      "SELECT old FROM changes WHERE path = ? ORDER BY capture DESC LIMIT 1",
                      SQL_TEXT(path));
}

void ledger_record_clearance(struct ledger *ledger, int64_t capture, const struct map *cleared)
{
    if (cleared->count == 0)
        return;
    sql_begin(ledger);
    for (size_t i = 0; i < cleared->count; i++) {
        const int64_t *version = map_at(cleared, i);
        sql_run(ledger,
                "UPDATE changes INDEXED BY changes_of_path SET old = ?"
                " WHERE path = ? AND capture = ? AND old IS NULL",
                SQL_INT(*version), SQL_TEXT(map_key(version)), SQL_INT(capture));
    }
    sql_commit(ledger);
}
