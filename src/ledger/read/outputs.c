/* Output as it arrived. Content past a row's size goes on in the rows that follow it. */
#include "ledger/read/outputs.h"

#include "base/text.h"
#include "ledger/read/output_rows.h"
#include "ledger/sql.h"

const char *const output_kind_names[OUTPUT_KIND_COUNT] = {
    "stdout",         "stderr", "gap",         "display_data", "update_display_data",
    "execute_result", "error",  "clear_output"};

int64_t output_read(struct ledger *ledger, int64_t cell, enum output_source source, int64_t after,
                    struct output *output)
{
    struct query *rows =
        sql_query(ledger,
                  "SELECT id, kind, continues, content FROM outputs"
                  " WHERE cell = ? AND id > ? AND background = ? ORDER BY id",
                  SQL_INT(cell), SQL_INT(after), SQL_INT(source == OUTPUT_AFTER_CELL));
    int64_t last = 0;
    buf_free(&output->content);
    for (bool more = true; more && sql_next(rows); more = sql_int(rows, 2) != 0) {
        int kind = text_choice(sql_text(rows, 1), output_kind_names, OUTPUT_KIND_COUNT);
        size_t size = 0;
        const char *bytes = sql_bytes(rows, 3, &size);
        buf_add(&output->content, bytes, size);
        output->kind = kind < 0 ? OUTPUT_DISPLAY : (enum output_kind)kind;
        last = sql_int(rows, 0);
    }
    sql_end(rows);
    return last;
}

void ledger_each_output(struct ledger *ledger, int64_t cell, enum output_source source,
                        output_fn *visit, void *context)
{
    struct output output = {0};
    for (int64_t row = 0; (row = output_read(ledger, cell, source, row, &output)) != 0;)
        visit(context, &output);
    buf_free(&output.content);
}

void output_read_latest_display(struct ledger *ledger, int64_t row, struct buf *content)
{
    struct query *rows =
        sql_query(ledger,
                  "SELECT continues, content FROM outputs WHERE id >= (SELECT max(later.id)"
                  " FROM outputs shown JOIN outputs later ON later.session = shown.session"
                  " AND later.display_id = shown.display_id WHERE shown.id = ?1 AND later.id > ?1) "
                  "ORDER BY id",
                  SQL_INT(row));
    for (bool more = true; more && sql_next(rows); more = sql_int(rows, 0) != 0) {
        size_t size = 0;
        const char *bytes = sql_bytes(rows, 1, &size);
        buf_add(content, bytes, size);
    }
    sql_end(rows);
}
