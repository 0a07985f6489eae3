/* ledger/read/snapshots.h explains these tables. */
#include <stdlib.h>

#include "base/clock.h"
#include "ledger/table_group.h"
#include "ledger/write/snapshots.h"

static const char schema_2[] =
    "CREATE TABLE snapshots (generation_id TEXT NOT NULL, cell INTEGER NOT NULL,"
    " PRIMARY KEY (generation_id, cell)) WITHOUT ROWID;"
    "CREATE TABLE saved_groups (id INTEGER PRIMARY KEY AUTOINCREMENT, generation_id TEXT NOT NULL,"
    " since INTEGER NOT NULL, until INTEGER NOT NULL, saved REAL NOT NULL, manifest TEXT NOT NULL);"
    "CREATE INDEX saved_groups_of_generation ON saved_groups (generation_id, until);"
    "CREATE TABLE saved_names (generation_id TEXT NOT NULL, name TEXT NOT NULL,"
    " saved_group INTEGER NOT NULL, PRIMARY KEY (generation_id, name, saved_group)) WITHOUT ROWID;"
    "CREATE INDEX names_of_saved_group ON saved_names (saved_group);"
    "CREATE TABLE rewinds (cell INTEGER PRIMARY KEY REFERENCES cells, kind INTEGER NOT NULL,"
    " target INTEGER NOT NULL, parts INTEGER NOT NULL, capture INTEGER);";

static void check(struct ledger *ledger, struct strv *problems)
{
    struct query *rows = sql_query(ledger, "SELECT id FROM saved_groups WHERE since > until"
                                           " OR NOT json_valid(manifest) OR (generation_id, since)"
                                           " NOT IN (SELECT generation_id, cell FROM snapshots)");
    while (sql_next(rows))
        strv_push(problems, xasprintf("Row %lld of the saved variables is damaged.",
                                      (long long)sql_int(rows, 0)));
}

const struct table_group snapshot_tables = {.schema_2 = schema_2, .check = check};

static void add_group(struct ledger *ledger, const char *generation_id, int64_t cell,
                      const json_t *manifest)
{
    struct buf text = {0};
    json_add_value(&text, manifest);
    int64_t group = sql_insert(ledger, "INSERT INTO saved_groups VALUES (NULL, ?, ?, ?, ?, ?)",
                               SQL_TEXT(generation_id), SQL_INT(cell), SQL_INT(ROW_END),
                               SQL_REAL(clock_wall()), SQL_TEXT(text.data));
    buf_free(&text);
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(manifest, "names"), i, entry)
        sql_run(ledger, "INSERT OR IGNORE INTO saved_names VALUES (?, ?, ?)",
                SQL_TEXT(generation_id), SQL_TEXT(json_text(entry, "name")), SQL_INT(group));
}

bool ledger_record_snapshot(struct ledger *ledger, const char *generation_id, int64_t cell,
                            const struct row_list *kept, const json_t *manifests)
{
    struct buf ids = {0};
    for (size_t i = 0; i < kept->count; i++)
        buf_printf(&ids, "%c%lld", i ? ',' : '[', (long long)kept->rows[i]);
    buf_puts(&ids, kept->count ? "]" : "[]");
    sql_begin(ledger);
    sql_run(ledger, "INSERT OR IGNORE INTO snapshots VALUES (?, ?)", SQL_TEXT(generation_id),
            SQL_INT(cell));
    sql_run(ledger,
            "UPDATE saved_groups SET until = ? WHERE generation_id = ? AND until = ?"
            " AND id NOT IN (SELECT value FROM json_each(?))",
            SQL_INT(cell), SQL_TEXT(generation_id), SQL_INT(ROW_END), SQL_TEXT(ids.data));
    for (size_t i = 0; i < json_array_size(manifests); i++)
        add_group(ledger, generation_id, cell, json_array_get(manifests, i));
    bool is_recorded = sql_commit(ledger);
    buf_free(&ids);
    return is_recorded;
}

bool ledger_record_rewind(struct ledger *ledger, int64_t cell, const struct rewind *rewind,
                          const struct rebinding *rebindings, size_t count)
{
    sql_begin(ledger);
    if (rewind->kind != REWIND_NONE)
        sql_run(ledger, "INSERT OR REPLACE INTO rewinds VALUES (?, ?, ?, ?, ?)", SQL_INT(cell),
                SQL_INT(rewind->kind), SQL_INT(rewind->target), SQL_INT(rewind->parts),
                sql_unless_zero(rewind->capture));
    for (const struct rebinding *each = rebindings; each < rebindings + count; each++)
        sql_run(ledger, "INSERT OR REPLACE INTO bindings VALUES (?, ?, ?, ?, ?, ?)",
                SQL_TEXT(each->generation_id), SQL_TEXT(each->name), SQL_INT(cell),
                SQL_INT(each->binding.kind), SQL_INT(each->binding.imported),
                SQL_INT(each->binding.cell));
    return sql_commit(ledger);
}

bool ledger_erase_snapshots(struct ledger *ledger, int64_t cell, struct strv *manifests)
{
    sql_begin(ledger);
    struct query *rows = sql_query(
        ledger,
        "WITH RECURSIVE reached (session) AS (SELECT session FROM cells WHERE id = ?1 UNION"
        " SELECT taker.session FROM reached JOIN cells maker USING (session)"
        " JOIN bindings ON bindings.source = maker.id JOIN cells taker ON taker.id = bindings.cell)"
        " DELETE FROM saved_groups WHERE since >= ?1 AND generation_id IN"
        " (SELECT generation_id FROM generations JOIN reached USING (session)) RETURNING manifest",
        SQL_INT(cell));
    while (sql_next(rows))
        strv_add(manifests, sql_text(rows, 0));
    sql_run(ledger,
            "DELETE FROM saved_names WHERE saved_group NOT IN (SELECT id FROM saved_groups)");
    return sql_commit(ledger);
}
