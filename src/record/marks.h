/*
 * Whether a cell's jobs have all been heard out. A submission gets a ticket. Each process that
 * starts under it, such as a task of an array, is a run, which says that it is at work and that it
 * has ended. Until then the cell's evidence is partial, so a job that is lost needs no handling.
 */
#ifndef CELLGATE_RECORD_MARKS_H
#define CELLGATE_RECORD_MARKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/ids.h"

#define MARKS_OPEN_REASON "a job that it started has not reported its end"

struct mark {
    char ticket[SHORT_ID_SIZE];
    char run[SHORT_ID_SIZE]; /* empty for the submission */
    int64_t runs;            /* that the ticket has in all, as this run was told */
    bool has_ended;
};

bool marks_are_open(const struct mark *marks, size_t count);
/* Whether the text is the letter, a dash and 12 hex digits. */
bool is_short_id(const char *text, char letter);

#endif
