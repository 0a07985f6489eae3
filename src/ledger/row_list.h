/* The ids of some rows of one table. Starts as {0}. */
#ifndef CELLGATE_LEDGER_ROW_LIST_H
#define CELLGATE_LEDGER_ROW_LIST_H

#include <stddef.h>
#include <stdint.h>

struct row_list {
    int64_t *rows;
    size_t count;
};

void row_list_add(struct row_list *list, int64_t row);
void row_list_free(struct row_list *list);

#endif
