#include "ledger/read/naming.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ledger/sql.h"

/* Of the code that stands in for a title: in a column of its own, and inside a sentence. */
enum { ALONE_CHARACTERS = 90, INLINE_CHARACTERS = 44 };

/* Empties `text`. */
static struct name name_from(struct buf *text)
{
    struct name name = {0};
    size_t size = text->size < sizeof name.text ? text->size : sizeof name.text - 1;
    memcpy(name.text, buf_text(text), size - text_unfinished(buf_text(text), size));
    buf_free(text);
    return name;
}

static const char *last_name_of(const char *path, const char *end)
{
    while (end > path && end[-1] != '/')
        end--;
    return end;
}

/* VS Code names no notebook to the kernel, but its id for a cell is a URI with the path. */
static void add_notebook(struct buf *out, const char *notebook, const char *frontend_id)
{
    if (frontend_id == NULL || !text_starts_with(frontend_id, "vscode-notebook-cell:")) {
        buf_puts(out, notebook ? last_name_of(notebook, notebook + strlen(notebook)) : "");
        return;
    }
    const char *end = frontend_id + strcspn(frontend_id, "#?");
    for (const char *at = last_name_of(strchr(frontend_id, ':') + 1, end); at < end; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            buf_putc(out, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
            at += 2;
        } else {
            buf_putc(out, *at);
        }
    }
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static void add_title(struct buf *out, const char *title, int64_t index, const char *code,
                      size_t characters)
{
    char numbered[32];
    snprintf(numbered, sizeof numbered, "Cell %lld", (long long)index);
    const char *line = skip_space(code ? code : "");
    /* A line such as %%r says little of what the cell does. */
    size_t word = strcspn(line, " \t\r\n");
    if (text_starts_with(line, "%%") && line[word + strspn(line + word, " \t\r")] == '\n')
        line = skip_space(line + word);
    if (title != NULL && (!text_is(title, numbered) || *line == '\0')) {
        text_add_one_line(out, title, strlen(title));
        return;
    }
    size_t size = text_offset(line, strcspn(line, "\r\n"), characters);
    text_add_one_line(out, line, size);
    buf_puts(out, *skip_space(line + size) != '\0' ? " …" : "");
}

struct name name_title(const struct record *record)
{
    struct buf text = {0};
    add_title(&text, record->title, record->index, record->code, ALONE_CHARACTERS);
    return name_from(&text);
}

enum detail { PROMPT, PLACE, WHOLE };

static struct name describe(struct ledger *ledger, const char *cell_id, enum detail detail)
{
    enum { COUNT, NOTEBOOK, FRONTEND_ID, TITLE, INDEX, CODE, IS_REPLAY };
    struct query *row =
        sql_query(ledger,
                  "SELECT first.execution_count, notebook, first.frontend_cell_id, own.title,"
                  " own.position, substr(own.code, 1, 1000), own.id != first.id FROM cells own"
                  " JOIN cells first ON first.id ="
                  "  coalesce((SELECT id FROM cells WHERE cell_id = own.replay_of), own.id)"
                  " JOIN sessions ON sessions.id = first.session WHERE own.cell_id = ?",
                  SQL_TEXT(cell_id));
    struct buf text = {0};
    if (!sql_next(row)) {
        text_add_one_line(&text, cell_id, strlen(cell_id));
        return name_from(&text);
    }
    if (detail >= PLACE) {
        struct buf notebook = {0};
        add_notebook(&notebook, sql_text(row, NOTEBOOK), sql_text(row, FRONTEND_ID));
        text_add_one_line(&text, buf_text(&notebook), notebook.size);
        buf_puts(&text, notebook.size > 0 ? " " : "cell ");
        buf_free(&notebook);
    }
    if (sql_is_null(row, COUNT))
        buf_puts(&text, "[ ]");
    else
        buf_printf(&text, "[%lld]", (long long)sql_int(row, COUNT));
    if (detail == WHOLE) {
        struct buf title = {0};
        add_title(&title, sql_text(row, TITLE), sql_int(row, INDEX), sql_text(row, CODE),
                  INLINE_CHARACTERS);
        if (title.size > 0)
            buf_printf(&text, " “%s”", title.data);
        buf_puts(&text, sql_int(row, IS_REPLAY) ? " (run again as " : " (");
        text_add_one_line(&text, cell_id, strlen(cell_id));
        buf_putc(&text, ')');
        buf_free(&title);
    }
    sql_end(row);
    return name_from(&text);
}

struct name name_cell(struct ledger *ledger, const char *cell_id)
{
    return describe(ledger, cell_id, WHOLE);
}

struct name name_place(struct ledger *ledger, const char *cell_id)
{
    return describe(ledger, cell_id, PLACE);
}

struct name name_prompt(struct ledger *ledger, const char *cell_id)
{
    return describe(ledger, cell_id, PROMPT);
}

struct name name_version(struct ledger *ledger, int64_t version)
{
    struct buf text = {0};
    buf_printf(&text, "v%lld",
               (long long)sql_number(ledger,
                                     "SELECT count(*) FROM versions n JOIN versions o USING (path)"
                                     " WHERE n.id = ? AND (o.seen, o.id) <= (n.seen, n.id)",
                                     SQL_INT(version)));
    return name_from(&text);
}

#define BY_PROMPT                                                                                  \
    "SELECT cells.id, notebook, frontend_cell_id FROM cells"                                       \
    " CROSS JOIN sessions ON sessions.id = session"                                                \
    " WHERE execution_count = ?2 AND cells.id != ?3 AND origin != 'recovery'"

int64_t ledger_cell_by_prompt(struct ledger *ledger, int64_t session, const char *notebook,
                              int64_t prompt, int64_t except)
{
    struct query *rows = sql_query(
        ledger, session ? BY_PROMPT " AND session = ?1" : BY_PROMPT " ORDER BY cells.id DESC",
        SQL_INT(session), SQL_INT(prompt), SQL_INT(except));
    const char *wanted = session ? NULL : last_name_of(notebook, notebook + strlen(notebook));
    int64_t found = 0;
    while (found == 0 && sql_next(rows)) {
        struct buf its = {0};
        add_notebook(&its, sql_text(rows, 1), sql_text(rows, 2));
        if (wanted == NULL || text_is(buf_text(&its), wanted))
            found = sql_int(rows, 0);
        buf_free(&its);
    }
    sql_end(rows);
    return found;
}
