/* The parts of `cellgate show`. */
#ifndef CELLGATE_CLI_COMMANDS_SHOW_H
#define CELLGATE_CLI_COMMANDS_SHOW_H

#include "cli/print.h"
#include "ledger/read/outputs.h"

/* Adds pairs of a label and a line of text: the attempt, the environment and the files. */
void show_gather_facts(struct ledger *ledger, int64_t cell, const struct record *record,
                       struct strv *facts);

/*
 * Prints output as it arrived, after `heading` unless that is NULL or there is none. With a heading
 * the output's last line is ended.
 */
void show_print_output(struct ledger *ledger, int64_t cell, enum output_source source,
                       const char *heading);
/* Shows a cell's output in a notebook as it looked when the cell ended. */
void show_display_output(struct ledger *ledger, int64_t cell, const struct record *record);

#endif
