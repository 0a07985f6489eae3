#include "ledger/read/cache.h"

#include "ledger/sql.h"

#define CELLS_BEFORE                                                                               \
    " FROM generations CROSS JOIN cells USING (session) CROSS JOIN attempts ON cell = cells.id"    \
    " WHERE generations.generation_id = ?1 AND attempts.generation_id = ?1 AND cells.id < ?2"      \
    " AND (executed OR cached_from IS NOT NULL OR state = 'running')"

void ledger_list_runs(struct ledger *ledger, const char *cache_key, size_t limit,
                      struct row_list *cells)
{
    struct query *rows =
        sql_query(ledger, "SELECT id FROM cells WHERE cache_key = ? ORDER BY id DESC LIMIT ?",
                  SQL_TEXT(cache_key), SQL_INT(limit));
    while (sql_next(rows))
        row_list_add(cells, sql_int(rows, 0));
}

void ledger_list_cells_before(struct ledger *ledger, const char *generation_id, int64_t before,
                              struct row_list *cells)
{
    struct query *rows = sql_query(ledger, "SELECT cells.id" CELLS_BEFORE " ORDER BY position",
                                   SQL_TEXT(generation_id), SQL_INT(before));
    while (sql_next(rows))
        row_list_add(cells, sql_int(rows, 0));
}

int64_t ledger_latest_actor(struct ledger *ledger, const char *generation_id, int64_t before)
{
    return sql_number(ledger,
                      "SELECT max(found) FROM (SELECT max(cells.id) AS found" CELLS_BEFORE
                      " UNION ALL SELECT max(cell) FROM bindings WHERE generation_id = ?1"
                      " AND cell < ?2)",
                      SQL_TEXT(generation_id), SQL_INT(before));
}

char *ledger_code_of(struct ledger *ledger, int64_t cell)
{
    return sql_string(ledger, "SELECT code FROM cells WHERE id = ?", SQL_INT(cell));
}

int64_t ledger_cached_from(struct ledger *ledger, int64_t cell)
{
    return sql_number(ledger,
                      "SELECT original.id FROM cells copy JOIN cells original"
                      " ON original.cell_id = copy.cached_from WHERE copy.id = ?",
                      SQL_INT(cell));
}
