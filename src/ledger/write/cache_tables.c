/* The columns of `cells` that the cache keeps. record/record.h explains them. */
#include "ledger/table_group.h"

static const char schema_2[] =
    "ALTER TABLE cells ADD COLUMN cached_from TEXT;"
    "ALTER TABLE cells ADD COLUMN cache_key TEXT;"
    "ALTER TABLE cells ADD COLUMN cache_facts TEXT;"
    "CREATE INDEX cells_by_cache_key ON cells (cache_key) WHERE cache_key IS NOT NULL;";

static void finish(struct ledger *ledger, int64_t session, int64_t cell,
                   const struct record *record)
{
    if (record->cache_facts != NULL)
        sql_run(ledger,
                "UPDATE cells SET cached_from = ?, cache_key = ?, cache_facts = ? WHERE id = ?",
                sql_unless_empty(record->cached_from), SQL_TEXT(record->cache_key),
                SQL_TEXT(record->cache_facts), SQL_INT(cell));
}

static void forget(struct ledger *ledger, int64_t cell, struct strv *doomed)
{
    sql_run(ledger, "UPDATE cells SET cache_key = NULL, cache_facts = NULL WHERE id = ?",
            SQL_INT(cell));
}

const struct table_group cache_tables = {.schema_2 = schema_2, .finish = finish, .forget = forget};
