/* What the gateway reads in a cell's text before any runner sees it. */
#ifndef CELLGATE_CELL_SOURCE_H
#define CELLGATE_CELL_SOURCE_H

#include "base/strv.h"
#include "record/record.h"

/* Where `%%r` or `%%py` stands alone on the cell's first line. */
struct language_line {
    size_t start;
    size_t size; /* 0 when there is none */
    enum language language;
};

struct language_line source_language_line(const char *code, size_t size);
/*
 * Whether the cell holds only `%cellgate` lines and comments. If so, fills an empty list with what
 * follows that word on each line.
 */
bool source_commands(const char *code, size_t size, struct strv *commands);
/* The leading comment, cut at 90 characters, else "Cell N". */
char *source_title(const char *code, size_t size, int64_t index);

#endif
