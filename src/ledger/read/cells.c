#include "ledger/read/cells.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "ledger/table_group.h"

static void reverse_from(struct row_list *list, size_t first)
{
    for (size_t low = first, high = list->count; low + 1 < high; low++, high--) {
        int64_t row = list->rows[low];
        list->rows[low] = list->rows[high - 1];
        list->rows[high - 1] = row;
    }
}

#define SELECT_CELLS                                                                               \
    "SELECT c.id, a.state FROM cells c CROSS JOIN attempts a ON a.cell = c.id"                     \
    " WHERE (?2 OR c.visibility = 'scientific' OR c.pin)"                                          \
    " AND (?3 IS NULL OR c.session IN (SELECT id FROM sessions WHERE notebook = ?3"                \
    "  OR substr(notebook, -length(?3) - 1) = '/' || ?3"                                           \
    "  OR substr(?3, -length(notebook) - 1) = '/' || notebook))"                                   \
    " AND (?4 IS NULL OR c.language = ?4) AND (?5 IS NULL OR c.origin = ?5)"                       \
    " AND (?6 IS NULL OR c.action_group_id = ?6)"                                                  \
    " AND (?7 IS NULL OR a.allocated >= ?7) AND (?8 IS NULL OR a.allocated <= ?8)"                 \
    " AND (?9 IS NULL OR instr(lower(c.code), lower(?9))) AND NOT (?10 AND c.is_command)"

void ledger_select_cells(struct ledger *ledger, const struct cell_filter *filter,
                         struct row_list *cells)
{
    static const char of_session[] = SELECT_CELLS " AND c.session = ?1 ORDER BY c.position DESC";
    static const char of_all[] = SELECT_CELLS " ORDER BY c.id DESC";
    struct query *rows = sql_query(
        ledger, filter->session ? of_session : of_all, SQL_INT(filter->session),
        SQL_INT(filter->all), SQL_TEXT(filter->notebook), SQL_TEXT(filter->language),
        SQL_TEXT(filter->origin), SQL_TEXT(filter->group), sql_time(filter->since),
        sql_time(filter->until), SQL_TEXT(filter->text), SQL_INT(filter->without_commands));
    size_t first = cells->count;
    while ((filter->last == 0 || cells->count - first < filter->last) && sql_next(rows)) {
        int state = text_choice(sql_text(rows, 1), state_names, STATE_COUNT);
        if (filter->states == 0 || (state >= 0 && (filter->states >> state & 1) != 0))
            row_list_add(cells, sql_int(rows, 0));
    }
    sql_end(rows);
    reverse_from(cells, first);
}

void ledger_match_cells(struct ledger *ledger, const char *prefix, size_t limit,
                        struct row_list *cells)
{
    struct query *rows = sql_query(
        ledger, "SELECT id FROM cells WHERE cell_id >= ?1 AND cell_id < ?1 || '~' LIMIT ?2",
        SQL_TEXT(prefix), SQL_INT(limit));
    while (sql_next(rows))
        row_list_add(cells, sql_int(rows, 0));
}

int64_t ledger_cell_by_id(struct ledger *ledger, const char *cell_id)
{
    return sql_number(ledger, "SELECT id FROM cells WHERE cell_id = ?", SQL_TEXT(cell_id));
}

int64_t ledger_cell_by_index(struct ledger *ledger, int64_t session, int64_t index)
{
    return sql_number(ledger, "SELECT id FROM cells WHERE session = ? AND position = ?",
                      SQL_INT(session), SQL_INT(index));
}

/* A row read from left to right. */
struct reader {
    struct query *query;
    int column;
};

static int64_t next_int(struct reader *row)
{
    return sql_int(row->query, row->column++);
}

static double next_real(struct reader *row, double if_null)
{
    int column = row->column++;
    return sql_is_null(row->query, column) ? if_null : sql_real(row->query, column);
}

static const char *next_text(struct reader *row)
{
    return sql_text(row->query, row->column++);
}

static void next_id(struct reader *row, char *id, size_t size)
{
    sql_copy(row->query, row->column++, id, size);
}

/* A name that this version does not know, which `check` reports, reads as the first. */
static int next_choice(struct reader *row, const char *const *names, size_t count)
{
    int choice = text_choice(next_text(row), names, count);
    return choice < 0 ? 0 : choice;
}

/* These are copied into JSON as they are, so what is not one object on one line is left out. */
#define OBJECT(column)                                                                             \
    "iif(json_valid(" column "), iif(json_type(" column ") = 'object', json(" column "), NULL),"   \
    " NULL)"

static void read_cell(struct reader *row, struct record *record)
{
    next_id(row, record->cell_id, sizeof record->cell_id);
    next_id(row, record->session_id, sizeof record->session_id);
    record->index = next_int(row);
    record->execution_count = next_int(row);
    record->language = next_choice(row, language_names, LANGUAGE_COUNT);
    record->origin = next_choice(row, origin_names, ORIGIN_COUNT);
    record->visibility = next_choice(row, visibility_names, VISIBILITY_COUNT);
    record->pin = next_int(row);
    record->replay_policy = next_choice(row, replay_policy_names, REPLAY_COUNT);
    record->is_command = next_int(row);
    next_id(row, record->replay_of, sizeof record->replay_of);
    next_id(row, record->cached_from, sizeof record->cached_from);
    record->cache_facts = xstrdup(next_text(row));
    record->frontend_cell_id = xstrdup(next_text(row));
    record->action_group_id = xstrdup(next_text(row));
    record->title = xstrdup(next_text(row));
    const char *code = sql_bytes(row->query, row->column++, &record->code_size);
    record->code = xmemdup(code, record->code_size);
    record->user_expressions = xstrdup(next_text(row));
    record->names = xstrdup(next_text(row));
    record->submission = xstrdup(next_text(row));
}

static void read_attempt(struct reader *row, struct record *record)
{
    static const char *const postures[] = {NULL, "allowed", "blocked"};
    next_id(row, record->attempt_id, sizeof record->attempt_id);
    next_id(row, record->generation_id, sizeof record->generation_id);
    record->state = next_choice(row, state_names, STATE_COUNT);
    record->executed = next_int(row);
    for (size_t i = 0; i < MILESTONE_COUNT; i++)
        record->milestones[i] = next_real(row, 0);
    record->reset = next_choice(row, reset_names, RESET_COUNT);
    record->error.kind = xstrdup(next_text(row));
    record->error.code = xstrdup(next_text(row));
    record->error.sentence = xstrdup(next_text(row));
    next_id(row, record->error.request_id, sizeof record->error.request_id);
    record->error.rule = xstrdup(next_text(row));
    record->error.line = (int)next_int(row);
    record->network_demand = next_choice(row, network_demand_names, DEMAND_COUNT);
    record->network_refused = next_int(row);
    record->network_posture = postures[next_choice(row, postures, COUNT_OF(postures))];
    record->cpu_seconds = next_real(row, -1);
    record->peak_rss_kb = next_int(row);
    record->stream_bytes = (uint64_t)next_int(row);
    record->output_count = (uint64_t)next_int(row);
    record->capture.evidence = next_choice(row, evidence_names, EVIDENCE_COUNT);
    record->capture.started_process = next_int(row);
    record->capture.sent_on_socket = next_int(row);
}

struct record *ledger_load_cell(struct ledger *ledger, int64_t cell)
{
    /* clang-format off */
    struct reader row = {sql_query(ledger,
        "SELECT cell_id, session_id, position, execution_count, c.language, origin, visibility,"
        " pin, replay_policy, is_command, replay_of, cached_from, cache_facts,"
        " frontend_cell_id, action_group_id, title,"
        " code, " OBJECT("user_expressions") ", " OBJECT("names") ", " OBJECT("submission") ","
        " attempt_id, generation_id, a.state, executed, allocated, a.started, response, capture,"
        " finished, reset, error_kind, error_code, error_sentence, request_id, error_rule,"
        " error_line, network_demand, network_refused, network_posture, cpu_seconds,"
        " coalesce(peak_rss_kb, -1), stream_bytes, output_count, evidence, started_process,"
        " sent_on_socket"
        " FROM cells c JOIN attempts a ON a.cell = c.id JOIN sessions s ON s.id = c.session"
        " WHERE c.id = ?", SQL_INT(cell)), 0};
    /* clang-format on */
    if (!sql_next(row.query))
        return NULL;
    struct record *record = record_new();
    read_cell(&row, record);
    read_attempt(&row, record);
    /* While the query is open, the parts see the same moment. */
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->load != NULL)
            table_groups[i]->load(ledger, cell, record);
    sql_end(row.query);
    return record;
}

struct cell_place ledger_cell_place(struct ledger *ledger, int64_t cell)
{
    struct query *row =
        sql_query(ledger, "SELECT session, forgotten FROM cells WHERE id = ?", SQL_INT(cell));
    struct cell_place place = {0};
    if (sql_next(row))
        place = (struct cell_place){sql_int(row, 0), sql_real(row, 1)};
    sql_end(row);
    return place;
}

void ledger_list_cell_versions(struct ledger *ledger, int64_t cell, struct row_list *inputs,
                               struct row_list *outputs)
{
    struct query *rows =
        sql_query(ledger, "SELECT version FROM capture_inputs WHERE cell = ? ORDER BY position",
                  SQL_INT(cell));
    while (sql_next(rows))
        row_list_add(inputs, sql_int(rows, 0));
    rows = sql_query(ledger, "SELECT version FROM capture_outputs WHERE cell = ? ORDER BY position",
                     SQL_INT(cell));
    while (sql_next(rows))
        row_list_add(outputs, sql_int(rows, 0));
}

void json_add_time_member(struct buf *out, const char *key, double wall)
{
    char text[ISO_TIME_SIZE];
    clock_format_iso(wall, text);
    json_add_text_member(out, key, wall != 0 ? text : NULL);
}

void ledger_add_cell_json(struct ledger *ledger, int64_t cell, const struct record *record,
                          struct buf *out)
{
    record_add_json(out, record, SIZE_MAX);
    json_add_key(out, "code");
    json_add_string(out, record->code, record->code_size);
    if (ledger_cell_place(ledger, cell).forgotten != 0)
        json_add_flag_member(out, "forgotten", true);
}
