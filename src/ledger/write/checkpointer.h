/* Syncs and checkpoints a kernel's commits on a thread of its own, and sleeps when there are none.
 */
#ifndef CELLGATE_LEDGER_WRITE_CHECKPOINTER_H
#define CELLGATE_LEDGER_WRITE_CHECKPOINTER_H

#include "base/loop.h"
#include "ledger/workspace.h"

struct checkpointer;

NEVER_NULL struct checkpointer *checkpointer_new(struct loop *loop,
                                                 const struct workspace *workspace);
/* Waits for what has begun. A sync that has not is the caller's to make. */
void checkpointer_destroy(struct checkpointer *checkpointer);
/* A commit left the WAL with so many frames. */
void checkpointer_note_commit(struct checkpointer *checkpointer, int frames);

#endif
