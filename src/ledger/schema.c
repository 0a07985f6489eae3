/*
 * A released format is a promise: never edit a step, add one.
 *
 * Invariants, which `cellgate check` tests:
 * - A cell has one attempt, and they share an id. (session, position) and cell_id are unique.
 * - An attempt is `running` exactly until it has a terminal state, and only in a running session.
 * - Milestones that were reached are in order; those that were not are NULL.
 * - An attempt row holds nothing of the user's: no source, title, path or stderr.
 *
 * Times are seconds since 1970. Long values come last in a row, so that scans skip their pages.
 */
#include "ledger/schema.h"

#include <stdlib.h>

#include "base/clock.h"
#include "ledger/connection.h"
#include "ledger/table_group.h"

enum { APPLICATION_ID = 0x43474C47 }; /* "CGLG" */

const struct table_group *const table_groups[TABLE_GROUP_COUNT] = {
    &file_tables, &lookup_tables, &name_tables, &snapshot_tables, &cache_tables, &job_tables};

static const char format_1[] =
    "CREATE TABLE ledger (id INTEGER PRIMARY KEY, ledger_id TEXT NOT NULL, checkpointed REAL);"
    "CREATE TABLE migrations (version INTEGER PRIMARY KEY, applied REAL NOT NULL,"
    " program TEXT NOT NULL);"

    "CREATE TABLE sessions (id INTEGER PRIMARY KEY, session_id TEXT NOT NULL UNIQUE,"
    " language TEXT NOT NULL, notebook TEXT, workspace TEXT NOT NULL, folder TEXT NOT NULL,"
    " state TEXT NOT NULL, started REAL NOT NULL, ended REAL, keeps_outputs INTEGER NOT NULL,"
    " program TEXT NOT NULL, host TEXT NOT NULL, machine TEXT, boot TEXT, pid_space INTEGER,"
    " pid INTEGER, pid_start INTEGER, holds_lock INTEGER);"
    "CREATE INDEX running_sessions ON sessions (id) WHERE state = 'running';"

    "CREATE TABLE generations (id INTEGER PRIMARY KEY, generation_id TEXT NOT NULL UNIQUE,"
    " session INTEGER NOT NULL REFERENCES sessions, parent_id TEXT, language TEXT NOT NULL,"
    " started REAL, ended REAL, end_reason TEXT, posture TEXT, environment TEXT);"
    "CREATE INDEX generations_of_session ON generations (session);"

    "CREATE TABLE cells (id INTEGER PRIMARY KEY, cell_id TEXT NOT NULL UNIQUE,"
    " session INTEGER NOT NULL REFERENCES sessions, position INTEGER NOT NULL,"
    " execution_count INTEGER, language TEXT NOT NULL, origin TEXT NOT NULL,"
    " visibility TEXT NOT NULL, pin INTEGER NOT NULL, replay_policy TEXT NOT NULL,"
    " is_command INTEGER NOT NULL, replay_of TEXT, forgotten REAL, frontend_cell_id TEXT,"
    " action_group_id TEXT, title TEXT, code TEXT NOT NULL, user_expressions TEXT, names TEXT,"
    " submission TEXT, UNIQUE (session, position));"

    "CREATE TABLE attempts (cell INTEGER PRIMARY KEY REFERENCES cells, attempt_id TEXT NOT NULL,"
    " generation_id TEXT, state TEXT NOT NULL, executed INTEGER NOT NULL, allocated REAL,"
    " started REAL, response REAL, capture REAL, finished REAL, reset TEXT, error_kind TEXT,"
    " error_code TEXT, error_sentence TEXT, request_id TEXT, error_rule TEXT, error_line INTEGER,"
    " network_demand TEXT, network_refused INTEGER, network_posture TEXT, cpu_seconds REAL,"
    " peak_rss_kb INTEGER, stream_bytes INTEGER, output_count INTEGER, evidence TEXT,"
    " started_process INTEGER, sent_on_socket INTEGER);"

    /* Background output has `background` set, and the cell that it followed, if any. */
    "CREATE TABLE outputs (id INTEGER PRIMARY KEY, session INTEGER NOT NULL REFERENCES sessions,"
    " cell INTEGER REFERENCES cells, background INTEGER NOT NULL, kind TEXT NOT NULL,"
    " time REAL NOT NULL, display_id TEXT, continues INTEGER NOT NULL, content BLOB NOT NULL);"
    "CREATE INDEX outputs_of_cell ON outputs (cell);"
    "CREATE INDEX outputs_of_display ON outputs (session, display_id)"
    " WHERE display_id IS NOT NULL;"

    /* `after_position` is the index of the session's latest cell then, or 0. */
    "CREATE TABLE background (id INTEGER PRIMARY KEY,"
    " session INTEGER NOT NULL REFERENCES sessions, after_position INTEGER NOT NULL,"
    " kind TEXT NOT NULL, generation_id TEXT, time REAL NOT NULL);"
    "CREATE INDEX background_of_session ON background (session, after_position);"

    "CREATE TABLE gaps (id INTEGER PRIMARY KEY, session INTEGER NOT NULL REFERENCES sessions,"
    " first_position INTEGER NOT NULL, last_position INTEGER NOT NULL, cause TEXT NOT NULL,"
    " noted REAL NOT NULL);";

static void make_format_1(struct ledger *ledger)
{
    char id[UUID_SIZE];
    id_uuid(id);
    sql_script(ledger, format_1);
    sql_run(ledger, "INSERT INTO ledger (id, ledger_id) VALUES (1, ?)", SQL_TEXT(id));
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->schema != NULL)
            sql_script(ledger, table_groups[i]->schema);
}

static void make_format_2(struct ledger *ledger)
{
    /* The name that the client gave, once the notebook has been renamed. */
    sql_script(ledger, "ALTER TABLE sessions ADD COLUMN given_notebook TEXT");
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->schema_2 != NULL)
            sql_script(ledger, table_groups[i]->schema_2);
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->migrate_2 != NULL)
            table_groups[i]->migrate_2(ledger);
}

/* Step N leads from format N to format N + 1. */
static void (*const steps[])(struct ledger *ledger) = {make_format_1, make_format_2};
enum { FORMAT = COUNT_OF(steps) };

static int64_t stored_format(struct ledger *ledger)
{
    int64_t format = sql_number(ledger, "PRAGMA user_version");
    if (format > FORMAT)
        ledger_fail(ledger, FAULT_NEWER,
                    "The ledger %s has format %lld, which is newer than this cellgate's %d, and "
                    "was left untouched. Upgrade cellgate, or move that folder aside to start "
                    "afresh.",
                    ledger->workspace->ledger, (long long)format, FORMAT);
    return format;
}

void schema_migrate(struct ledger *ledger)
{
    sql_begin(ledger);
    for (int64_t format = stored_format(ledger); format < FORMAT; format++) {
        steps[format](ledger);
        sql_run(ledger, "INSERT INTO migrations VALUES (?, ?, ?)", SQL_INT(format + 1),
                SQL_REAL(clock_wall()), SQL_TEXT(PACKAGE_VERSION));
    }
    char *stamp =
        xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID, FORMAT);
    sql_script(ledger, stamp);
    free(stamp);
    sql_commit(ledger);
}

bool schema_is_older(struct ledger *ledger)
{
    int64_t format = stored_format(ledger);
    if (sql_number(ledger, "PRAGMA application_id") != APPLICATION_ID || format < 1)
        ledger_fail_damaged(ledger, "its database is empty or another program's");
    return ledger->fault == FAULT_NONE && format < FORMAT;
}

void schema_confirm(struct ledger *ledger)
{
    stored_format(ledger);
}
