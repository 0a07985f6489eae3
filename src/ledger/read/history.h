/* Jupyter's history: the cells that took an execution count, in one language, of every session. */
#ifndef CELLGATE_LEDGER_READ_HISTORY_H
#define CELLGATE_LEDGER_READ_HISTORY_H

#include "base/json.h"
#include "ledger/ledger.h"
#include "record/record.h"

/* Appends the `history` array that answers a request's content. A session's number is its row. */
void history_answer(struct ledger *ledger, int64_t session, enum language language,
                    const json_t *request, struct buf *out);

#endif
