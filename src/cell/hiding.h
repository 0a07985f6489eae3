/* The rule for completion-only cells. */
#ifndef CELLGATE_CELL_HIDING_H
#define CELLGATE_CELL_HIDING_H

#include "record/record.h"

/* True only when the code is surely one bare call of host.submit_output that runs nothing else. */
bool is_completion_only(enum language language, const char *code, size_t size);

#endif
