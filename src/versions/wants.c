#include "versions/wants.h"

static want_source_fn *const sources[] = {
    NULL,
};

bool wants_list(void *ledger, want_fn *visit, void *context)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i] != NULL)
            sources[i](ledger, visit, context);
    return ledger_fault(ledger) == FAULT_NONE;
}
