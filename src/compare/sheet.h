/* A CSV or TSV file as rows of fields. */
#ifndef CELLGATE_COMPARE_SHEET_H
#define CELLGATE_COMPARE_SHEET_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/strv.h"

struct sheet_row {
    uint32_t first_field;
    uint32_t field_count;
    uint32_t line;   /* where it starts in the file, from 1 */
    uint32_t offset; /* of that line */
};

struct sheet {
    struct strv columns;    /* from the header; "column 3" where that has no name for one */
    bool has_unnamed_start; /* as when pandas or R wrote the rows' names */
    struct buf title;       /* the lines above the header */
    struct sheet_row *rows; /* those below it, without blank lines */
    size_t row_count;
    struct buf text; /* the fields, each ended by a NUL */
    uint32_t *fields;
    size_t field_count;
};

bool sheet_has_name(const char *path);
/* The file holds no NUL. False when it is empty or ends inside quotes. Free it either way. */
bool sheet_read(struct sheet *sheet, const char *path, const struct buf *file);
/* "" past the end of a short row. */
const char *sheet_field(const struct sheet *sheet, size_t row, size_t column);
void sheet_free(struct sheet *sheet);

#endif
