/* Syncs and checkpoints a kernel's commits on a thread of its own, and sleeps when there are none.
 */
#ifndef CELLGATE_LEDGER_WRITE_CHECKPOINTER_H
#define CELLGATE_LEDGER_WRITE_CHECKPOINTER_H

#include "base/loop.h"
#include "ledger/workspace.h"

struct keeper;

NEVER_NULL struct keeper *keeper_new(struct loop *loop, const struct workspace *workspace);
/* Waits for what has begun. A sync that has not is the caller's to make. */
void keeper_destroy(struct keeper *keeper);
/* A commit left the WAL with so many frames. */
void keeper_note_commit(struct keeper *keeper, int frames);

#endif
