/*
 * The inputs of a capture that are not a file's content: its lookups (record/lookups.h) and its
 * sources (record/capture.h). A record that was read back has both in its `capture` already. A
 * shared library is a version like any other input, of the kind INPUT_LOADED. The tables are
 * described in lookup_tables.c.
 */
#ifndef CELLGATE_LEDGER_READ_LOOKUPS_H
#define CELLGATE_LEDGER_READ_LOOKUPS_H

#include "ledger/read/files.h"

/* Adds the capture's lookups, which lookups_each goes through. */
void ledger_load_lookups(struct ledger *ledger, int64_t capture, struct lookups *lookups);
/* Equal for captures with the very same lookups, and 0 for one that has none. */
int64_t ledger_lookup_set(struct ledger *ledger, int64_t capture);
/*
 * Appends, oldest first, the captures with a lookup of the path or of anything below it, or with a
 * listing of the folder that it is in. "" is the workspace.
 */
void ledger_list_captures_looking_up(struct ledger *ledger, const char *path,
                                     struct row_list *captures);

/* Adds the capture's sources to those of `into`. */
void ledger_load_sources(struct ledger *ledger, int64_t capture, struct capture *into);

#endif
