#include "ledger/read/notebooks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "ledger/read/lineage.h"
#include "ledger/sql.h"

void ledger_list_notebook_sessions(struct ledger *ledger, int64_t session, bool with_orphans,
                                   struct row_list *sessions)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT id, id = ?1 OR notebook = (SELECT notebook FROM sessions WHERE id = ?1), notebook"
        " FROM sessions WHERE id = ?1 OR notebook IS NOT NULL ORDER BY id = ?1 DESC, id DESC",
        SQL_INT(session));
    while (sql_next(rows))
        if (sql_int(rows, 1) || (with_orphans && access(sql_text(rows, 2), F_OK) != 0))
            row_list_add(sessions, sql_int(rows, 0));
}

void ledger_list_latest_runs(struct ledger *ledger, const struct row_list *sessions,
                             const struct strv *frontend_ids, struct row_list *cells)
{
    struct map wanted = {0};
    for (size_t i = 0; i < frontend_ids->count; i++)
        *map_number(&wanted, frontend_ids->items[i]) = true;
    size_t left = wanted.count;
    for (size_t i = 0; i < sessions->count && left > 0; i++) {
        struct query *rows = sql_query(ledger,
                                       "SELECT id, frontend_cell_id FROM cells WHERE session = ?"
                                       " AND frontend_cell_id IS NOT NULL ORDER BY position DESC",
                                       SQL_INT(sessions->rows[i]));
        while (left > 0 && sql_next(rows)) {
            if (!map_number_or(&wanted, sql_text(rows, 1), false))
                continue;
            *map_number(&wanted, sql_text(rows, 1)) = false;
            row_list_add(cells, sql_int(rows, 0));
            left--;
        }
        sql_end(rows);
    }
    map_free(&wanted);
}

static bool is_in_any(const struct map *folders, const char *path)
{
    char *parent = xstrdup(path);
    bool found = false;
    for (char *slash; !found && (slash = strrchr(parent, '/')) != NULL;) {
        *slash = '\0';
        found = map_find(folders, parent) != NULL;
    }
    free(parent);
    return found;
}

void ledger_list_losses(struct ledger *ledger, int64_t cell, struct strv *overwritten,
                        struct strv *deleted)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT c.path, c.new IS NULL, o.mode FROM captures JOIN changes c"
        " ON c.capture = captures.id JOIN versions o ON o.id = c.old"
        " LEFT JOIN versions n ON n.id = c.new WHERE cell = ?1 AND substr(c.path, 1, 1) != '/'"
        " AND coalesce(o.sha256 != n.sha256, 1) AND NOT EXISTS (SELECT 1 FROM changes later"
        "  WHERE later.path = c.path AND later.capture > c.capture)"
        " AND NOT (coalesce(n.size > o.size, 0) AND c.old IN (SELECT version FROM capture_inputs"
        "  WHERE cell = ?1 AND kind = 'extended')) ORDER BY c.path",
        SQL_INT(cell));
    struct map folders = {0};
    while (sql_next(rows)) {
        const char *path = sql_text(rows, 0);
        bool is_gone = sql_int(rows, 1);
        bool is_folder = S_ISDIR(sql_int(rows, 2));
        if (is_in_any(&folders, path) || (is_folder && !is_gone))
            continue;
        if (is_folder)
            map_add(&folders, path);
        strv_add(is_gone ? deleted : overwritten, path);
    }
    map_free(&folders);
}

void ledger_list_recent_files(struct ledger *ledger, const char *text, size_t limit,
                              struct strv *paths)
{
    struct query *rows =
        sql_query(ledger,
                  "SELECT path, mode FROM versions WHERE substr(path, 1, 1) != '/'"
                  " AND (?1 IS NULL OR instr(lower(path), lower(?1))) ORDER BY id DESC",
                  SQL_TEXT(text));
    struct map seen = {0};
    while (seen.count < limit && sql_next(rows))
        if (!S_ISDIR(sql_int(rows, 1)) && map_add(&seen, sql_text(rows, 0)))
            strv_add(paths, sql_text(rows, 0));
    sql_end(rows);
    map_free(&seen);
}

void ledger_find_unseen_output(struct ledger *ledger, int64_t session, double since,
                               double page_began, struct unseen_output *unseen)
{
    enum { CELLS_SEARCHED = 500 };
    const int64_t sessions[] = {session, ledger_previous_session(ledger, session)};
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        struct query *rows = sql_query(
            ledger,
            "SELECT cell_id, execution_count FROM cells WHERE session = ?1"
            " AND position > (SELECT max(position) FROM cells WHERE session = ?1) - ?2"
            " AND (?3 OR (SELECT started FROM sessions WHERE id = ?1) < ?4)"
            " AND origin = 'user' AND execution_count IS NOT NULL AND (SELECT time FROM outputs"
            "  WHERE cell = cells.id AND NOT background ORDER BY id DESC LIMIT 1) > ?5"
            " ORDER BY position DESC",
            SQL_INT(sessions[i]), SQL_INT(CELLS_SEARCHED), SQL_INT(i == 0), SQL_REAL(page_began),
            SQL_REAL(since));
        for (; sql_next(rows); unseen->count++) {
            if (unseen->count >= UNSEEN_KEPT)
                continue;
            struct unseen_cell *cell = &unseen->cells[unseen->count];
            *cell = (struct unseen_cell){.prompt = sql_int(rows, 1), .is_of_this_session = i == 0};
            sql_copy(rows, 0, cell->cell_id, sizeof cell->cell_id);
        }
    }
}
