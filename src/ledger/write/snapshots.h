/* Entering snapshots and what was brought back from them. Each call is one transaction. */
#ifndef CELLGATE_LEDGER_WRITE_SNAPSHOTS_H
#define CELLGATE_LEDGER_WRITE_SNAPSHOTS_H

#include "ledger/read/lineage.h"
#include "ledger/read/snapshots.h"

/* The groups in `kept` go on from the generation's latest snapshot, and `manifests` are new. */
bool ledger_record_snapshot(struct ledger *ledger, const char *generation_id, int64_t cell,
                            const struct row_list *kept, const json_t *manifests);

/* A name that a command set or removed. Its binding's `cell` made the value, and may be 0. */
struct rebinding {
    const char *generation_id;
    const char *name;
    struct binding binding;
};
/* `cell` is the command's. A rewind of no kind is left out. */
bool ledger_record_rewind(struct ledger *ledger, int64_t cell, const struct rewind *rewind,
                          const struct rebinding *rebindings, size_t count);

/*
 * Removes every group that may hold what the cell made: those saved since, in its session and in
 * any that took variables from it. Appends their manifests.
 */
bool ledger_erase_snapshots(struct ledger *ledger, int64_t cell, struct strv *manifests);

#endif
