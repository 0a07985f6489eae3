/* What a sandboxed process may see and change of the file system. */
#ifndef CELLGATE_GATE_VIEW_H
#define CELLGATE_GATE_VIEW_H

#include "gate/mounts.h"
#include "gate/sandbox.h"

void view_build(struct mounts *mounts, const struct sandbox *sandbox, const struct plan *plan);

#endif
