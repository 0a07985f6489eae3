/* What became of a sheet's columns and rows. */
#ifndef CELLGATE_COMPARE_SHEET_CHANGES_H
#define CELLGATE_COMPARE_SHEET_CHANGES_H

#include "compare/sheet.h"

#define NO_MATCH SIZE_MAX

/* A column or a row in the old sheet and in the new. NO_MATCH is for one that came or went. */
struct match {
    size_t old;
    size_t new;
};

enum row_fate { ROW_ADDED, ROW_REMOVED, ROW_CHANGED, ROW_MOVED, ROW_FATE_COUNT };
extern const char *const row_fate_names[ROW_FATE_COUNT];

struct row_change {
    struct match row;
    enum row_fate fate; /* judged by the shared columns */
};

struct sheet_changes {
    struct sheet old;
    struct sheet new;
    /* The columns that both have, in the new order, but for one that only numbers the rows. */
    struct match *shared;
    size_t shared_count;
    struct strv added_columns;
    struct strv removed_columns;
    bool columns_moved;
    size_t key_count; /* how many of the first shared columns tell every row apart; may be 0 */
    struct row_change *rows;
    size_t row_count;
    size_t totals[ROW_FATE_COUNT];
};

/* False unless both files are sheets, and have a column in common. Free it either way. */
bool sheet_changes_find(struct sheet_changes *changes, const char *path, const struct buf *old,
                        const struct buf *new);
void sheet_changes_free(struct sheet_changes *changes);

#endif
