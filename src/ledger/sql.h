/*
 * Statements, for the files of ledger/ and the store's index alone.
 *
 *     struct query *rows = sql_query(ledger, "SELECT title FROM cells WHERE id > ?", SQL_INT(7));
 *     while (sql_next(rows))
 *         puts(sql_text(rows, 0));
 *
 * The text must be a literal: a statement is prepared once and found again by its address. Values
 * are borrowed until the query ends. Write to no pipe or terminal while a query is open, since on
 * a network filesystem a reader holds up every kernel.
 */
#ifndef CELLGATE_LEDGER_SQL_H
#define CELLGATE_LEDGER_SQL_H

#include <stdint.h>

#include "ledger/ledger.h"

struct query;

enum sql_type { SQL_IS_END, SQL_IS_NULL, SQL_IS_INT, SQL_IS_REAL, SQL_IS_TEXT, SQL_IS_BLOB };

struct sql_value {
    enum sql_type type;
    int64_t number; /* or the size of `bytes`, where -1 means up to a NUL */
    double real;
    const void *bytes; /* NULL binds NULL */
};

/* clang-format off */
#define SQL_NULL ((struct sql_value){.type = SQL_IS_NULL})
#define SQL_INT(value) ((struct sql_value){.type = SQL_IS_INT, .number = (int64_t)(value)})
#define SQL_REAL(value) ((struct sql_value){.type = SQL_IS_REAL, .real = (value)})
#define SQL_TEXT(text) SQL_SIZED_TEXT(text, -1)
#define SQL_SIZED_TEXT(text, size) \
    ((struct sql_value){.type = SQL_IS_TEXT, .number = (int64_t)(size), .bytes = (text)})
#define SQL_BLOB(data, size) \
    ((struct sql_value){.type = SQL_IS_BLOB, .number = (int64_t)(size), .bytes = (data)})
#define SQL_LIST(...) ((const struct sql_value[]){__VA_ARGS__})
/* clang-format on */

/* NULL in place of 0, of a time of 0 and of "". */
struct sql_value sql_unless_zero(int64_t number);
struct sql_value sql_time(double wall);
struct sql_value sql_unless_empty(const char *text);

/* Never NULL. It ends when sql_next returns false, or with sql_end. */
#define sql_query(ledger, ...) SQL_CALL(sql_query_with, ledger, __VA_ARGS__, {.type = SQL_IS_END})
/* Runs a statement to its end, and returns how many rows it changed. */
#define sql_run(ledger, ...) SQL_CALL(sql_run_with, ledger, __VA_ARGS__, {.type = SQL_IS_END})
/* Runs an INSERT and returns the new row's id, or 0 when none was added. */
#define sql_insert(ledger, ...) SQL_CALL(sql_insert_with, ledger, __VA_ARGS__, {.type = SQL_IS_END})
/* The first column of the first row; 0 or NULL when there is none. */
#define sql_number(ledger, ...) SQL_CALL(sql_number_with, ledger, __VA_ARGS__, {.type = SQL_IS_END})
#define sql_string(ledger, ...) SQL_CALL(sql_string_with, ledger, __VA_ARGS__, {.type = SQL_IS_END})
#define SQL_CALL(function, ledger, text, ...) function(ledger, text, SQL_LIST(__VA_ARGS__))

struct query *sql_query_with(struct ledger *ledger, const char *text,
                             const struct sql_value *values);
int64_t sql_run_with(struct ledger *ledger, const char *text, const struct sql_value *values);
int64_t sql_insert_with(struct ledger *ledger, const char *text, const struct sql_value *values);
int64_t sql_number_with(struct ledger *ledger, const char *text, const struct sql_value *values);
char *sql_string_with(struct ledger *ledger, const char *text, const struct sql_value *values);

bool sql_next(struct query *query);
/* For leaving early. Harmless straight after sql_next returned false. */
void sql_end(struct query *query);

/* Columns of the current row. Text lasts until the next step, and is NULL for NULL. */
bool sql_is_null(struct query *query, int column);
int64_t sql_int(struct query *query, int column);
double sql_real(struct query *query, int column);
const char *sql_text(struct query *query, int column);
/* Text or a blob, "" for NULL; not terminated. */
const char *sql_bytes(struct query *query, int column, size_t *size);
/* Copies text into an array, cut to fit; NULL gives "". */
void sql_copy(struct query *query, int column, char *text, size_t size);

/* Several statements with no values, not cached. */
void sql_script(struct ledger *ledger, const char *text);

/* Takes the write lock. */
void sql_begin(struct ledger *ledger);
/* Holds one view of the ledger across several queries. */
void sql_begin_reading(struct ledger *ledger);
/* Commits, or rolls back if anything has failed. */
bool sql_commit(struct ledger *ledger);

/* Fails the connection as a statement would, unless it has failed already. */
void ledger_fail(struct ledger *ledger, enum ledger_fault fault, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
