/* The words of a %cellgate line: a shell's quotes and comments, and IPython's variables. */
#ifndef CELLGATE_CELL_COMMAND_LINE_H
#define CELLGATE_CELL_COMMAND_LINE_H

#include "base/json.h"
#include "base/strv.h"
#include "record/record.h"

/*
 * Outside single quotes, `$name`, `${name}` and `{name}` stand for that member of `values`, which
 * never makes two words. Where there is none they stay as they are, and the name is added to
 * `wanted`. False when a quote is not closed.
 */
bool command_line_split(const char *line, enum language language, const json_t *values,
                        struct strv *words, struct strv *wanted);

#endif
