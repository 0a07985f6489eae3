/* A command puts a file of its own in another's place, so that `restore` can undo that. */
#ifndef CELLGATE_VERSIONS_REPLACEMENT_H
#define CELLGATE_VERSIONS_REPLACEMENT_H

#include "ledger/ledger.h"

/* Whether something is at a ledger's path that a cell's overwriting would make a version of. */
bool replacement_is_due(struct ledger *ledger, const struct settings *settings, const char *path);
/*
 * Saves what is at `path`, and renames `draft` over it. Both are in `folder`. Returns NULL, or a
 * phrase that says why the file was left alone.
 */
char *replacement_make(struct ledger *ledger, const struct settings *settings, const char *path,
                       int folder, const char *draft);

#endif
