#include "ledger/read/sessions.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "ledger/sql.h"

static enum language language_in(struct query *row, int column)
{
    return text_is(sql_text(row, column), "r") ? LANGUAGE_R : LANGUAGE_PYTHON;
}

static char *never_null(struct query *row, int column)
{
    size_t size = 0;
    const char *bytes = sql_bytes(row, column, &size);
    return xmemdup(bytes, size);
}

bool ledger_load_session(struct ledger *ledger, int64_t session, struct stored_session *stored)
{
    *stored = (struct stored_session){0};
    struct query *row =
        sql_query(ledger,
                  "SELECT session_id, language, notebook, workspace, folder, host,"
                  " state, started, ended, keeps_outputs FROM sessions WHERE id = ?",
                  SQL_INT(session));
    if (!sql_next(row))
        return false;
    sql_copy(row, 0, stored->id, sizeof stored->id);
    stored->language = language_in(row, 1);
    stored->notebook = xstrdup(sql_text(row, 2));
    stored->workspace = never_null(row, 3);
    stored->folder = never_null(row, 4);
    stored->host = never_null(row, 5);
    stored->state = never_null(row, 6);
    stored->started = sql_real(row, 7);
    stored->ended = sql_real(row, 8);
    stored->keeps_outputs = sql_int(row, 9);
    sql_end(row);
    return true;
}

void stored_session_free(struct stored_session *stored)
{
    free(stored->notebook);
    free(stored->workspace);
    free(stored->folder);
    free(stored->host);
    free(stored->state);
    *stored = (struct stored_session){0};
}

int64_t ledger_count_cells(struct ledger *ledger, int64_t session)
{
    return sql_number(ledger, "SELECT count(*) FROM cells WHERE session = ?", SQL_INT(session));
}

char *ledger_session_version(struct ledger *ledger, const char *session_id)
{
    return sql_string(ledger, "SELECT program FROM sessions WHERE session_id = ?",
                      SQL_TEXT(session_id));
}

void ledger_list_cut_off(struct ledger *ledger, struct strv *names)
{
    struct query *rows = sql_query(
        ledger, "SELECT coalesce(notebook, 'session ' || substr(session_id, 1, 8))"
                " FROM sessions, (SELECT * FROM migrations ORDER BY version DESC LIMIT 1) AS last"
                " WHERE state = 'running' AND started < applied"
                " AND sessions.program != last.program");
    while (sql_next(rows))
        strv_push(names, never_null(rows, 0));
}

void ledger_match_sessions(struct ledger *ledger, const char *prefix, struct row_list *sessions)
{
    struct query *rows = sql_query(
        ledger,
        "SELECT id FROM sessions WHERE session_id >= ?1 AND session_id < ?1 || '~' ORDER BY id",
        SQL_TEXT(prefix));
    while (sql_next(rows))
        row_list_add(sessions, sql_int(rows, 0));
}

int64_t ledger_latest_session(struct ledger *ledger, const struct cell_filter *filter)
{
    struct cell_filter latest = *filter;
    latest.last = 1;
    struct row_list cells = {0};
    ledger_select_cells(ledger, &latest, &cells);
    int64_t session = cells.count > 0 ? ledger_cell_place(ledger, cells.rows[0]).session : 0;
    row_list_free(&cells);
    return session;
}

static const char *static_end_reason(const char *stored)
{
    static const char *const reasons[] = {"shutdown",       "exited",     "died",
                                          "protocol_error", "reset",      "not_reset",
                                          "never_ready",    "unconfined", "abandoned"};
    int choice = text_choice(stored, reasons, COUNT_OF(reasons));
    if (choice >= 0)
        return reasons[choice];
    return stored ? "unknown" : NULL;
}

bool ledger_load_generation(struct ledger *ledger, const char *generation_id,
                            struct generation *generation)
{
    *generation = (struct generation){0};
    struct query *row =
        sql_query(ledger,
                  "SELECT generation_id, parent_id, language, started, ended, end_reason,"
                  " iif(json_valid(posture), json(posture), NULL),"
                  " iif(json_valid(environment), json(environment), NULL)"
                  " FROM generations WHERE generation_id = ?",
                  SQL_TEXT(generation_id));
    if (!sql_next(row))
        return false;
    sql_copy(row, 0, generation->id, sizeof generation->id);
    sql_copy(row, 1, generation->parent_id, sizeof generation->parent_id);
    generation->language = language_in(row, 2);
    generation->started = sql_real(row, 3);
    generation->ended = sql_real(row, 4);
    generation->end_reason = static_end_reason(sql_text(row, 5));
    generation->posture = xstrdup(sql_text(row, 6));
    generation->environment = xstrdup(sql_text(row, 7));
    sql_end(row);
    return true;
}

void stored_generation_free(struct generation *generation)
{
    free(generation->posture);
    free(generation->environment);
    *generation = (struct generation){0};
}

void generation_add_json(struct buf *out, const struct generation *generation)
{
    json_add_text_member(out, "generation_id", generation->id);
    json_add_text_member(out, "parent_id", *generation->parent_id ? generation->parent_id : NULL);
    json_add_text_member(out, "language", language_names[generation->language]);
    json_add_time_member(out, "started", generation->started);
    json_add_time_member(out, "ended", generation->ended);
    json_add_text_member(out, "end_reason", generation->end_reason);
    json_add_key(out, "posture");
    buf_puts(out, generation->posture ? generation->posture : "null");
    json_add_key(out, "environment");
    buf_puts(out, generation->environment ? generation->environment : "null");
}

void ledger_list_generations(struct ledger *ledger, int64_t session, struct strv *ids)
{
    struct query *rows =
        sql_query(ledger, "SELECT generation_id FROM generations WHERE session = ? ORDER BY id",
                  SQL_INT(session));
    while (sql_next(rows))
        strv_push(ids, never_null(rows, 0));
}

struct gap *ledger_load_gaps(struct ledger *ledger, int64_t session, size_t *count)
{
    struct gap *gaps = NULL;
    struct query *rows = sql_query(ledger,
                                   "SELECT session, first_position, last_position, noted, cause"
                                   " FROM gaps WHERE ?1 IN (0, session) ORDER BY id",
                                   SQL_INT(session));
    for (*count = 0; sql_next(rows); ++*count) {
        gaps = array_make_room(gaps, *count, sizeof *gaps);
        struct gap *gap = &gaps[*count];
        *gap = (struct gap){sql_int(rows, 0), sql_int(rows, 1), sql_int(rows, 2), sql_real(rows, 3),
                            ""};
        sql_copy(rows, 4, gap->cause, sizeof gap->cause);
    }
    return gaps;
}

void gap_describe(struct buf *out, const struct gap *gap)
{
    long long first = gap->first_index;
    long long last = gap->last_index;
    if (first == 0)
        buf_puts(out, "some activity between cells is missing");
    else if (last == 0)
        buf_printf(out, "any cells from %lld on are missing", first);
    else if (first == last)
        buf_printf(out, "cell %lld is missing, in whole or in part", first);
    else
        buf_printf(out, "cells %lld to %lld are missing, in whole or in part", first, last);
    if (text_is(gap->cause, "removed"))
        buf_puts(out, ": the ledger was deleted or replaced");
    else if (text_is(gap->cause, "unwritten"))
        buf_puts(out, ": the kernel ended while the ledger could not be written");
    else
        buf_puts(out, ": the ledger could not be written for too long");
}

void ledger_describe_gaps(struct ledger *ledger, int64_t session, double since,
                          struct strv *sentences)
{
    size_t count = 0;
    struct gap *gaps = ledger_load_gaps(ledger, session, &count);
    for (size_t i = 0; i < count; i++) {
        struct stored_session stored = {0};
        if (gaps[i].noted >= since && ledger_load_session(ledger, gaps[i].session, &stored)) {
            struct buf sentence = {0};
            buf_printf(&sentence, "gap in session %.8s: ", stored.id);
            gap_describe(&sentence, &gaps[i]);
            strv_push(sentences, buf_take(&sentence));
        }
        stored_session_free(&stored);
    }
    free(gaps);
}
