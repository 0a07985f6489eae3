#include "ledger/read/snapshots.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "ledger/read/lineage.h"
#include "ledger/sql.h"

/* A cell that ended its runner left nothing in it. */
#define CELLS_OF_GENERATION                                                                        \
    " FROM attempts CROSS JOIN cells ON cells.id = attempts.cell WHERE attempts.cell >= ?2"        \
    " AND attempts.cell < ?3 AND generation_id = ?1 AND executed AND reset IS NULL"                \
    " AND state NOT IN ('worker_died', 'abandoned', 'running')"

static void list_rows(struct query *rows, struct row_list *list)
{
    while (sql_next(rows))
        row_list_add(list, sql_int(rows, 0));
}

int64_t ledger_snapshot_before(struct ledger *ledger, const char *generation_id, int64_t cell)
{
    return sql_number(ledger,
                      "SELECT max(cell) FROM snapshots WHERE generation_id = ? AND cell < ?",
                      SQL_TEXT(generation_id), SQL_INT(cell));
}

int64_t ledger_snapshot_from(struct ledger *ledger, const char *generation_id, int64_t cell)
{
    return sql_number(ledger,
                      "SELECT min(cell) FROM snapshots WHERE generation_id = ? AND cell >= ?",
                      SQL_TEXT(generation_id), SQL_INT(cell));
}

int64_t ledger_group_of(struct ledger *ledger, const char *generation_id, int64_t snapshot,
                        const char *name)
{
    return sql_number(ledger,
                      "SELECT id FROM saved_names CROSS JOIN saved_groups ON id = saved_group"
                      " WHERE saved_names.generation_id = ?1 AND name = ?2 AND since <= ?3"
                      " AND until > ?3 ORDER BY saved_group DESC LIMIT 1",
                      SQL_TEXT(generation_id), SQL_TEXT(name), SQL_INT(snapshot));
}

void ledger_list_groups(struct ledger *ledger, const char *generation_id, int64_t snapshot,
                        struct row_list *groups)
{
    list_rows(sql_query(ledger,
                        "SELECT id FROM saved_groups WHERE generation_id = ?1 AND until > ?2"
                        " AND since <= ?2",
                        SQL_TEXT(generation_id), SQL_INT(snapshot)),
              groups);
}

void ledger_list_saved_names(struct ledger *ledger, const char *generation_id, int64_t snapshot,
                             struct strv *names)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT name FROM saved_groups CROSS JOIN saved_names ON id = saved_group"
        " WHERE saved_groups.generation_id = ?1 AND until > ?2 AND since <= ?2 ORDER BY name",
        SQL_TEXT(generation_id), SQL_INT(snapshot));
    while (sql_next(rows))
        strv_add(names, sql_text(rows, 0));
}

json_t *ledger_load_manifest(struct ledger *ledger, int64_t group)
{
    char *text =
        sql_string(ledger, "SELECT manifest FROM saved_groups WHERE id = ?", SQL_INT(group));
    json_t *manifest = json_parse_text(text);
    free(text);
    return manifest;
}

static bool lists(const json_t *names, const char *member, const char *name)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(names, member), i, item)
        if (text_is(json_string_value(item), name))
            return true;
    return false;
}

void ledger_list_doubtful_cells(struct ledger *ledger, const char *generation_id, const char *name,
                                int64_t first, int64_t end, struct row_list *cells)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT cells.id, names" CELLS_OF_GENERATION " AND visibility != 'system'"
        " AND (names IS NULL OR instr(names, '\"perhaps\"') OR instr(names, '\"uncertain\"'))",
        SQL_TEXT(generation_id), SQL_INT(first), SQL_INT(end));
    while (sql_next(rows)) {
        json_t *names = json_parse_text(sql_text(rows, 1));
        if (names == NULL || json_text(names, "uncertain") || lists(names, "perhaps", name))
            row_list_add(cells, sql_int(rows, 0));
        json_decref(names);
    }
}

bool ledger_list_touched_names(struct ledger *ledger, const char *generation_id, int64_t first,
                               int64_t last, struct map *names)
{
    struct query *rows = sql_query(ledger, "SELECT DISTINCT names" CELLS_OF_GENERATION,
                                   SQL_TEXT(generation_id), SQL_INT(first), SQL_INT(last + 1));
    bool is_known = true;
    while (sql_next(rows)) {
        json_t *report = json_parse_text(sql_text(rows, 0));
        is_known &= report != NULL && json_text(report, "uncertain") == NULL &&
                    !lists(report, "used", ANY_NAME);
        size_t i;
        json_t *name;
        json_array_foreach (json_object_get(report, "used"), i, name)
            if (json_is_string(name))
                map_add(names, json_string_value(name));
        json_decref(report);
    }
    rows = sql_query(ledger,
                     "SELECT name FROM bindings INDEXED BY bindings_of_cell WHERE cell >= ?"
                     " AND cell <= ? AND generation_id = ?",
                     SQL_INT(first), SQL_INT(last), SQL_TEXT(generation_id));
    while (sql_next(rows))
        map_add(names, sql_text(rows, 0));
    return is_known;
}

void ledger_each_saved_use(struct ledger *ledger, saved_use_fn *visit, void *context)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT manifest, saved, since, CASE WHEN own.state = 'running' THEN 1 ELSE until = ? AND "
        "NOT "
        "EXISTS"
        " (SELECT 1 FROM sessions later JOIN generations its ON its.session = later.id"
        " JOIN snapshots ON snapshots.generation_id = its.generation_id WHERE later.id > own.id"
        " AND later.state != 'running' AND later.notebook IS own.notebook"
        " AND later.folder = own.folder) END"
        " FROM saved_groups JOIN generations USING (generation_id)"
        " JOIN sessions own ON own.id = generations.session",
        SQL_INT(ROW_END));
    while (sql_next(rows))
        visit(context, &(struct saved_use){sql_text(rows, 0), sql_real(rows, 1), sql_int(rows, 2),
                                           sql_int(rows, 3)});
}

struct rewind ledger_rewind_of(struct ledger *ledger, int64_t cell)
{
    struct rewind rewind = {0};
    struct query *rows = sql_query(
        ledger, "SELECT kind, target, parts, capture FROM rewinds WHERE cell = ?", SQL_INT(cell));
    while (sql_next(rows))
        rewind = (struct rewind){(enum rewind_kind)sql_int(rows, 0), sql_int(rows, 1),
                                 (unsigned)sql_int(rows, 2), sql_int(rows, 3)};
    /* It is followed backward, which must end. */
    return rewind.target < cell ? rewind : (struct rewind){0};
}

int64_t ledger_previous_actor(struct ledger *ledger, int64_t session, int64_t before)
{
    return sql_number(ledger,
                      "SELECT id FROM cells WHERE session = ?1"
                      " AND position < coalesce((SELECT position FROM cells WHERE id = ?2), ?2)"
                      " AND replay_of IS NULL AND (is_command OR visibility != 'system')"
                      " AND (instr(names, '\"perhaps\"') OR id IN (SELECT cell FROM rewinds)"
                      " OR EXISTS (SELECT 1 FROM bindings WHERE cell = cells.id)"
                      " OR EXISTS (SELECT 1 FROM captures WHERE cell = cells.id))"
                      " ORDER BY position DESC LIMIT 1",
                      SQL_INT(session), SQL_INT(before));
}

void ledger_list_names_bound_from(struct ledger *ledger, int64_t session, enum language language,
                                  int64_t first, int64_t end, struct map *names)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT name FROM bindings INDEXED BY bindings_of_cell CROSS JOIN generations"
        " USING (generation_id) CROSS JOIN cells ON cells.id = bindings.cell WHERE bindings.cell "
        ">= ?"
        " AND bindings.cell < ? AND generations.session = ? AND generations.language = ?"
        " AND (is_command OR visibility != 'system')",
        SQL_INT(first), SQL_INT(end), SQL_INT(session), SQL_TEXT(language_names[language]));
    while (sql_next(rows))
        map_add(names, sql_text(rows, 0));
}

void ledger_list_captures_from(struct ledger *ledger, int64_t session, int64_t first, int64_t end,
                               struct row_list *captures)
{
    list_rows(
        sql_query(ledger,
                  "SELECT coalesce(captures.id, rewinds.capture) AS found FROM cells"
                  " LEFT JOIN captures ON captures.cell = cells.id"
                  " AND captures.id IN (SELECT capture FROM changes WHERE capture = captures.id)"
                  " LEFT JOIN rewinds ON rewinds.cell = cells.id"
                  " WHERE cells.id >= ? AND cells.id < ? AND +cells.session = ? AND found"
                  " ORDER BY cells.id",
                  SQL_INT(first), SQL_INT(end), SQL_INT(session)),
        captures);
}

void ledger_list_cells_with_effects(struct ledger *ledger, int64_t session, int64_t first,
                                    int64_t end, struct row_list *cells)
{
    list_rows(sql_query(ledger,
                        "SELECT cells.id FROM cells JOIN attempts ON attempts.cell = cells.id"
                        " LEFT JOIN captures ON captures.cell = cells.id WHERE cells.id >= ?"
                        " AND cells.id < ? AND +session = ? AND executed AND NOT is_command"
                        " AND visibility != 'system' AND (sent_on_socket OR started_process"
                        " OR wrote_unlisted OR submission IS NOT NULL OR evidence != 'complete')",
                        SQL_INT(first), SQL_INT(end), SQL_INT(session)),
              cells);
}

int64_t ledger_latest_restore(struct ledger *ledger)
{
    return sql_number(ledger, "SELECT id FROM captures WHERE kind = ? ORDER BY id DESC LIMIT 1",
                      SQL_TEXT(capture_kind_names[CAPTURE_RESTORE]));
}

void ledger_generation_at(struct ledger *ledger, int64_t session, enum language language,
                          int64_t cell, char generation_id[UUID_SIZE])
{
    struct query *rows = sql_query(
        ledger,
        "SELECT its.generation_id FROM generations its LEFT JOIN attempts ON attempts.cell = ?"
        " WHERE session = ? AND language = ? AND (its.generation_id = attempts.generation_id"
        " OR (its.started <= coalesce(allocated, its.started)"
        " AND coalesce(its.ended > allocated, its.ended IS NULL)))"
        " ORDER BY its.generation_id IS attempts.generation_id DESC, its.id DESC LIMIT 1",
        SQL_INT(cell), SQL_INT(session), SQL_TEXT(language_names[language]));
    generation_id[0] = '\0';
    while (sql_next(rows))
        sql_copy(rows, 0, generation_id, UUID_SIZE);
}

size_t ledger_count_left_variables(struct ledger *ledger, int64_t session)
{
    enum { DAY_SECONDS = 24 * 60 * 60 };
    return (size_t)sql_number(
        ledger,
        "SELECT count(*) FROM (SELECT kind, max(bindings.cell) AS latest FROM generations"
        " JOIN bindings USING (generation_id) WHERE session = ? AND substr(name, 1, 1)"
        " NOT IN ('<', '*', '_') GROUP BY language, name) JOIN cells ON cells.id = latest"
        " JOIN attempts ON cell = latest WHERE kind != ? AND allocated > ?"
        " AND (is_command OR visibility != 'system')",
        SQL_INT(ledger_previous_session(ledger, session)), SQL_INT(BINDING_DELETED),
        SQL_REAL(clock_wall() - DAY_SECONDS));
}

bool ledger_is_agents_generation(struct ledger *ledger, const char *generation_id)
{
    return sql_number(ledger,
                      "SELECT posture IS NOT NULL OR EXISTS (SELECT 1 FROM cells"
                      " JOIN attempts ON cell = cells.id WHERE cells.session = its.session"
                      " AND origin = 'agent' AND attempts.generation_id = its.generation_id)"
                      " FROM generations its WHERE generation_id = ?",
                      SQL_TEXT(generation_id));
}

int64_t ledger_session_of_generation(struct ledger *ledger, const char *generation_id)
{
    return sql_number(ledger, "SELECT session FROM generations WHERE generation_id = ?",
                      SQL_TEXT(generation_id));
}
