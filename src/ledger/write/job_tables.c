/*
 * The tables of jobs, and the cell that a `cellgate run` makes.
 *
 * - job_marks has the marks of record/marks.h, one row for each submission and each run.
 * - job_reports names the reports that were entered, since one is removed only afterwards.
 * - job_loans joins a cell to one whose results a scheduler gave it.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/text.h"
#include "ledger/read/jobs.h"
#include "ledger/table_group.h"
#include "ledger/write/writer.h"

enum { TITLE_CHARACTERS = 90 };

static const char schema[] =
    "CREATE TABLE job_marks (cell INTEGER NOT NULL REFERENCES cells, ticket TEXT NOT NULL,"
    " run TEXT NOT NULL, runs INTEGER NOT NULL, has_ended INTEGER NOT NULL,"
    " PRIMARY KEY (cell, ticket, run)) WITHOUT ROWID;"
    "CREATE TABLE job_reports (name TEXT PRIMARY KEY) WITHOUT ROWID;"
    "CREATE TABLE job_loans (cell INTEGER NOT NULL REFERENCES cells,"
    " lender INTEGER NOT NULL REFERENCES cells, PRIMARY KEY (cell, lender)) WITHOUT ROWID;";

static void write_rows(struct ledger *ledger, int64_t cell, const struct capture *capture)
{
    for (size_t i = 0; i < capture->mark_count; i++) {
        const struct mark *mark = &capture->marks[i];
        sql_run(ledger,
                "INSERT INTO job_marks VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE"
                " SET has_ended = max(has_ended, ?5)",
                SQL_INT(cell), SQL_TEXT(mark->ticket), SQL_TEXT(mark->run), SQL_INT(mark->runs),
                SQL_INT(mark->has_ended));
    }
    for (size_t i = 0; i < capture->reports.count; i++)
        sql_run(ledger, "INSERT OR IGNORE INTO job_reports VALUES (?)",
                SQL_TEXT(capture->reports.items[i]));
    for (size_t i = 0; i < capture->lenders.count; i++)
        sql_run(ledger, "INSERT OR IGNORE INTO job_loans SELECT ?, id FROM cells WHERE cell_id = ?",
                SQL_INT(cell), SQL_TEXT(capture->lenders.items[i]));
}

static void finish(struct ledger *ledger, int64_t session, int64_t cell,
                   const struct record *record)
{
    write_rows(ledger, cell, &record->capture);
}

static bool has_open_jobs(struct ledger *ledger, int64_t cell)
{
    if (sql_number(ledger, "SELECT 1 FROM job_marks WHERE cell = ? AND run != '' AND NOT has_ended",
                   SQL_INT(cell)))
        return true;
    struct mark *marks = NULL;
    size_t count = 0;
    struct query *rows = sql_query(
        ledger, "SELECT ticket, run, runs, has_ended FROM job_marks WHERE cell = ?", SQL_INT(cell));
    while (sql_next(rows)) {
        struct mark mark = {.runs = sql_int(rows, 2), .has_ended = sql_int(rows, 3)};
        sql_copy(rows, 0, mark.ticket, sizeof mark.ticket);
        sql_copy(rows, 1, mark.run, sizeof mark.run);
        ARRAY_ADD(marks, count, mark);
    }
    bool is_open = marks_are_open(marks, count);
    free(marks);
    return is_open;
}

/* A job that is yet to end is the one reason for partial evidence that can go away. */
void ledger_doubt_cell(struct ledger *ledger, int64_t cell, const char *reason)
{
    if (sql_run(ledger,
                "UPDATE captures SET evidence_reason = ?1 WHERE cell = ?2"
                " AND coalesce(evidence_reason, ?3) = ?3",
                SQL_TEXT(reason), SQL_INT(cell), SQL_TEXT(MARKS_OPEN_REASON)) > 0)
        sql_run(ledger, "UPDATE attempts SET evidence = ? WHERE cell = ? AND evidence != 'none'",
                SQL_TEXT(evidence_names[reason ? EVIDENCE_PARTIAL : EVIDENCE_COMPLETE]),
                SQL_INT(cell));
}

static void extend(struct ledger *ledger, int64_t cell, const struct capture *capture, double time)
{
    write_rows(ledger, cell, capture);
    if (capture->sent_on_socket)
        sql_run(ledger, "UPDATE attempts SET sent_on_socket = 1 WHERE cell = ?", SQL_INT(cell));
    if (capture->evidence_reason != NULL)
        ledger_doubt_cell(ledger, cell, capture->evidence_reason);
    else if (capture->mark_count > 0)
        ledger_doubt_cell(ledger, cell, has_open_jobs(ledger, cell) ? MARKS_OPEN_REASON : NULL);
}

const struct table_group job_tables = {.schema_2 = schema, .finish = finish, .extend = extend};

void writer_extend_cell(struct ledger *ledger, int64_t cell, const struct capture *capture,
                        double time)
{
    for (size_t i = 0; i < TABLE_GROUP_COUNT; i++)
        if (table_groups[i]->extend != NULL)
            table_groups[i]->extend(ledger, cell, capture, time);
}

bool ledger_has_report(struct ledger *ledger, const char *name)
{
    return sql_number(ledger, "SELECT 1 FROM job_reports WHERE name = ?", SQL_TEXT(name));
}

/* Only a kernel's session says whether it holds a lock. */
bool ledger_cell_is_in_kernel(struct ledger *ledger, int64_t cell)
{
    return sql_number(ledger,
                      "SELECT attempts.state = 'running' AND holds_lock NOTNULL FROM cells"
                      " JOIN attempts ON cell = cells.id JOIN sessions ON sessions.id = session"
                      " WHERE cells.id = ?",
                      SQL_INT(cell));
}

void ledger_list_lenders(struct ledger *ledger, int64_t cell, struct row_list *cells)
{
    struct query *rows =
        sql_query(ledger, "SELECT lender FROM job_loans WHERE cell = ?", SQL_INT(cell));
    while (sql_next(rows))
        row_list_add(cells, sql_int(rows, 0));
}

/* It is never replayed unasked: it may be meant for another machine. */
static struct record *record_of(const struct job_report *report)
{
    const struct job_command *command = &report->command;
    struct record *record = record_new();
    struct buf title = {0};
    text_add_one_line(&title, command->line,
                      text_offset(command->line, strlen(command->line), TITLE_CHARACTERS));
    memcpy(record->cell_id, report->cell_id, sizeof record->cell_id);
    snprintf(record->attempt_id, sizeof record->attempt_id, "a%s", report->cell_id + 1);
    record->index = 1;
    record->replay_policy = REPLAY_NEVER;
    record->title = buf_take(&title);
    record->code = xasprintf("%%%%sh\n%s", command->line);
    record->code_size = strlen(record->code);
    record->executed = record->capture.started_process = true;
    record->capture.evidence = EVIDENCE_COMPLETE;
    record->milestones[MILESTONE_ALLOCATED] = record->milestones[MILESTONE_STARTED] =
        (double)command->started_us / 1e6;
    return record;
}

static int64_t begin_command(struct ledger *ledger, const struct job_report *report)
{
    const struct job_command *command = &report->command;
    struct record *record = record_of(report);
    char id[UUID_SIZE];
    id_uuid(id);
    int64_t session = sql_insert(
        ledger,
        "INSERT INTO sessions (session_id, language, notebook, workspace, folder, state, started,"
        " keeps_outputs, program, host, boot, pid_space, pid, pid_start)"
        " VALUES (?, 'python', ?, ?, ?, 'running', ?, 0, ?, ?, ?, ?, ?, ?)",
        SQL_TEXT(id), SQL_TEXT(RUN_NOTEBOOK), SQL_TEXT(ledger_workspace(ledger)->root),
        SQL_TEXT(command->folder), SQL_REAL(record->milestones[MILESTONE_STARTED]),
        SQL_TEXT(PACKAGE_VERSION), SQL_TEXT(command->host), sql_unless_empty(command->boot),
        sql_unless_zero(command->pid_space), SQL_INT(command->pid),
        sql_unless_zero(command->pid_start));
    int64_t cell = writer_put_cell(ledger, session, record);
    sql_run(ledger, "UPDATE cells SET names = '{}' WHERE id = ?", SQL_INT(cell));
    record_unref(record);
    return cell;
}

static enum state state_of(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status) == 0 ? STATE_COMPLETED : STATE_FAILED;
    return WTERMSIG(status) == SIGINT ? STATE_INTERRUPTED : STATE_FAILED;
}

/* It may have been taken for abandoned, between its end and this. */
static void end_command(struct ledger *ledger, int64_t cell, const struct job_report *report)
{
    const struct job_command *command = &report->command;
    struct record *ending = record_new();
    record_set_state(ending, state_of((int)command->status));
    struct sql_value time = SQL_REAL((double)report->time_us / 1e6);
    if (sql_run(ledger,
                "UPDATE sessions SET state = 'ended', ended = max(started, ?)"
                " WHERE holds_lock ISNULL AND id = (SELECT session FROM cells WHERE id = ?)",
                time, SQL_INT(cell)) > 0)
        sql_run(ledger,
                "UPDATE attempts SET response = max(started, ?1), capture = max(started, ?1),"
                " finished = max(started, ?1), state = ?2, error_kind = ?3, error_code = ?4,"
                " error_sentence = ?5, request_id = ?6, cpu_seconds = ?7, peak_rss_kb = ?8"
                " WHERE cell = ?9",
                time, SQL_TEXT(state_names[ending->state]), SQL_TEXT(ending->error.kind),
                SQL_TEXT(ending->error.code),
                SQL_TEXT(ending->error.code ? "The command did not succeed." : NULL),
                sql_unless_empty(ending->error.request_id), SQL_REAL((double)command->cpu_us / 1e6),
                SQL_INT(command->peak_rss_kb), SQL_INT(cell));
    record_unref(ending);
}

bool ledger_record_report(struct ledger *ledger, const struct job_report *report)
{
    sql_begin(ledger);
    int64_t cell = ledger_cell_by_id(ledger, report->cell_id);
    if (cell == 0 && report->command.line != NULL)
        cell = begin_command(ledger, report);
    if (cell != 0 && !ledger_has_report(ledger, report->capture.reports.items[0])) {
        writer_extend_cell(ledger, cell, &report->capture, (double)report->time_us / 1e6);
        if (report->command.line != NULL && report->command.status >= 0)
            end_command(ledger, cell, report);
    }
    return sql_commit(ledger) && cell != 0;
}
