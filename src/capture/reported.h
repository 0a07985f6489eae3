/* The `files_read` of a runner's done frame. */
#ifndef CELLGATE_CAPTURE_REPORTED_H
#define CELLGATE_CAPTURE_REPORTED_H

#include "base/json.h"
#include "ledger/workspace.h"

/*
 * Checks the list and adds its paths in the ledger's spelling, by their text alone. Relative ones
 * start at `folder`, which is absolute. False, with nothing added, when it breaks the limits.
 */
bool reported_parse(const json_t *list, const struct workspace *workspace, const char *folder,
                    struct strv *paths);

#endif
