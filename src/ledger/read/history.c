#include "ledger/read/history.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "ledger/read/outputs.h"
#include "ledger/sql.h"

/* An answer past these holds the latest entries. */
enum { MOST_ENTRIES = 100000, MOST_BYTES = 32 << 20, LONGEST_PATTERN = 10000 };

#define HISTORY                                                                                    \
    "SELECT id, session, execution_count, code FROM cells"                                         \
    " WHERE language = ?1 AND execution_count IS NOT NULL AND forgotten IS NULL"

/* 0 is this session, and -1 the one before it that has any history in this language. */
static int64_t wanted_session(struct ledger *ledger, int64_t own, const char *language,
                              json_int_t number)
{
    if (number >= 0)
        return number ? number : own;
    return sql_number(ledger,
                      "SELECT id FROM sessions s WHERE id < ?2 AND EXISTS (" HISTORY
                      " AND session = s.id) ORDER BY id DESC LIMIT 1 OFFSET ?3",
                      SQL_TEXT(language), SQL_INT(own), SQL_INT(-(number + 1)));
}

/* The latest first. NULL for a request of no known type. */
static struct query *select_entries(struct ledger *ledger, int64_t session, const char *language,
                                    const json_t *request)
{
    const char *type = json_text(request, "hist_access_type");
    const char *pattern = json_text(request, "pattern");
    if (text_is(type, "tail"))
        return sql_query(ledger, HISTORY " ORDER BY id DESC", SQL_TEXT(language));
    if (text_is(type, "search") && (pattern == NULL || strlen(pattern) <= LONGEST_PATTERN))
        return sql_query(ledger, HISTORY " AND code GLOB ?2 ORDER BY id DESC", SQL_TEXT(language),
                         SQL_TEXT(pattern ? pattern : "*"));
    if (!text_is(type, "range"))
        return NULL;
    session = wanted_session(ledger, session, language, json_count(request, "session", 0));
    json_int_t stop = json_count(request, "stop", 0);
    return sql_query(ledger,
                     HISTORY " AND session = ?2 AND execution_count >= ?3 AND execution_count < ?4"
                             " ORDER BY position DESC",
                     SQL_TEXT(language), SQL_INT(session), SQL_INT(json_count(request, "start", 0)),
                     SQL_INT(stop > 0 ? stop : INT64_MAX));
}

static void add_result(struct buf *entry, struct ledger *ledger, int64_t cell)
{
    struct query *row = sql_query(ledger,
                                  "SELECT content FROM outputs WHERE cell = ? AND NOT background"
                                  " AND kind = 'execute_result' ORDER BY id DESC",
                                  SQL_INT(cell));
    size_t size = 0;
    const char *content = sql_next(row) ? sql_bytes(row, 0, &size) : "";
    json_t *parsed = json_parse(content, size, NULL);
    json_add_text(entry, json_text(json_object_get(parsed, "data"), "text/plain"));
    json_decref(parsed);
    sql_end(row);
}

static char *format_entry(struct ledger *ledger, struct query *row, bool with_output)
{
    struct buf entry = {0};
    size_t size = 0;
    buf_printf(&entry, "[%lld,%lld,%s", (long long)sql_int(row, 1), (long long)sql_int(row, 2),
               with_output ? "[" : "");
    const char *code = sql_bytes(row, 3, &size);
    json_add_string(&entry, code, size);
    if (with_output) {
        buf_putc(&entry, ',');
        add_result(&entry, ledger, sql_int(row, 0));
    }
    buf_puts(&entry, with_output ? "]]" : "]");
    return buf_take(&entry);
}

void history_answer(struct ledger *ledger, int64_t session, enum language language,
                    const json_t *request, struct buf *out)
{
    const char *type = json_text(request, "hist_access_type");
    json_int_t most = text_is(type, "range") ? -1 : json_count(request, "n", -1);
    size_t limit = most < 0 || most > MOST_ENTRIES ? MOST_ENTRIES : (size_t)most;
    bool unique = text_is(type, "search") && json_flag(request, "unique", false);
    struct query *rows = select_entries(ledger, session, language_names[language], request);
    struct map seen = {0};
    struct strv entries = {0};
    for (size_t bytes = 0; rows && entries.count < limit && bytes < MOST_BYTES && sql_next(rows);) {
        if (unique && !map_add(&seen, sql_text(rows, 3)))
            continue;
        strv_push(&entries, format_entry(ledger, rows, json_flag(request, "output", false)));
        bytes += strlen(entries.items[entries.count - 1]);
    }
    if (rows != NULL)
        sql_end(rows);
    buf_putc(out, '[');
    for (size_t i = entries.count; i-- > 0;) {
        buf_puts(out, entries.items[i]);
        buf_puts(out, i > 0 ? "," : "");
    }
    buf_putc(out, ']');
    strv_free(&entries);
    map_free(&seen);
}
