#include "ledger/row_list.h"

#include <stdlib.h>

#include "base/array.h"

void row_list_add(struct row_list *list, int64_t row)
{
    ARRAY_ADD(list->rows, list->count, row);
}

void row_list_free(struct row_list *list)
{
    free(list->rows);
    *list = (struct row_list){0};
}
