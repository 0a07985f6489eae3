#include "compare/sheet.h"

#include <csv.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { SAMPLE_ROWS = 40 };

struct reading {
    struct sheet *sheet;
    struct sheet_row row; /* the one that is being read */
};

static bool is_tsv(const char *path)
{
    return fnmatch("*.tsv", path, FNM_CASEFOLD) == 0 || fnmatch("*.tab", path, FNM_CASEFOLD) == 0;
}

bool sheet_has_name(const char *path)
{
    return fnmatch("*.csv", path, FNM_CASEFOLD) == 0 || is_tsv(path);
}

static void end_field(void *text, size_t size, void *context)
{
    struct reading *reading = context;
    struct sheet *sheet = reading->sheet;
    ARRAY_ADD(sheet->fields, sheet->field_count, (uint32_t)sheet->text.size);
    buf_add(&sheet->text, text ? text : "", size);
    buf_putc(&sheet->text, '\0');
    reading->row.field_count++;
}

static void end_row(int ending, void *context)
{
    struct reading *reading = context;
    if (reading->row.field_count > 0)
        ARRAY_ADD(reading->sheet->rows, reading->sheet->row_count, reading->row);
    reading->row = (struct sheet_row){.first_field = (uint32_t)reading->sheet->field_count};
}

/* Blanks around a field are part of it, and a change to them is a change. */
static int is_never_blank(unsigned char byte)
{
    return 0;
}

/* The parser is fed a line at a time, since it does not count them. */
static bool parse(struct sheet *sheet, const struct buf *file, char separator, size_t most_rows)
{
    struct csv_parser parser;
    struct reading reading = {.sheet = sheet};
    if (csv_init(&parser, CSV_STRICT_FINI | CSV_REPALL_NL) != 0)
        fatal("out of memory");
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_never_blank);
    csv_set_blk_size(&parser, 1 << 16);
    const char *text = buf_text(file);
    size_t at = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (uint32_t line = 1; at < file->size && sheet->row_count < most_rows; line++) {
        size_t size = strcspn(text + at, "\r\n");
        size += text[at + size] == '\r';
        size += text[at + size] == '\n';
        if (reading.row.line == 0) {
            reading.row.line = line;
            reading.row.offset = (uint32_t)at;
        }
        if (csv_parse(&parser, text + at, size, end_field, end_row, &reading) != size)
            fatal("out of memory");
        at += size;
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    bool is_sound = csv_fini(&parser, end_field, end_row, &reading) == 0;
    csv_free(&parser);
    return is_sound && sheet->row_count > 0;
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
