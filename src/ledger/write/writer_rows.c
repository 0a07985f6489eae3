/* The rows that each kind of entry makes. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "ledger/owner.h"
#include "ledger/read/jobs.h"
#include "ledger/table_group.h"
#include "ledger/write/output_quota.h"
#include "ledger/write/writer.h"

static int64_t cell_at(struct ledger *ledger, int64_t session, int64_t position)
{
    return sql_number(ledger, "SELECT id FROM cells WHERE session = ? AND position = ?",
                      SQL_INT(session), SQL_INT(position));
}

static int64_t insert_cell(struct ledger *ledger, int64_t session, const struct record *record)
{
    int64_t cell = sql_insert(
        ledger,
        "INSERT INTO cells (cell_id, session, position, execution_count, language, origin,"
        " visibility, pin, replay_policy, is_command, replay_of, frontend_cell_id, action_group_id,"
        " title, code, user_expressions) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_TEXT(record->cell_id), SQL_INT(session), SQL_INT(record->index),
        sql_unless_zero(record->execution_count), SQL_TEXT(language_names[record->language]),
        SQL_TEXT(origin_names[record->origin]), SQL_TEXT(visibility_names[record->visibility]),
        SQL_INT(record->pin), SQL_TEXT(replay_policy_names[record->replay_policy]),
        SQL_INT(record->is_command), sql_unless_empty(record->replay_of),
        SQL_TEXT(record->frontend_cell_id), SQL_TEXT(record->action_group_id),
        SQL_TEXT(record->title),
        SQL_SIZED_TEXT(record->code ? record->code : "", record->code_size),
        SQL_TEXT(record->user_expressions));
    sql_run(ledger,
            "INSERT INTO attempts (cell, attempt_id, state, executed, allocated, network_demand)"
            " VALUES (?, ?, 'running', 0, ?, ?)",
            SQL_INT(cell), SQL_TEXT(record->attempt_id),
            sql_time(record->milestones[MILESTONE_ALLOCATED]),
            SQL_TEXT(network_demand_names[record->network_demand]));
    return cell;
}

/* The database may be a new one, made after the cell began. */
static int64_t cell_of(struct ledger *ledger, int64_t session, const struct record *record)
{
    int64_t cell = cell_at(ledger, session, record->index);
    return cell ? cell : insert_cell(ledger, session, record);
}

static void update_attempt(struct ledger *ledger, int64_t cell, const struct record *record)
{
    const double *at = record->milestones;
    const struct record_error *error = &record->error;
    sql_run(ledger,
            "UPDATE attempts SET generation_id = ?, state = ?, executed = ?, started = ?,"
            " response = ?, capture = ?, finished = ?, reset = ?, error_kind = ?, error_code = ?,"
            " error_sentence = ?, request_id = ?, error_rule = ?, error_line = ?,"
            " network_refused = ?, network_posture = ?, cpu_seconds = ?, peak_rss_kb = ?,"
            " stream_bytes = ?, output_count = ?, evidence = ?, started_process = ?,"
            " sent_on_socket = ? WHERE cell = ?",
            sql_unless_empty(record->generation_id), SQL_TEXT(state_names[record->state]),
            SQL_INT(record->executed), sql_time(at[MILESTONE_STARTED]),
            sql_time(at[MILESTONE_RESPONSE]), sql_time(at[MILESTONE_CAPTURE]),
            sql_time(at[MILESTONE_FINISHED]), SQL_TEXT(reset_names[record->reset]),
            SQL_TEXT(error->kind), SQL_TEXT(error->code), SQL_TEXT(error->sentence),
            sql_unless_empty(error->request_id), SQL_TEXT(error->rule),
            sql_unless_zero(error->line), SQL_INT(record->network_refused),
            SQL_TEXT(record->network_posture),
            record->cpu_seconds < 0 ? SQL_NULL : SQL_REAL(record->cpu_seconds),
            record->peak_rss_kb < 0 ? SQL_NULL : SQL_INT(record->peak_rss_kb),
            SQL_INT(record->stream_bytes), SQL_INT(record->output_count),
            SQL_TEXT(evidence_names[record->capture.evidence]),
            SQL_INT(record->capture.started_process), SQL_INT(record->capture.sent_on_socket),
            SQL_INT(cell));
}

int64_t writer_put_cell(struct ledger *ledger, int64_t session, const struct record *record)
{
    int64_t cell = insert_cell(ledger, session, record);
    update_attempt(ledger, cell, record);
    return cell;
}

static void put_ending(struct writer *writer, int64_t session, const struct record *record)
{
    struct ledger *ledger = writer->ledger;
    int64_t cell = cell_of(ledger, session, record);
    sql_run(ledger,
            "UPDATE cells SET execution_count = ?, visibility = ?, pin = ?, replay_policy = ?,"
            " names = ?, submission = ? WHERE id = ?",
            sql_unless_zero(record->execution_count),
            SQL_TEXT(visibility_names[record->visibility]), SQL_INT(record->pin),
            SQL_TEXT(replay_policy_names[record->replay_policy]), SQL_TEXT(record->names),
            SQL_TEXT(writer->settings->record_outputs ? record->submission : NULL), SQL_INT(cell));
    update_attempt(ledger, cell, record);
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->finish != NULL)
            table_groups[i]->finish(ledger, session, cell, record);
}

static char *display_id_of(const struct entry *entry)
{
    static const char key[] = "\"display_id\"";
    const struct blob *content = entry->content;
    if (content == NULL || memmem(content->data, content->size, key, strlen(key)) == NULL)
        return NULL;
    json_t *parsed = json_parse(content->data, content->size, NULL);
    char *id = xstrdup(json_text(json_object_get(parsed, "transient"), "display_id"));
    json_decref(parsed);
    return id;
}

/* Rows of bounded size keep SQLite from copying a huge display whole. */
static void put_output(struct ledger *ledger, int64_t session, const struct entry *entry)
{
    int64_t cell = entry->record ? cell_of(ledger, session, entry->record)
                                 : cell_at(ledger, session, entry->position);
    const char *bytes = entry->content ? entry->content->data : buf_text(&entry->text);
    size_t left = entry->content ? entry->content->size : entry->text.size;
    bool displays = entry->kind >= OUTPUT_DISPLAY && entry->kind <= OUTPUT_RESULT;
    char *display_id = displays ? display_id_of(entry) : NULL;
    do {
        size_t size = left < OUTPUT_ROW_SIZE ? left : OUTPUT_ROW_SIZE;
        sql_run(ledger, "INSERT INTO outputs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                SQL_INT(session), sql_unless_zero(cell), SQL_INT(entry->record == NULL),
                SQL_TEXT(output_kind_names[entry->kind]), SQL_REAL(entry->time),
                SQL_TEXT(display_id), SQL_INT(size < left), SQL_BLOB(bytes, size));
        replace_string(&display_id, NULL);
        bytes += size;
        left -= size;
    } while (left > 0);
}

static void put_generation(struct ledger *ledger, int64_t session,
                           const struct generation *generation)
{
    sql_run(ledger,
            "INSERT INTO generations VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)"
            " ON CONFLICT (generation_id) DO UPDATE SET ended = ?6, end_reason = ?7,"
            " posture = coalesce(?8, posture), environment = coalesce(?9, environment)",
            SQL_TEXT(generation->id), SQL_INT(session), sql_unless_empty(generation->parent_id),
            SQL_TEXT(language_names[generation->language]), sql_time(generation->started),
            sql_time(generation->ended), SQL_TEXT(generation->end_reason),
            SQL_TEXT(generation->posture), SQL_TEXT(generation->environment));
}

/* A slider can call back a thousand times, and one row says all that is known of that. */
static bool repeats_last_activity(struct ledger *ledger, int64_t session, const struct entry *entry)
{
    return text_is(entry->activity, "callback") &&
           entry->capture.input_count + entry->capture.change_count == 0 &&
           sql_number(ledger,
                      "SELECT kind = 'callback' AND generation_id IS ? FROM background"
                      " WHERE session = ? AND after_position = ? ORDER BY id DESC",
                      sql_unless_empty(entry->generation_id), SQL_INT(session),
                      SQL_INT(entry->position));
}

static void put_activity(struct ledger *ledger, int64_t session, const struct entry *entry)
{
    if (repeats_last_activity(ledger, session, entry))
        return;
    int64_t activity =
        sql_insert(ledger, "INSERT INTO background VALUES (NULL, ?, ?, ?, ?, ?)", SQL_INT(session),
                   SQL_INT(entry->position), SQL_TEXT(entry->activity),
                   sql_unless_empty(entry->generation_id), SQL_REAL(entry->time));
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->background != NULL)
            table_groups[i]->background(ledger, session, activity, &entry->capture);
}

/* The cell may be in a ledger that has since been replaced. */
static void put_job(struct ledger *ledger, int64_t session, const struct entry *entry)
{
    int64_t cell = ledger_cell_by_id(ledger, entry->cell_id);
    if (cell != 0 && !ledger_cell_is_in_kernel(ledger, cell))
        writer_extend_cell(ledger, cell, &entry->capture, entry->time);
    else
        put_activity(ledger, session, entry);
}

static void put_gap(struct ledger *ledger, int64_t session, int64_t first, int64_t last,
                    const char *cause)
{
    sql_run(ledger, "INSERT INTO gaps VALUES (NULL, ?, ?, ?, ?, ?)", SQL_INT(session),
            SQL_INT(first), SQL_INT(first ? last : 0), SQL_TEXT(cause), SQL_REAL(clock_wall()));
}

void writer_put(struct writer *writer, int64_t session, const struct entry *entry)
{
    struct ledger *ledger = writer->ledger;
    switch (entry->type) {
    case ENTRY_ALLOCATION:
        notebook_name_follow(&writer->notebook, ledger, session);
        cell_of(ledger, session, entry->record);
        break;
    case ENTRY_PROGRESS:
        update_attempt(ledger, cell_at(ledger, session, entry->position), entry->record);
        break;
    case ENTRY_ENDING:
        put_ending(writer, session, entry->record);
        break;
    case ENTRY_OUTPUT:
        put_output(ledger, session, entry);
        break;
    case ENTRY_GENERATION:
        put_generation(ledger, session, entry->generation);
        break;
    case ENTRY_ACTIVITY:
        put_activity(ledger, session, entry);
        break;
    case ENTRY_JOB:
        put_job(ledger, session, entry);
        break;
    case ENTRY_GAP:
        put_gap(ledger, session, entry->gap_from, entry->position, "backlog");
        break;
    }
}

int64_t writer_put_session(struct writer *writer)
{
    struct ledger *ledger = writer->ledger;
    notebook_name_recall(&writer->notebook, ledger);
    int64_t session = sql_number(
        ledger,
        "INSERT INTO sessions (session_id, language, notebook, workspace, folder, state, started,"
        " keeps_outputs, program, host) VALUES (?, ?, ?, ?, ?, 'running', ?, ?, ?, '')"
        " ON CONFLICT (session_id) DO UPDATE SET ended = NULL RETURNING id",
        SQL_TEXT(writer->session_id), SQL_TEXT(language_names[writer->language]),
        SQL_TEXT(writer->notebook.now), SQL_TEXT(writer->workspace->root), SQL_TEXT(writer->folder),
        SQL_REAL(writer->started), SQL_INT(writer->settings->record_outputs),
        SQL_TEXT(PACKAGE_VERSION));
    owner_claim(ledger, session, writer->session_id);
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        if (writer->generations[i] != NULL)
            put_generation(ledger, session, writer->generations[i]);
    int64_t present =
        sql_number(ledger, "SELECT max(position) FROM cells WHERE session = ?", SQL_INT(session));
    if (present < writer->written)
        put_gap(ledger, session, present + 1, writer->written, "removed");
    return session;
}
