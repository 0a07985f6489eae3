#include "compare/sheet.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { SAMPLE_ROWS = 40 };

struct reading {
    const char *at;
    uint32_t line;
    char separator;
};

static bool is_tsv(const char *path)
{
    return fnmatch("*.tsv", path, FNM_CASEFOLD) == 0 || fnmatch("*.tab", path, FNM_CASEFOLD) == 0;
}

bool sheet_has_name(const char *path)
{
    return fnmatch("*.csv", path, FNM_CASEFOLD) == 0 || is_tsv(path);
}

static bool ends_field(const struct reading *reading, const char *at)
{
    return *at == reading->separator || *at == '\r' || *at == '\n' || *at == '\0';
}

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

/*
 * Blanks around a field are part of it, and a change to them is a change. A quote that neither
 * opens nor closes the field, nor is doubled, stands for itself. False if the quotes never close.
 */
static bool read_field(struct reading *reading, struct buf *text)
{
    bool is_quoted = *reading->at == '"';
    const char *at = reading->at + is_quoted;
    for (; is_quoted ? *at != '\0' : !ends_field(reading, at); at++) {
        if (is_quoted && *at == '"' && ends_field(reading, at + 1)) {
            is_quoted = false;
            continue;
        }
        at += is_quoted && at[0] == '"' && at[1] == '"';
        reading->line += ends_line(at);
        buf_putc(text, *at);
    }
    buf_putc(text, '\0');
    reading->at = at;
    return !is_quoted;
}

static bool read_row(struct reading *reading, struct sheet *sheet, const char *start)
{
    struct sheet_row row = {.first_field = (uint32_t)sheet->field_count,
                            .line = reading->line,
                            .offset = (uint32_t)(reading->at - start)};
    for (;; reading->at++) {
        ARRAY_ADD(sheet->fields, sheet->field_count, (uint32_t)sheet->text.size);
        row.field_count++;
        if (!read_field(reading, &sheet->text))
            return false;
        if (*reading->at != reading->separator)
            break;
    }
    ARRAY_ADD(sheet->rows, sheet->row_count, row);
    return true;
}

static bool parse(struct sheet *sheet, const struct buf *file, char separator, size_t most_rows)
{
    const char *text = buf_text(file);
    size_t mark = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    struct reading reading = {.at = text + mark, .line = 1, .separator = separator};
    while (*reading.at != '\0' && sheet->row_count < most_rows) {
        if (*reading.at == '\r' || *reading.at == '\n')
            reading.line += ends_line(reading.at++);
        else if (!read_row(&reading, sheet, text))
            return false;
    }
    return sheet->row_count > 0;
}

/* The number of fields that most of the first rows have, and how many have it. */
static size_t usual_width(const struct sheet *sheet, size_t *votes)
{
    size_t rows = sheet->row_count < SAMPLE_ROWS ? sheet->row_count : SAMPLE_ROWS;
    size_t width = 1;
    *votes = 0;
    for (size_t i = 0; i < rows; i++) {
        size_t alike = 0;
        for (size_t j = 0; j < rows; j++)
            alike += sheet->rows[j].field_count == sheet->rows[i].field_count;
        if (sheet->rows[i].field_count > 1 && alike >= *votes) {
            width = sheet->rows[i].field_count;
            *votes = alike;
        }
    }
    return width;
}

/* The one that parts most rows alike. A comma comes last, since it may be in numbers. */
static char choose_separator(const char *path, const struct buf *file)
{
    char best = is_tsv(path) ? '\t' : ',';
    size_t most_votes = 0;
    for (const char *separator = is_tsv(path) ? "" : "\t;|,"; *separator != '\0'; separator++) {
        struct sheet sample = {0};
        size_t votes;
        parse(&sample, file, *separator, SAMPLE_ROWS);
        usual_width(&sample, &votes);
        if (votes > most_votes && votes * 3 > sample.row_count) {
            best = *separator;
            most_votes = votes;
        }
        sheet_free(&sample);
    }
    return best;
}

static bool is_number(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    return end > text && *end == '\0';
}

/* A title is a comment, or fills few of the columns, also where a spreadsheet has padded it. */
static size_t find_header(const struct sheet *sheet)
{
    size_t votes;
    size_t width = usual_width(sheet, &votes);
    for (size_t row = 0; row < sheet->row_count && row < SAMPLE_ROWS; row++) {
        size_t filled = 0;
        for (size_t column = 0; column < width; column++)
            filled += column == 0 || *sheet_field(sheet, row, column) != '\0';
        bool is_comment =
            *sheet_field(sheet, row, 0) == '#' && sheet->rows[row].field_count != width;
        if (!is_comment && (filled > 1 || width == 1))
            return row;
    }
    return 0;
}

static void take_header(struct sheet *sheet, const struct buf *file)
{
    size_t header = find_header(sheet);
    size_t named = sheet->rows[header].field_count;
    size_t width = 0;
    bool is_data = true;
    bool all_are_longer = header + 1 < sheet->row_count;
    for (size_t row = header; row < sheet->row_count; row++) {
        size_t count = sheet->rows[row].field_count;
        width = count > width ? count : width;
        all_are_longer = all_are_longer &&
                         (row == header || (count == named + 1 && *sheet_field(sheet, row, named)));
    }
    for (size_t column = 0; column < named; column++)
        is_data = is_data && is_number(sheet_field(sheet, header, column));
    /* R's write.table gives the rows' names no field in the header. */
    size_t shift = all_are_longer && !is_data;
    for (size_t column = 0; column < width; column++) {
        const char *name =
            is_data || column < shift ? "" : sheet_field(sheet, header, column - shift);
        sheet->has_unnamed_start |= column == 0 && !is_data && *name == '\0';
        strv_push(&sheet->columns, *name ? xstrdup(name) : xasprintf("column %zu", column + 1));
    }
    if (header > 0)
        buf_add(&sheet->title, file->data + sheet->rows[0].offset,
                sheet->rows[header].offset - sheet->rows[0].offset);
    size_t skipped = header + !is_data;
    sheet->row_count -= skipped;
    memmove(sheet->rows, sheet->rows + skipped, sheet->row_count * sizeof *sheet->rows);
}

bool sheet_read(struct sheet *sheet, const char *path, const struct buf *file)
{
    *sheet = (struct sheet){0};
    if (!parse(sheet, file, choose_separator(path, file), SIZE_MAX))
        return false;
    take_header(sheet, file);
    return true;
}

const char *sheet_field(const struct sheet *sheet, size_t row, size_t column)
{
    const struct sheet_row *fields = &sheet->rows[row];
    return column < fields->field_count
               ? sheet->text.data + sheet->fields[fields->first_field + column]
               : "";
}

void sheet_free(struct sheet *sheet)
{
    strv_free(&sheet->columns);
    buf_free(&sheet->title);
    buf_free(&sheet->text);
    free(sheet->rows);
    free(sheet->fields);
}
