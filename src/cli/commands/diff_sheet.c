#include <string.h>

#include "base/text.h"
#include "cli/commands/diff.h"
#include "cli/table.h"

enum { MOST_ROWS = 100, LONGEST_TABLE = 10000, LONGEST_FIELD = 200 };

static const char *old_name(const struct sheet_changes *changes, size_t shared)
{
    return changes->old.columns.items[changes->shared[shared].old];
}

static const char *new_name(const struct sheet_changes *changes, size_t shared)
{
    return changes->new.columns.items[changes->shared[shared].new];
}

/* False when the row's field in that shared column is as it was. */
static bool find_change(const struct sheet_changes *changes, struct match row, size_t shared,
                        const char *fields[2])
{
    fields[0] = sheet_field(&changes->old, row.old, changes->shared[shared].old);
    fields[1] = sheet_field(&changes->new, row.new, changes->shared[shared].new);
    return strcmp(fields[0], fields[1]) != 0;
}

static bool has_same_title(const struct sheet_changes *changes)
{
    return text_is(buf_text(&changes->old.title), buf_text(&changes->new.title));
}

/* Returns whether anything was said. */
static bool print_columns(struct page *page, const struct sheet_changes *changes)
{
    bool any = changes->columns_moved || changes->added_columns.count > 0 ||
               changes->removed_columns.count > 0;
    for (size_t i = 0; i < changes->removed_columns.count; i++)
        page_line(page, STYLE_BAD, "Column removed: %s", changes->removed_columns.items[i]);
    for (size_t i = 0; i < changes->added_columns.count; i++)
        page_line(page, STYLE_GOOD, "Column added: %s", changes->added_columns.items[i]);
    for (size_t i = 0; i < changes->shared_count; i++) {
        if (text_is(old_name(changes, i), new_name(changes, i)))
            continue;
        page_line(page, STYLE_WARNING, "Column renamed: %s to %s", old_name(changes, i),
                  new_name(changes, i));
        any = true;
    }
    if (changes->columns_moved)
        page_line(page, STYLE_WARNING, "The columns are in another order.");
    return any;
}

static void print_totals(struct page *page, const struct sheet_changes *changes)
{
    struct buf line = {0};
    buf_printf(&line, "Rows: %zu before, %zu after", changes->old.row_count,
               changes->new.row_count);
    for (size_t fate = 0, told = 0; fate < ROW_FATE_COUNT; fate++)
        if (changes->totals[fate] > 0)
            buf_printf(&line, "%s %zu %s", told++ ? "," : ";", changes->totals[fate],
                       row_fate_names[fate]);
    page_line(page, STYLE_PLAIN, "%s.", line.data);
    buf_free(&line);
}

static void add_field(struct table *table, const struct page *page, enum style style,
                      const char *text)
{
    size_t size = strlen(text);
    if (size > LONGEST_FIELD && !page->is_whole)
        size = LONGEST_FIELD - text_unfinished(text, LONGEST_FIELD);
    table_add(table, style, "%.*s%s", (int)size, text, text[size] ? "…" : "");
}

static void add_whole_row(struct buf *out, const struct sheet *sheet, size_t row)
{
    for (size_t column = 0; column < sheet->columns.count; column++)
        buf_printf(out, "%s%s", column ? ", " : "", sheet_field(sheet, row, column));
}

static void add_row(struct table *table, const struct page *page,
                    const struct sheet_changes *changes, const struct row_change *change,
                    const char *column, const char *const fields[2])
{
    bool is_gone = change->fate == ROW_REMOVED;
    const struct sheet *sheet = is_gone ? &changes->old : &changes->new;
    size_t row = is_gone ? change->row.old : change->row.new;
    struct buf key = {0};
    for (size_t i = 0; i < changes->key_count; i++)
        buf_printf(
            &key, "%s%s", i ? ", " : "",
            sheet_field(sheet, row, is_gone ? changes->shared[i].old : changes->shared[i].new));
    table_add(table, STYLE_FAINT, "%u", sheet->rows[row].line);
    table_add(table, STYLE_PLAIN, "%s", row_fate_names[change->fate]);
    add_field(table, page, STYLE_BOLD, buf_text(&key));
    add_field(table, page, STYLE_PLAIN, column);
    add_field(table, page, STYLE_BAD, fields[0]);
    add_field(table, page, STYLE_GOOD, fields[1]);
    buf_free(&key);
}

/* Returns how many lines it added to the table. */
static size_t add_change(struct table *table, const struct page *page,
                         const struct sheet_changes *changes, const struct row_change *change)
{
    const char *fields[2] = {"", ""};
    size_t added = 0;
    for (size_t i = 0; change->fate == ROW_CHANGED && i < changes->shared_count; i++) {
        if (find_change(changes, change->row, i, fields)) {
            add_row(table, page, changes, change, new_name(changes, i), fields);
            added++;
        }
    }
    if (change->fate == ROW_CHANGED)
        return added;
    struct buf whole = {0};
    bool is_new = change->fate == ROW_ADDED;
    add_whole_row(&whole, is_new ? &changes->new : &changes->old,
                  is_new ? change->row.new : change->row.old);
    fields[is_new] = buf_text(&whole);
    add_row(table, page, changes, change, "", fields);
    buf_free(&whole);
    return 1;
}

/* Rows that only moved are counted, and not listed. A table is held whole, so many make several. */
static void print_rows(struct page *page, const struct sheet_changes *changes)
{
    size_t left = changes->row_count - changes->totals[ROW_MOVED];
    size_t most = page->is_whole ? LONGEST_TABLE : MOST_ROWS;
    page_flush(page);
    for (size_t i = 0; left > 0 && (i == 0 || page->is_whole);) {
        struct table *table =
            table_new(">Line", "Change", "Row", "Column", "Before", "After", NULL);
        for (size_t lines = 0; left > 0 && lines < most; i++) {
            if (changes->rows[i].fate != ROW_MOVED) {
                lines += add_change(table, page, changes, &changes->rows[i]);
                left--;
            }
        }
        table_print(table);
    }
    if (left > 0)
        page_line(page, STYLE_WARNING, "and %zu more rows; --all shows them", left);
}

void diff_print_sheet(struct page *page, const struct sheet_changes *changes)
{
    if (!has_same_title(changes)) {
        page_line(page, STYLE_BAD, "Above the header, before: %s", buf_text(&changes->old.title));
        page_line(page, STYLE_GOOD, "Above the header, after: %s", buf_text(&changes->new.title));
    }
    if (!print_columns(page, changes) && changes->row_count == 0 && has_same_title(changes))
        page_line(page, STYLE_PLAIN,
                  "Every field is the same. Only quotes, separators or line breaks differ.");
    print_totals(page, changes);
    print_rows(page, changes);
}

static json_t *field_json(const char *column, const char *old, const char *new)
{
    return json_pack("{s:o, s:o, s:o}", "column", json_from_path(column), "old",
                     json_from_path(old), "new", json_from_path(new));
}

static json_t *line_json(const struct sheet *sheet, size_t row)
{
    return row == NO_MATCH ? json_null() : json_integer(sheet->rows[row].line);
}

static json_t *row_json(const struct sheet_changes *changes, const struct row_change *change)
{
    json_t *list = json_array();
    const struct sheet *old = &changes->old;
    const struct sheet *new = &changes->new;
    const char *fields[2];
    for (size_t i = 0; change->fate == ROW_CHANGED && i < changes->shared_count; i++)
        if (find_change(changes, change->row, i, fields))
            json_array_append_new(list, field_json(new_name(changes, i), fields[0], fields[1]));
    for (size_t i = 0; change->fate == ROW_REMOVED && i < old->columns.count; i++)
        json_array_append_new(
            list, field_json(old->columns.items[i], sheet_field(old, change->row.old, i), NULL));
    for (size_t i = 0; change->fate == ROW_ADDED && i < new->columns.count; i++)
        json_array_append_new(
            list, field_json(new->columns.items[i], NULL, sheet_field(new, change->row.new, i)));
    return json_pack("{s:s, s:o, s:o, s:o}", "change", row_fate_names[change->fate], "old_line",
                     line_json(old, change->row.old), "new_line", line_json(new, change->row.new),
                     "fields", list);
}

void diff_add_sheet_json(struct buf *out, const struct sheet_changes *changes)
{
    json_t *renamed = json_array();
    for (size_t i = 0; i < changes->shared_count; i++)
        if (!text_is(old_name(changes, i), new_name(changes, i)))
            json_array_append_new(renamed, json_pack("{s:o, s:o}", "old",
                                                     json_from_path(old_name(changes, i)), "new",
                                                     json_from_path(new_name(changes, i))));
    buf_putc(out, '{');
    json_add_strings_member(out, "columns_added", &changes->added_columns);
    json_add_strings_member(out, "columns_removed", &changes->removed_columns);
    json_add_value_member(out, "columns_renamed", renamed);
    json_add_flag_member(out, "columns_moved", changes->columns_moved);
    json_add_flag_member(out, "title_changed", !has_same_title(changes));
    json_add_key(out, "rows");
    buf_putc(out, '[');
    for (size_t i = 0; i < changes->row_count; i++) {
        json_t *row = row_json(changes, &changes->rows[i]);
        buf_puts(out, i > 0 ? "," : "");
        json_add_value(out, row);
        json_decref(row);
    }
    buf_puts(out, "]}");
    json_decref(renamed);
}
