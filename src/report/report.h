/* The record as one HTML page that needs no other file and no network. */
#ifndef CELLGATE_REPORT_REPORT_H
#define CELLGATE_REPORT_REPORT_H

#include "ledger/read/cells.h"

/*
 * Appends the page for `cells`, oldest first. `cut_short` says that earlier ones were left out.
 * Returns NULL, or a sentence.
 */
char *report_render(struct ledger *ledger, const struct row_list *cells, bool cut_short,
                    struct buf *out);

#endif
