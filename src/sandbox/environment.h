/* The variables that a sandboxed process gets. */
#ifndef CELLGATE_SANDBOX_ENVIRONMENT_H
#define CELLGATE_SANDBOX_ENVIRONMENT_H

#include "process/launch.h"

/* Keeps those on the allow-list and those not inherited, and points caches at the private /tmp. */
void environment_restrict(struct launch *launch);

/* In the private /tmp, but not /tmp/.cache, which is the user's own where HOME is /tmp. */
#define PRIVATE_CACHE "/tmp/.sandbox/.cache"

#endif
