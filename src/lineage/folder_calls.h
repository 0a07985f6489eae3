/* Python's mkdir raises where the folder exists, unless the code allows for that. */
#ifndef CELLGATE_LINEAGE_FOLDER_CALLS_H
#define CELLGATE_LINEAGE_FOLDER_CALLS_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Whether the code calls mkdir or makedirs with no exist_ok, and outside any guard. A guard is a
 * statement, with its block, that tests whether a path exists or that catches the error.
 */
bool insists_on_new_folder(const char *python, size_t size);

#endif
