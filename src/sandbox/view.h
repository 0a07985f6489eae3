/* What a sandboxed process may see and change of the file system. */
#ifndef CELLGATE_SANDBOX_VIEW_H
#define CELLGATE_SANDBOX_VIEW_H

#include "sandbox/mounts.h"
#include "sandbox/sandbox.h"

void view_build(struct mounts *mounts, const struct sandbox *sandbox, const struct launch *launch);

#endif
