/*
 * A group's manifest: a JSON object, made from a runner's frames and kept in the ledger.
 *
 *     names     each with `name`, `type` and `size`
 *     seconds   what it took to save
 *     reason    why it is not saved, with `kind` as in the frame; then the rest is absent
 *     pieces    its bytes, each run with the `sha256` and `size` of a content in the store, and the
 *               runner's own `digest` of it
 *     format, layout    for the runner that loads it
 *     needs, remark     as in the frame
 */
#ifndef CELLGATE_SNAPSHOT_MANIFEST_H
#define CELLGATE_SNAPSHOT_MANIFEST_H

#include "ledger/read/snapshots.h"
#include "store/evict.h"

enum { MANIFEST_NAME_LIMIT = 256, MANIFEST_PIECE_LIMIT = 64 << 20 };

/* Whether it has that form, on which all else here relies. */
bool manifest_is_sound(const json_t *manifest);
/* NULL when there is none, or it is not sound. */
json_t *manifest_load(struct ledger *ledger, int64_t group);

/* NULL when it is saved. */
const char *manifest_reason(const json_t *manifest);
/* The entry of `names`, or NULL. */
const json_t *manifest_entry(const json_t *manifest, const char *name);
const char *manifest_first_name(const json_t *manifest);
/* Whether two have the same names, and the same bytes or the same reason for having none. */
bool manifest_equal(const json_t *one, const json_t *other);
/* STORE_OK when the store has every piece. */
enum store_result manifest_presence(const json_t *manifest, struct store *store);

/* The contents that snapshots want kept, for eviction. */
void manifest_list_wants(struct ledger *ledger, want_fn *visit, void *context);
/* Erases, from the ledger and the store, all that may hold what the cell made. NULL, or a phrase.
 */
const char *manifest_erase_from(struct ledger *ledger, struct store *store, int64_t cell);

#endif
