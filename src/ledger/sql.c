#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ledger/connection.h"

struct query {
    struct ledger *ledger;
    const char *text;
    sqlite3_stmt *statement; /* NULL until it could be prepared */
    bool open;
    struct query *next;
};

struct sql_value sql_unless_zero(int64_t number)
{
    return number != 0 ? SQL_INT(number) : SQL_NULL;
}

struct sql_value sql_time(double wall)
{
    return wall != 0 ? SQL_REAL(wall) : SQL_NULL;
}

struct sql_value sql_unless_empty(const char *text)
{
    return text != NULL && *text != '\0' ? SQL_TEXT(text) : SQL_NULL;
}

/* A statement that is open gets a twin, so that a query may run inside itself. */
static struct query *find_query(struct ledger *ledger, const char *text)
{
    struct query *query = ledger->queries;
    while (query != NULL && (query->text != text || query->open))
        query = query->next;
    if (query == NULL) {
        query = xmalloc(sizeof *query);
        *query = (struct query){.ledger = ledger, .text = text, .next = ledger->queries};
        ledger->queries = query;
    }
    return query;
}

static int bind(sqlite3_stmt *statement, int place, const struct sql_value *value)
{
    if (value->type == SQL_IS_INT)
        return sqlite3_bind_int64(statement, place, value->number);
    if (value->type == SQL_IS_REAL)
        return sqlite3_bind_double(statement, place, value->real);
    if (value->bytes == NULL)
        return sqlite3_bind_null(statement, place);
    uint64_t size = value->number < 0 ? strlen(value->bytes) : (uint64_t)value->number;
    if (value->type == SQL_IS_BLOB)
        return sqlite3_bind_blob64(statement, place, value->bytes, size, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, place, value->bytes, size, SQLITE_STATIC, SQLITE_UTF8);
}

struct query *sql_query_with(struct ledger *ledger, const char *text,
                             const struct sql_value *values)
{
    struct query *query = find_query(ledger, text);
    if (ledger->fault != FAULT_NONE)
        return query;
    int code = SQLITE_OK;
    if (query->statement == NULL)
        code = sqlite3_prepare_v3(ledger->db, text, -1, SQLITE_PREPARE_PERSISTENT,
                                  &query->statement, NULL);
    for (int i = 0; code == SQLITE_OK && values[i].type != SQL_IS_END; i++)
        code = bind(query->statement, i + 1, &values[i]);
    if (code != SQLITE_OK)
        ledger_fail_sqlite(ledger, code);
    query->open = code == SQLITE_OK;
    return query;
}

bool sql_next(struct query *query)
{
    if (query->open && query->ledger->fault == FAULT_NONE) {
        int code = sqlite3_step(query->statement);
        if (code == SQLITE_ROW)
            return true;
        if (code != SQLITE_DONE)
            ledger_fail_sqlite(query->ledger, code);
    }
    sql_end(query);
    return false;
}

void sql_end(struct query *query)
{
    if (!query->open)
        return;
    int code = sqlite3_reset(query->statement);
    if (code != SQLITE_OK)
        ledger_fail_sqlite(query->ledger, code);
    query->open = false;
}

int64_t sql_run_with(struct ledger *ledger, const char *text, const struct sql_value *values)
{
    struct query *query = sql_query_with(ledger, text, values);
    while (sql_next(query))
        continue;
    return ledger->fault == FAULT_NONE ? sqlite3_changes64(ledger->db) : 0;
}

int64_t sql_insert_with(struct ledger *ledger, const char *text, const struct sql_value *values)
{
    return sql_run_with(ledger, text, values) > 0 ? sqlite3_last_insert_rowid(ledger->db) : 0;
}

int64_t sql_number_with(struct ledger *ledger, const char *text, const struct sql_value *values)
{
    struct query *query = sql_query_with(ledger, text, values);
    int64_t number = sql_next(query) ? sql_int(query, 0) : 0;
    sql_end(query);
    return number;
}

char *sql_string_with(struct ledger *ledger, const char *text, const struct sql_value *values)
{
    struct query *query = sql_query_with(ledger, text, values);
    char *string = sql_next(query) ? xstrdup(sql_text(query, 0)) : NULL;
    sql_end(query);
    return string;
}

bool sql_is_null(struct query *query, int column)
{
    return sqlite3_column_type(query->statement, column) == SQLITE_NULL;
}

int64_t sql_int(struct query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

double sql_real(struct query *query, int column)
{
    return sqlite3_column_double(query->statement, column);
}

const char *sql_text(struct query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

const char *sql_bytes(struct query *query, int column, size_t *size)
{
    const char *bytes = sqlite3_column_blob(query->statement, column);
    *size = bytes ? (size_t)sqlite3_column_bytes(query->statement, column) : 0;
    return bytes ? bytes : "";
}

void sql_copy(struct query *query, int column, char *text, size_t size)
{
    const char *value = sql_text(query, column);
    snprintf(text, size, "%s", value ? value : "");
}

void sql_script(struct ledger *ledger, const char *text)
{
    if (ledger->fault != FAULT_NONE)
        return;
    int code = sqlite3_exec(ledger->db, text, NULL, NULL, NULL);
    if (code != SQLITE_OK)
        ledger_fail_sqlite(ledger, code);
}

void sql_begin(struct ledger *ledger)
{
    sql_run(ledger, "BEGIN IMMEDIATE");
}

void sql_begin_reading(struct ledger *ledger)
{
    sql_run(ledger, "BEGIN");
}

bool sql_commit(struct ledger *ledger)
{
    sql_run(ledger, "COMMIT");
    if (ledger->fault == FAULT_NONE)
        return true;
    if (ledger->db != NULL && !sqlite3_get_autocommit(ledger->db))
        sqlite3_exec(ledger->db, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

void sql_free_queries(struct ledger *ledger)
{
    while (ledger->queries != NULL) {
        struct query *query = ledger->queries;
        ledger->queries = query->next;
        sqlite3_finalize(query->statement);
        free(query);
    }
}
