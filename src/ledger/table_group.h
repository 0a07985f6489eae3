/*
 * Tables that hang off the cells, with what keeps them in step. Any member may be NULL. `cell`,
 * `session` and `activity` are ids of rows in cells, sessions and background.
 *
 * The writers run inside the recorder's commit, on the loop or on its worker, so they do SQL and
 * nothing slow. A commit that fails is rolled back and made again later, perhaps into a new
 * database, so they change nothing in their arguments and remember no row ids.
 */
#ifndef CELLGATE_LEDGER_TABLE_GROUP_H
#define CELLGATE_LEDGER_TABLE_GROUP_H

#include "ledger/sql.h"
#include "record/record.h"

struct table_group {
    /* The statements that make its tables in format 1, which is released. Triggers do not run. */
    const char *schema;
    /* The statements that lead from those to its tables in format 2. A new ledger runs both. */
    const char *schema_2;
    /*
     * What statements cannot do, after every group's `schema_2` and in the same transaction. It
     * changes no file: the step may be rolled back, or made on a private copy of the database.
     */
    void (*migrate_2)(struct ledger *ledger);
    /* Once for each cell that ends, unless it is abandoned; its rows are already up to date. */
    void (*finish)(struct ledger *ledger, int64_t session, int64_t cell,
                   const struct record *record);
    /* `capture` is empty when the activity had none. */
    void (*background)(struct ledger *ledger, int64_t session, int64_t activity,
                       const struct capture *capture);
    /* Adds what a job did, up to `time`, to a cell that has ended. */
    void (*extend)(struct ledger *ledger, int64_t cell, const struct capture *capture, double time);
    /* Fills in its members of a record that was read back. */
    void (*load)(struct ledger *ledger, int64_t cell, struct record *record);
    /* Adds a sentence for each broken invariant, inside one reading transaction. */
    void (*check)(struct ledger *ledger, struct strv *problems);
    /*
     * Erases what it holds of the cell's source and output, before the cell's own rows change.
     * Files whose absolute paths it adds to `doomed` are removed once that is committed.
     */
    void (*forget)(struct ledger *ledger, int64_t cell, struct strv *doomed);
};

extern const struct table_group file_tables;
/* The part of its `forget` that is output. */
void file_tables_drop_figures(struct ledger *ledger, int64_t cell, struct strv *doomed);
extern const struct table_group lookup_tables;
extern const struct table_group name_tables;
extern const struct table_group snapshot_tables;
extern const struct table_group cache_tables;
extern const struct table_group job_tables;

/* In the order in which they run. */
enum { TABLE_GROUP_COUNT = 6 };
extern const struct table_group *const table_groups[TABLE_GROUP_COUNT];

#endif
