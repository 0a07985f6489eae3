/*
 * The other end of a runner's saver: takes its frames, puts the bytes into the store, and enters
 * the snapshot in the ledger once it is whole. The saver runs users' code, so nothing it says is
 * trusted. docs/runners.md has the frames.
 */
#ifndef CELLGATE_SNAPSHOT_RECEIVER_H
#define CELLGATE_SNAPSHOT_RECEIVER_H

#include "snapshot/manifest.h"

struct save_order {
    const char *generation_id;
    int64_t cell;
    bool checks_all; /* code ran outside any cell, so the record does not say what was touched */
    uint64_t limit;  /* for one variable */
    const struct strv *secrets;
    const struct strv *suspects; /* names that a cell set while it had a secret in hand */
};

/* Takes the socket. NULL, or a static phrase for why there is no snapshot. */
const char *receive_snapshot(struct ledger *ledger, struct store *store,
                             const struct save_order *order, int socket, struct strv *unsaved);

/*
 * A receiver may outlive its kernel, and holds this lock meanwhile so that the next kernel can wait
 * for it. The first returns the descriptor that holds it, or -1.
 */
int receiver_lock(const struct workspace *workspace, int64_t session);
bool receiver_is_at_work(const struct workspace *workspace, int64_t session);

#endif
