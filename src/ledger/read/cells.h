/*
 * Reading cells back. A cell is named by the id of its row, which grows in the order in which cells
 * began across all sessions; 0 is none.
 */
#ifndef CELLGATE_LEDGER_READ_CELLS_H
#define CELLGATE_LEDGER_READ_CELLS_H

#include "ledger/ledger.h"
#include "ledger/row_list.h"
#include "record/record.h"

/* {0} matches the cells that views show: the scientific and the pinned. */
struct cell_filter {
    bool all;              /* hidden cells too */
    bool without_commands; /* no %cellgate cells */
    int64_t session;       /* a row of sessions */
    const char *notebook;  /* its path, or the end of its path */
    uint32_t states;       /* a bit for each enum state */
    const char *language;
    const char *origin;
    const char *group;
    double since; /* wall times of allocation */
    double until;
    const char *text; /* in the source, ignoring ASCII case */
    size_t last;      /* only the latest so many, at a cost that does not grow with the ledger */
};

/* Appends the matching cells, oldest first. */
void ledger_select_cells(struct ledger *ledger, const struct cell_filter *filter,
                         struct row_list *cells);
/* Appends at most `limit` cells whose cell id starts with `prefix`. */
void ledger_match_cells(struct ledger *ledger, const char *prefix, size_t limit,
                        struct row_list *cells);
int64_t ledger_cell_by_id(struct ledger *ledger, const char *cell_id);
int64_t ledger_cell_by_index(struct ledger *ledger, int64_t session, int64_t index);

/* The whole record with its source and capture, or NULL. A forgotten cell's code is "". */
struct record *ledger_load_cell(struct ledger *ledger, int64_t cell);

/* What the ledger knows of a cell beyond its record. */
struct cell_place {
    int64_t session;
    double forgotten; /* when its source and output were erased, or 0 */
};
struct cell_place ledger_cell_place(struct ledger *ledger, int64_t cell);

/* Appends the rows of the versions that went into the cell, and of those that it made. */
void ledger_list_cell_versions(struct ledger *ledger, int64_t cell, struct row_list *inputs,
                               struct row_list *outputs);

/* Adds the members of a line of `log --json` to an open object: the record and `code`. */
void ledger_add_cell_json(struct ledger *ledger, int64_t cell, const struct record *record,
                          struct buf *out);
/* A member that holds an ISO time, or null for 0. */
void json_add_time_member(struct buf *out, const char *key, double wall);

#endif
