/*
 * diff lines up the rows that are equal in the shared columns. Each of the rest is then paired with
 * one that has the same fields, or the same key, or else the same place and a likeness.
 */
#include "compare/sheet_changes.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "compare/lines.h"

enum { LONGEST_KEY = 3 };

const char *const row_fate_names[ROW_FATE_COUNT] = {"added", "removed", "changed", "moved"};

static bool only_numbers_rows(const struct sheet *sheet)
{
    if (!sheet->has_unnamed_start || sheet->row_count == 0)
        return false;
    size_t first = text_is(sheet_field(sheet, 0, 0), "1");
    for (size_t row = 0; row < sheet->row_count; row++) {
        char *end;
        const char *field = sheet_field(sheet, row, 0);
        if (strtoul(field, &end, 10) != first + row || end == field || *end != '\0')
            return false;
    }
    return true;
}

static bool holds_mostly_the_same(const struct sheet_changes *changes, size_t column)
{
    size_t rows = 0;
    size_t same = 0;
    for (; rows < changes->old.row_count && rows < changes->new.row_count; rows++)
        same += text_is(sheet_field(&changes->old, rows, column),
                        sheet_field(&changes->new, rows, column));
    return same * 2 > rows;
}

/* A name that is there twice matches in order. */
static const char *numbered(struct map *seen, const char *name, struct buf *key)
{
    buf_resize(key, 0);
    buf_printf(key, "%lld %s", (long long)++*map_number(seen, name), name);
    return key->data;
}

/* For each new column, the old one of its name. */
static size_t *match_names(const struct strv *old, const struct strv *new)
{
    struct map places = {0};
    struct map seen = {0};
    struct buf key = {0};
    for (size_t i = 0; i < old->count; i++)
        *map_number(&places, numbered(&seen, old->items[i], &key)) = (int64_t)i;
    map_free(&seen);
    size_t *origins = xcalloc(new->count, sizeof *origins);
    for (size_t i = 0; i < new->count; i++)
        origins[i] = (size_t)map_number_or(&places, numbered(&seen, new->items[i], &key), -1);
    map_free(&seen);
    map_free(&places);
    buf_free(&key);
    return origins;
}

static void match_columns(struct sheet_changes *changes)
{
    const struct strv *old = &changes->old.columns;
    const struct strv *new = &changes->new.columns;
    size_t *origins = match_names(old, new);
    bool *stays = xcalloc(old->count, sizeof *stays);
    for (size_t i = 0; i < new->count; i++)
        if (origins[i] != NO_MATCH)
            stays[origins[i]] = true;
    bool skips_first = only_numbers_rows(&changes->old) && only_numbers_rows(&changes->new) &&
                       text_is(sheet_field(&changes->old, 0, 0), sheet_field(&changes->new, 0, 0));
    for (size_t i = skips_first; i < new->count; i++) {
        if (origins[i] == NO_MATCH && i < old->count && !stays[i] &&
            holds_mostly_the_same(changes, i)) {
            origins[i] = i;
            stays[i] = true;
        }
        if (origins[i] == NO_MATCH) {
            strv_add(&changes->added_columns, new->items[i]);
            continue;
        }
        changes->columns_moved |= changes->shared_count > 0 &&
                                  changes->shared[changes->shared_count - 1].old > origins[i];
        ARRAY_ADD(changes->shared, changes->shared_count, (struct match){origins[i], i});
    }
    for (size_t i = 0; i < old->count; i++)
        if (!stays[i])
            strv_add(&changes->removed_columns, old->items[i]);
    free(stays);
    free(origins);
}

/* Appends the first `columns` shared fields of a row on one line, so that no two rows read alike.
 */
static void add_fields(struct buf *out, const struct sheet_changes *changes, bool is_new,
                       size_t row, size_t columns)
{
    for (size_t i = 0; i < columns; i++) {
        const char *field = is_new ? sheet_field(&changes->new, row, changes->shared[i].new)
                                   : sheet_field(&changes->old, row, changes->shared[i].old);
        for (size_t size; field[size = strcspn(field, "\\\n\t")] != '\0'; field += size + 1) {
            buf_add(out, field, size);
            buf_puts(out, field[size] == '\n' ? "\\n" : field[size] == '\t' ? "\\t" : "\\\\");
        }
        buf_puts(out, field);
        buf_putc(out, '\t');
    }
}

static const char *key_of(struct buf *key, const struct sheet_changes *changes, bool is_new,
                          size_t row, size_t columns)
{
    buf_resize(key, 0);
    add_fields(key, changes, is_new, row, columns);
    return buf_text(key);
}

static bool tells_rows_apart(const struct sheet_changes *changes, bool is_new, size_t columns)
{
    struct map seen = {0};
    struct buf key = {0};
    size_t rows = is_new ? changes->new.row_count : changes->old.row_count;
    size_t row = 0;
    while (row < rows && map_add(&seen, key_of(&key, changes, is_new, row, columns)))
        row++;
    map_free(&seen);
    buf_free(&key);
    return row == rows;
}

/* Rows that were shuffled take diff too long. Then it is all one edit, which pairing sorts out. */
static struct edit *line_up(const struct sheet_changes *changes, size_t *count)
{
    struct buf texts[2] = {0};
    const size_t rows[2] = {changes->old.row_count, changes->new.row_count};
    for (size_t side = 0; side < 2; side++) {
        for (size_t row = 0; row < rows[side]; row++) {
            add_fields(&texts[side], changes, side, row, changes->shared_count);
            buf_putc(&texts[side], '\n');
        }
    }
    struct edit *edits = NULL;
    char *problem = lines_edits(&texts[0], &texts[1], &edits, count);
    if (problem != NULL)
        ARRAY_ADD(edits, *count, (struct edit){0, rows[0], 0, rows[1]});
    free(problem);
    buf_free(&texts[0]);
    buf_free(&texts[1]);
    return edits;
}

struct pairing {
    const struct edit *edits;
    size_t edit_count;
    size_t *origins; /* for each new row of an edit: its old row, or NO_MATCH */
    bool *is_taken;  /* for each old row */
};

/* Pairs the rows left over that agree in their first `columns` shared fields, in order. */
static void pair_by_fields(const struct sheet_changes *changes, struct pairing *pairing,
                           size_t columns)
{
    struct map firsts = {0};
    struct buf key = {0};
    int64_t *nexts = xcalloc(changes->old.row_count + 1, sizeof *nexts); /* rows from 1; 0 ends */
    for (const struct edit *edit = pairing->edits + pairing->edit_count; edit-- > pairing->edits;) {
        for (size_t row = edit->old_start + edit->old_count; row-- > edit->old_start;) {
            if (pairing->is_taken[row])
                continue;
            int64_t *first = map_number(&firsts, key_of(&key, changes, false, row, columns));
            nexts[row] = *first;
            *first = (int64_t)row + 1;
        }
    }
    for (size_t i = 0; i < pairing->edit_count; i++) {
        const struct edit *edit = &pairing->edits[i];
        for (size_t row = edit->new_start; row < edit->new_start + edit->new_count; row++) {
            int64_t *first = pairing->origins[row] == NO_MATCH
                                 ? map_find(&firsts, key_of(&key, changes, true, row, columns))
                                 : NULL;
            if (first == NULL || *first == 0)
                continue;
            pairing->origins[row] = (size_t)*first - 1;
            pairing->is_taken[*first - 1] = true;
            *first = nexts[*first - 1];
        }
    }
    free(nexts);
    buf_free(&key);
    map_free(&firsts);
}

static size_t count_same_fields(const struct sheet_changes *changes, size_t old, size_t new)
{
    size_t same = 0;
    for (size_t i = 0; i < changes->shared_count; i++)
        same += text_is(sheet_field(&changes->old, old, changes->shared[i].old),
                        sheet_field(&changes->new, new, changes->shared[i].new));
    return same;
}

/* An edit that has as many rows as it had keeps their places, if nothing tells otherwise. */
static void pair_by_place(const struct sheet_changes *changes, struct pairing *pairing,
                          const struct edit *edit)
{
    size_t old = edit->old_start;
    size_t old_end = old + edit->old_count;
    bool keeps_places = edit->old_count == edit->new_count;
    for (size_t row = edit->new_start; row < edit->new_start + edit->new_count; row++) {
        while (old < old_end && pairing->is_taken[old])
            old++;
        if (old == old_end || pairing->origins[row] != NO_MATCH)
            continue;
        size_t same = count_same_fields(changes, old, row);
        if (same * 2 >= changes->shared_count ||
            (keeps_places && (same > 0 || changes->key_count == 0))) {
            pairing->origins[row] = old;
            pairing->is_taken[old] = true;
        } else {
            old += keeps_places;
        }
    }
}

static void add_change(struct sheet_changes *changes, size_t old, size_t new, enum row_fate fate)
{
    ARRAY_ADD(changes->rows, changes->row_count, (struct row_change){{old, new}, fate});
    changes->totals[fate]++;
}

static void list_changes(struct sheet_changes *changes, const struct pairing *pairing,
                         const struct edit *edit)
{
    for (size_t row = edit->old_start; row < edit->old_start + edit->old_count; row++)
        if (!pairing->is_taken[row])
            add_change(changes, row, NO_MATCH, ROW_REMOVED);
    for (size_t row = edit->new_start; row < edit->new_start + edit->new_count; row++) {
        size_t old = pairing->origins[row];
        if (old == NO_MATCH)
            add_change(changes, old, row, ROW_ADDED);
        else if (count_same_fields(changes, old, row) < changes->shared_count)
            add_change(changes, old, row, ROW_CHANGED);
        else
            add_change(changes, old, row, ROW_MOVED);
    }
}

static void match_rows(struct sheet_changes *changes)
{
    struct pairing pairing = {0};
    struct edit *edits = line_up(changes, &pairing.edit_count);
    if (edits == NULL)
        return;
    for (size_t n = 1; n <= LONGEST_KEY && n < changes->shared_count && !changes->key_count; n++)
        if (tells_rows_apart(changes, false, n) && tells_rows_apart(changes, true, n))
            changes->key_count = n;
    pairing.edits = edits;
    pairing.origins = xcalloc(changes->new.row_count + 1, sizeof *pairing.origins);
    pairing.is_taken = xcalloc(changes->old.row_count + 1, sizeof *pairing.is_taken);
    for (size_t row = 0; row < changes->new.row_count; row++)
        pairing.origins[row] = NO_MATCH;
    pair_by_fields(changes, &pairing,
                   changes->key_count ? changes->key_count : changes->shared_count);
    /* A key of which no value has lasted was only a column of measurements. */
    if (edits->old_count == changes->old.row_count &&
        memchr(pairing.is_taken, true, changes->old.row_count) == NULL)
        changes->key_count = 0;
    for (size_t i = 0; i < pairing.edit_count; i++)
        pair_by_place(changes, &pairing, &edits[i]);
    for (size_t i = 0; i < pairing.edit_count; i++)
        list_changes(changes, &pairing, &edits[i]);
    free(pairing.origins);
    free(pairing.is_taken);
    free(edits);
}

bool sheet_changes_find(struct sheet_changes *changes, const char *path, const struct buf *old,
                        const struct buf *new)
{
    *changes = (struct sheet_changes){0};
    if (!sheet_read(&changes->old, path, old) || !sheet_read(&changes->new, path, new))
        return false;
    match_columns(changes);
    if (changes->shared_count > 0)
        match_rows(changes);
    return changes->shared_count > 0;
}

void sheet_changes_free(struct sheet_changes *changes)
{
    sheet_free(&changes->old);
    sheet_free(&changes->new);
    strv_free(&changes->added_columns);
    strv_free(&changes->removed_columns);
    free(changes->shared);
    free(changes->rows);
}
