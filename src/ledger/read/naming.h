/*
 * Cells and versions as people know them. Every message names them through this file.
 *
 * A name is a value, so `name_cell(ledger, id).text` can be an argument and is never freed. Users'
 * text in it is on one line, with control characters made visible.
 */
#ifndef CELLGATE_LEDGER_READ_NAMING_H
#define CELLGATE_LEDGER_READ_NAMING_H

#include "ledger/read/cells.h"

struct name {
    char text[1024];
};

/*
 * As `analysis.ipynb [11] “Plot” (c-5f1fd4beef5c)`. A replay has the notebook and the prompt of the
 * cell that it repeats, and its own id.
 */
struct name name_cell(struct ledger *ledger, const char *cell_id);
/* As `analysis.ipynb [11]`, or `cell [11]` when the client named no notebook. */
struct name name_place(struct ledger *ledger, const char *cell_id);
/* As `[11]`, or `[ ]` for a cell that took no number. */
struct name name_prompt(struct ledger *ledger, const char *cell_id);
/* The title, or the start of the code where that is only "Cell 7". */
struct name name_title(const struct record *record);
/* As `v2`, for the second version of its path. The id of a version counts across all files. */
struct name name_version(struct ledger *ledger, int64_t version);

/*
 * The latest cell that had this prompt number, other than `except`: in a session, or for 0 in any
 * notebook with this file name.
 */
int64_t ledger_cell_by_prompt(struct ledger *ledger, int64_t session, const char *notebook,
                              int64_t prompt, int64_t except);

#endif
