/*
 * Output as a notebook ends up showing it.
 *
 * jansson judges what was stored, but rounds big integers. So a member that is valid as it stands
 * is cut out by SQLite, which keeps its spelling, and only the rest is rebuilt.
 */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "ledger/read/output_rows.h"
#include "ledger/sql.h"

struct showing {
    struct ledger *ledger;
    int64_t cell;
    notebook_output_fn *visit;
    void *context;
    struct buf text; /* of the run of one stream that is being joined */
    bool is_stderr;
};

static void emit(struct showing *showing, struct buf *json)
{
    buf_putc(json, '}');
    showing->visit(showing->context, json);
    buf_free(json);
}

static void begin_output(struct buf *json, const char *type)
{
    buf_putc(json, '{');
    json_add_text_member(json, "output_type", type);
}

static void end_stream(struct showing *showing)
{
    if (showing->text.size == 0)
        return;
    struct buf json = {0};
    begin_output(&json, "stream");
    json_add_text_member(&json, "name", showing->is_stderr ? "stderr" : "stdout");
    json_add_key(&json, "text");
    json_add_string(&json, showing->text.data, showing->text.size);
    buf_free(&showing->text);
    emit(showing, &json);
}

static void show_text(struct showing *showing, bool is_stderr, const char *text, size_t size)
{
    if (showing->is_stderr != is_stderr)
        end_stream(showing);
    showing->is_stderr = is_stderr;
    buf_add(&showing->text, text, size);
}

static bool is_lines(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool fits_mime_type(const char *type, const json_t *value)
{
    bool is_json = text_is(type, "application/json") ||
                   (text_starts_with(type, "application/") && text_ends_with(type, "+json") &&
                    strchr(type, '\n') == NULL);
    return is_json || json_is_string(value) || is_lines(value);
}

/* Spells as text each value that nbformat would refuse. True when there was none. */
static bool mend_bundle(json_t *bundle)
{
    bool intact = true;
    const char *type = NULL;
    json_t *value = NULL;
    json_object_foreach (bundle, type, value) {
        if (fits_mime_type(type, value))
            continue;
        struct buf text = {0};
        json_add_value(&text, value);
        json_object_set_new(bundle, type, json_from_bytes(text.data, text.size));
        buf_free(&text);
        intact = false;
    }
    return intact;
}

static bool add_as_sent(struct buf *json, struct ledger *ledger, const struct buf *content,
                        const char *key)
{
    const size_t strictly = JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES;
    json_t *whole = json_loadb(content->data, content->size, strictly, NULL);
    char *member =
        whole == NULL
            ? NULL
            : sql_string(ledger, "SELECT iif(json_valid(?1), json_extract(?1, '$.' || ?2), NULL)",
                         SQL_SIZED_TEXT(content->data, content->size), SQL_TEXT(key));
    bool found = member != NULL && member[0] == '{';
    if (found)
        buf_puts(json, member);
    free(member);
    json_decref(whole);
    return found;
}

static void add_object(struct buf *json, struct ledger *ledger, const struct buf *content,
                       json_t *parsed, const char *key)
{
    json_t *value = json_object_get(parsed, key);
    json_add_key(json, key);
    if (json_object_size(value) == 0) {
        buf_puts(json, "{}");
        return;
    }
    bool intact = !text_is(key, "data") || mend_bundle(value);
    /* Only a number can have been changed by parsing. */
    bool all_text = true;
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at))
        all_text = all_text && json_is_string(json_object_iter_value(at));
    if (all_text || !intact || !add_as_sent(json, ledger, content, key))
        json_add_value(json, value);
}

static void add_string(struct buf *json, const json_t *parsed, const char *key)
{
    const json_t *value = json_object_get(parsed, key);
    json_add_key(json, key);
    json_add_string(json, json_is_string(value) ? json_string_value(value) : "",
                    json_string_length(value));
}

static void add_error(struct buf *json, const json_t *parsed)
{
    const json_t *traceback = json_object_get(parsed, "traceback");
    add_string(json, parsed, "ename");
    add_string(json, parsed, "evalue");
    json_add_key(json, "traceback");
    if (is_lines(traceback))
        json_add_value(json, traceback);
    else
        buf_puts(json, "[]");
}

static void add_count(struct buf *json, const struct showing *showing)
{
    int64_t count = sql_number(showing->ledger, "SELECT execution_count FROM cells WHERE id = ?",
                               SQL_INT(showing->cell));
    if (count > 0)
        json_add_count_member(json, "execution_count", count);
    else
        json_add_text_member(json, "execution_count", NULL);
}

static void show_content(struct showing *showing, enum output_kind kind, const struct buf *content)
{
    json_t *parsed = json_parse(buf_text(content), content->size, NULL);
    if (!json_is_object(parsed)) {
        show_text(showing, true, OUTPUT_UNREADABLE, strlen(OUTPUT_UNREADABLE));
        json_decref(parsed);
        return;
    }
    end_stream(showing);
    struct buf json = {0};
    begin_output(&json, output_kind_names[kind]);
    if (kind == OUTPUT_ERROR) {
        add_error(&json, parsed);
    } else {
        add_object(&json, showing->ledger, content, parsed, "data");
        add_object(&json, showing->ledger, content, parsed, "metadata");
    }
    if (kind == OUTPUT_RESULT)
        add_count(&json, showing);
    json_decref(parsed);
    emit(showing, &json);
}

static void show_display(struct showing *showing, int64_t after, const struct output *output)
{
    struct buf latest = {0};
    int64_t row = sql_number(showing->ledger,
                             "SELECT min(id) FROM outputs WHERE cell = ? AND id > ?"
                             " AND NOT background",
                             SQL_INT(showing->cell), SQL_INT(after));
    output_read_latest_display(showing->ledger, row, &latest);
    show_content(showing, output->kind, latest.size > 0 ? &latest : &output->content);
    buf_free(&latest);
}

/* A clear_output with `wait` takes effect only if something that shows comes after it. */
static int64_t last_clearing(struct ledger *ledger, int64_t cell)
{
    int64_t last_shown =
        sql_number(ledger,
                   "SELECT id FROM outputs WHERE cell = ? AND NOT background"
                   " AND kind NOT IN ('clear_output', 'update_display_data') ORDER BY id DESC",
                   SQL_INT(cell));
    return sql_number(ledger,
                      "SELECT id FROM outputs WHERE cell = ? AND NOT background"
                      " AND kind = 'clear_output' AND NOT continues AND (id < ?"
                      " OR iif(json_valid(CAST(content AS TEXT)),"
                      " json_extract(CAST(content AS TEXT), '$.wait'), 0) IS NOT 1)"
                      " ORDER BY id DESC",
                      SQL_INT(cell), SQL_INT(last_shown));
}

void ledger_each_notebook_output(struct ledger *ledger, int64_t cell, notebook_output_fn *visit,
                                 void *context)
{
    struct showing showing = {ledger, cell, visit, context, {0}, false};
    struct output output = {0};
    int64_t after = last_clearing(ledger, cell);
    for (int64_t last; (last = output_read(ledger, cell, OUTPUT_OF_CELL, after, &output)) != 0;
         after = last) {
        if (output.kind <= OUTPUT_GAP)
            show_text(&showing, output.kind != OUTPUT_STDOUT, buf_text(&output.content),
                      output.content.size);
        else if (output.kind == OUTPUT_DISPLAY || output.kind == OUTPUT_RESULT)
            show_display(&showing, after, &output);
        else if (output.kind == OUTPUT_ERROR)
            show_content(&showing, output.kind, &output.content);
    }
    end_stream(&showing);
    buf_free(&output.content);
}
