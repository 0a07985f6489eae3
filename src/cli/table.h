/* A table: aligned columns in a terminal or a pipe, and HTML in a notebook. */
#ifndef CELLGATE_CLI_TABLE_H
#define CELLGATE_CLI_TABLE_H

#include "cli/print.h"

struct table;

/* Headings up to a NULL. One that starts with '>' is a column of numbers, aligned right. */
NEVER_NULL struct table *table_new(const char *heading, ...) __attribute__((sentinel));
/* Lets a column go when a terminal is too narrow. They go in the order of these calls. */
void table_offer_column(struct table *table, const char *heading);
/* Fills the next field, row by row. Any bytes stay text. */
void table_add(struct table *table, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Each leaves the field empty for a time of 0 or a negative amount. */
void table_add_time(struct table *table, double wall);
void table_add_duration(struct table *table, double seconds);
void table_add_size(struct table *table, int64_t bytes);
/* Shows the table, less any column that is wholly empty, and frees it. */
void table_print(struct table *table);

#endif
