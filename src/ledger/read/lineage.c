/* The questions that lineage asks of the tables of files and sessions. */
#include "ledger/read/lineage.h"

#include <stdlib.h>

#include "ledger/sql.h"

static void collect_rows(struct query *rows, struct row_list *list)
{
    while (sql_next(rows))
        row_list_add(list, sql_int(rows, 0));
}

int64_t ledger_original_cell(struct ledger *ledger, int64_t cell)
{
    return sql_number(ledger,
                      "SELECT coalesce(original.id, copy.id) FROM cells copy"
                      " LEFT JOIN cells original ON original.cell_id = copy.replay_of"
                      " WHERE copy.id = ?",
                      SQL_INT(cell));
}

int64_t ledger_cell_by_count(struct ledger *ledger, int64_t before, int64_t count)
{
    return sql_number(ledger,
                      "SELECT old.id FROM cells new CROSS JOIN cells old"
                      " ON old.session = new.session AND old.position < new.position"
                      " WHERE new.id = ? AND old.execution_count = ? AND old.origin != 'system'"
                      " ORDER BY old.position DESC LIMIT 1",
                      SQL_INT(before), SQL_INT(count));
}

int64_t ledger_capture_of_cell(struct ledger *ledger, int64_t cell)
{
    return sql_number(ledger, "SELECT id FROM captures WHERE cell = ?", SQL_INT(cell));
}

int64_t ledger_cell_before_capture(struct ledger *ledger, int64_t capture)
{
    return sql_number(ledger,
                      "SELECT cells.id FROM captures JOIN background b ON b.id = background"
                      " JOIN cells ON cells.session = b.session AND position = after_position"
                      " WHERE captures.id = ?",
                      SQL_INT(capture));
}

int64_t ledger_cell_of_capture(struct ledger *ledger, int64_t capture)
{
    int64_t cell = sql_number(ledger, "SELECT cell FROM captures WHERE id = ?", SQL_INT(capture));
    return cell != 0 ? cell : ledger_cell_before_capture(ledger, capture);
}

int64_t ledger_input_at(struct ledger *ledger, int64_t capture, const char *path)
{
    return sql_number(
        ledger,
        "SELECT version FROM versions CROSS JOIN inputs ON version = versions.id"
        " WHERE path = ? AND input_set = (SELECT input_set FROM captures WHERE id = ?)",
        SQL_TEXT(path), SQL_INT(capture));
}

bool ledger_cell_used_socket(struct ledger *ledger, int64_t cell)
{
    return sql_number(ledger, "SELECT sent_on_socket FROM attempts WHERE cell = ?", SQL_INT(cell));
}

bool ledger_has_receipt(struct ledger *ledger, int64_t version)
{
    return sql_number(
        ledger,
        "SELECT 1 FROM versions CROSS JOIN receipts r ON r.capture >= writer"
        " AND r.path = versions.path AND r.sha256 = coalesce(versions.sha256, r.sha256)"
        " WHERE id = ? LIMIT 1",
        SQL_INT(version));
}

void ledger_list_inputs(struct ledger *ledger, int64_t capture, struct row_list *versions)
{
    collect_rows(sql_query(ledger,
                           "SELECT version FROM capture_inputs WHERE capture = ? ORDER BY position",
                           SQL_INT(capture)),
                 versions);
}

void ledger_list_startup_inputs(struct ledger *ledger, const char *generation_id,
                                struct row_list *versions)
{
    collect_rows(
        sql_query(ledger,
                  "SELECT version FROM generations g JOIN background b USING (session)"
                  " JOIN captures ON captures.background = b.id JOIN inputs USING (input_set)"
                  " WHERE g.generation_id = ?1 AND b.time >= g.started AND after_position <"
                  " (SELECT min(position) FROM cells JOIN attempts ON cell = cells.id"
                  "  WHERE session = g.session AND attempts.generation_id = ?1)"
                  " ORDER BY captures.id, inputs.position",
                  SQL_TEXT(generation_id)),
        versions);
}

void ledger_list_all_changes(struct ledger *ledger, int64_t capture, struct row_list *before,
                             struct row_list *after)
{
    struct query *rows =
        sql_query(ledger, "SELECT old, new FROM changes WHERE capture = ? ORDER BY position",
                  SQL_INT(capture));
    while (sql_next(rows)) {
        row_list_add(before, sql_int(rows, 0));
        row_list_add(after, sql_int(rows, 1));
    }
}

#define BY_KERNEL "kind IN ('cell', 'background')"

/* A file that is too large to hash is known again by its size and time. */
int64_t ledger_made_version(struct ledger *ledger, int64_t version)
{
    if (sql_number(ledger,
                   "SELECT " BY_KERNEL " FROM versions JOIN captures ON captures.id = writer"
                   " WHERE versions.id = ?",
                   SQL_INT(version)))
        return version;
    return sql_number(ledger,
                      "SELECT old.id FROM versions new CROSS JOIN versions old"
                      " ON old.path = new.path AND old.seen <= new.seen AND coalesce("
                      "old.sha256 = new.sha256, old.size = new.size AND old.mtime_ns = new.mtime_ns"
                      " AND (SELECT kind FROM captures WHERE id = new.writer) = 'restore')"
                      " CROSS JOIN captures ON captures.id = old.writer"
                      " WHERE new.id = ? AND " BY_KERNEL " ORDER BY old.seen DESC LIMIT 1",
                      SQL_INT(version));
}

/* An edit from outside leaves a file its maker's output, while a restore takes it from them. */
int64_t ledger_latest_made_version(struct ledger *ledger, const char *path)
{
    int64_t made = ledger_made_version(ledger, ledger_latest_version(ledger, path));
    if (made != 0)
        return made;
    return ledger_made_version(
        ledger, sql_number(ledger,
                           "SELECT id FROM versions WHERE path = ? AND writer NOTNULL"
                           " ORDER BY seen DESC, id DESC LIMIT 1",
                           SQL_TEXT(path)));
}

void ledger_list_output_paths(struct ledger *ledger, struct strv *paths)
{
    struct query *rows =
        sql_query(ledger, "SELECT path FROM capture_outputs JOIN versions ON id = version"
                          " GROUP BY path ORDER BY max(version)");
    while (sql_next(rows))
        strv_add(paths, sql_text(rows, 0));
}

void ledger_list_figure_cells(struct ledger *ledger, const char *path, struct row_list *cells)
{
    collect_rows(sql_query(ledger,
                           "SELECT DISTINCT cell FROM figures JOIN captures ON id = capture"
                           " WHERE cell IS NOT NULL AND path = coalesce(?, path) ORDER BY cell",
                           SQL_TEXT(path)),
                 cells);
}

#define FRONTEND_CELLS                                                                             \
    " frontend_cell_id || ' ' || coalesce(notebook, folder) FROM cells"                            \
    " JOIN sessions ON sessions.id = session JOIN attempts ON cell = cells.id"

void ledger_map_latest_runs(struct ledger *ledger, struct map *runs)
{
    struct query *rows = sql_query(ledger, "SELECT cells.id," FRONTEND_CELLS
                                           " WHERE frontend_cell_id != '' AND executed"
                                           " AND forgotten IS NULL AND NOT is_command"
                                           " AND origin IN ('user', 'agent') ORDER BY cells.id");
    while (sql_next(rows))
        *map_number(runs, sql_text(rows, 1)) = sql_int(rows, 0);
}

int64_t ledger_latest_run(struct ledger *ledger, const struct map *runs, int64_t cell)
{
    char *key = sql_string(ledger, "SELECT" FRONTEND_CELLS " WHERE cells.id = ?",
                           SQL_INT(ledger_original_cell(ledger, cell)));
    int64_t latest = key ? map_number_or(runs, key, 0) : 0;
    free(key);
    return latest;
}

/* Where the client names no notebook, the folder and the language have to stand for it. */
int64_t ledger_previous_session(struct ledger *ledger, int64_t session)
{
    return sql_number(ledger,
                      "SELECT old.id FROM sessions new CROSS JOIN sessions old"
                      " WHERE new.id = ? AND old.id < new.id AND old.state != 'running'"
                      " AND old.notebook IS new.notebook AND old.folder = new.folder"
                      " AND (new.notebook IS NOT NULL OR old.language = new.language)"
                      " AND NOT EXISTS (SELECT 1 FROM cells WHERE session = old.id AND position = 1"
                      "  AND action_group_id GLOB '" REFRESH_GROUP_PREFIX "*')"
                      " AND NOT EXISTS (SELECT 1 FROM background WHERE session = old.id"
                      "  AND kind = 'attach')"
                      " ORDER BY old.id DESC LIMIT 1",
                      SQL_INT(session));
}
