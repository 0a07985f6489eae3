/* The rows behind ledger/read/outputs.h. */
#ifndef CELLGATE_LEDGER_READ_OUTPUT_ROWS_H
#define CELLGATE_LEDGER_READ_OUTPUT_ROWS_H

#include "ledger/read/outputs.h"

/* Reads the cell's first output past row `after`. Returns its last row, or 0 when there is none. */
int64_t output_read(struct ledger *ledger, int64_t cell, enum output_source source, int64_t after,
                    struct output *output);
/* Appends the session's last word on the display that starts at `row`, if it has a later one. */
void output_read_latest_display(struct ledger *ledger, int64_t row, struct buf *content);

#endif
