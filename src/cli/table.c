#include "cli/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

enum { MOST_COLUMNS = 16, COLUMN_GAP = 2, NARROWEST_LAST_COLUMN = 20 };

struct field {
    char *text; /* valid UTF-8 on one line */
    enum style style;
};

struct table {
    size_t columns;
    bool to_the_right[MOST_COLUMNS];
    size_t widths[MOST_COLUMNS]; /* 0 for a column with nothing under its heading */
    struct field *fields;        /* the headings first */
    size_t count;
    size_t offered[MOST_COLUMNS];
    size_t offered_count;
};

static size_t width_of(const char *text)
{
    return text_characters(text, strlen(text));
}

static void add_field(struct table *table, enum style style, const char *text)
{
    struct buf safe = {0};
    text_add_one_line(&safe, text, strlen(text));
    ARRAY_ADD(table->fields, table->count, (struct field){buf_take(&safe), style});
}

struct table *table_new(const char *heading, ...)
{
    struct table *table = xcalloc(1, sizeof *table);
    va_list arguments;
    va_start(arguments, heading);
    for (; heading && table->columns < MOST_COLUMNS; heading = va_arg(arguments, const char *)) {
        bool numbers = heading[0] == '>';
        table->to_the_right[table->columns++] = numbers;
        add_field(table, STYLE_BOLD, heading + numbers);
    }
    va_end(arguments);
    return table;
}

void table_offer_column(struct table *table, const char *heading)
{
    for (size_t i = 0; i < table->columns && table->offered_count < MOST_COLUMNS; i++)
        if (text_is(table->fields[i].text, heading))
            table->offered[table->offered_count++] = i;
}

void table_add(struct table *table, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    add_field(table, style, text);
    free(text);
}

static void add_buffer(struct table *table, struct buf *text)
{
    add_field(table, STYLE_PLAIN, buf_text(text));
    buf_free(text);
}

void table_add_time(struct table *table, double wall)
{
    struct buf text = {0};
    if (wall != 0)
        format_time(&text, wall);
    add_buffer(table, &text);
}

void table_add_duration(struct table *table, double seconds)
{
    struct buf text = {0};
    if (seconds >= 0)
        format_duration(&text, seconds);
    add_buffer(table, &text);
}

void table_add_size(struct table *table, int64_t bytes)
{
    struct buf text = {0};
    if (bytes >= 0)
        text_add_size(&text, (uint64_t)bytes);
    add_buffer(table, &text);
}

/* Backwards, so that a heading counts only once its column has something in it. */
static void measure(struct table *table)
{
    for (size_t i = table->count; i-- > 0;) {
        size_t *widest = &table->widths[i % table->columns];
        size_t width = width_of(table->fields[i].text);
        if (width > *widest && (i >= table->columns || *widest > 0))
            *widest = width;
    }
}

static size_t narrowest_line(const struct table *table)
{
    size_t last = table->widths[table->columns - 1];
    size_t width = last < NARROWEST_LAST_COLUMN ? last : NARROWEST_LAST_COLUMN;
    for (size_t i = 0; i + 1 < table->columns; i++)
        width += table->widths[i] > 0 ? table->widths[i] + COLUMN_GAP : 0;
    return width;
}

static void fit(struct table *table, size_t line_width)
{
    for (size_t i = 0; i < table->offered_count && narrowest_line(table) > line_width; i++)
        table->widths[table->offered[i]] = 0;
}

/* With no buffer, to standard output. */
static void put_field(struct buf *out, size_t blanks, const struct field *field, size_t room)
{
    size_t size = strlen(field->text);
    bool cut = width_of(field->text) > room;
    int shown = (int)(cut ? text_offset(field->text, size, room - 1) : size);
    if (out != NULL) {
        buf_printf(out, "%*s%s", (int)blanks, "", field->text);
        return;
    }
    printf("%*s", (int)blanks, "");
    print_styled(field->style, "%.*s%s", shown, field->text, cut ? "…" : "");
}

/* Only the last column is cut to fit a terminal. */
static void put_row(struct buf *out, const struct table *table, const struct field *row,
                    size_t line_width)
{
    size_t written = 0;
    size_t start = 0;
    for (size_t i = 0; i < table->columns; i++) {
        size_t width = width_of(row[i].text);
        if (table->widths[i] == 0)
            continue;
        size_t at = table->to_the_right[i] ? start + table->widths[i] - width : start;
        size_t room = SIZE_MAX;
        if (i + 1 == table->columns && line_width > 0)
            room =
                line_width > at + NARROWEST_LAST_COLUMN ? line_width - at : NARROWEST_LAST_COLUMN;
        if (width > 0) {
            put_field(out, at - written, &row[i], room);
            written = at + width;
        }
        start += table->widths[i] + COLUMN_GAP;
    }
    if (out != NULL)
        buf_putc(out, '\n');
    else
        putchar('\n');
}

static void add_html_row(struct buf *html, const struct table *table, const struct field *row,
                         const char *tag)
{
    buf_puts(html, "<tr>");
    for (size_t i = 0; i < table->columns; i++) {
        if (table->widths[i] == 0)
            continue;
        buf_printf(html, "<%s style=\"text-align:%s;%s\">", tag,
                   table->to_the_right[i] ? "right" : "left", style_css(row[i].style));
        text_add_html(html, row[i].text, strlen(row[i].text));
        buf_printf(html, "</%s>", tag);
    }
    buf_puts(html, "</tr>");
}

static void print_rich(const struct table *table)
{
    struct buf html = {0};
    struct buf plain = {0};
    buf_puts(&html, "<table class=\"" NO_MATH "\"><thead>");
    for (size_t i = 0; i + table->columns <= table->count; i += table->columns) {
        add_html_row(&html, table, table->fields + i, i == 0 ? "th" : "td");
        buf_puts(&html, i == 0 ? "</thead><tbody>" : "");
        put_row(&plain, table, table->fields + i, 0);
    }
    buf_puts(&html, "</tbody></table>");
    print_html(&html, &plain);
    buf_free(&html);
    buf_free(&plain);
}

void table_print(struct table *table)
{
    measure(table);
    size_t line_width = print_width();
    if (line_width > 0)
        fit(table, line_width);
    if (table->count > table->columns && print_is_rich())
        print_rich(table);
    else if (table->count > table->columns)
        for (size_t i = 0; i + table->columns <= table->count; i += table->columns)
            put_row(NULL, table, table->fields + i, line_width);
    for (size_t i = 0; i < table->count; i++)
        free(table->fields[i].text);
    free(table->fields);
    free(table);
}
