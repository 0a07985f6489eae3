/*
 * Undo and redo. Both go back to how things were just before some cell, the target: for a redo that
 * is the undo itself. Neither removes anything from the record.
 */
#ifndef CELLGATE_REPLAY_REWINDING_H
#define CELLGATE_REPLAY_REWINDING_H

#include "replay/restoration.h"
#include "versions/undo.h"

/*
 * The target, for a command in cell `own`, or 0. For a redo, `*in_the_way` is a cell that changed
 * things after the undo, or 0.
 */
int64_t rewinding_find_undo(struct supplies *supplies, int64_t own, unsigned parts);
int64_t rewinding_find_redo(struct supplies *supplies, int64_t own, int64_t *in_the_way);

/* Adds a goal for each name whose value is not as it was. */
void rewinding_add_goals(struct restoration *restoration, int64_t target, int64_t own);
/* Adds a step for each file to bring back, and a sentence for each that is to be left as it is. */
void rewinding_add_files(struct undo *undo, int64_t session, int64_t target, int64_t own,
                         struct strv *left);
/* Adds a sentence for each thing that the cells did which nothing can take back. */
void rewinding_list_lasting(struct ledger *ledger, int64_t session, int64_t target, int64_t own,
                            struct strv *left);

#endif
