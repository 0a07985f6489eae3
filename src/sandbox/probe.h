/*
 * How the self-test talks to its program, which runs inside the sandbox:
 *
 *     cellgate-probe [ACTION TARGET]... [-- PRELOAD ignore|heed PROGRAM [ARGUMENT]...]
 *
 * It prints a line with a character for each pair: 1 when the action worked, else 0. Given a
 * program, it then waits for a byte on stdin and becomes that program, so that the sandbox which
 * was measured is the very one that the program runs in. PRELOAD is the program's LD_PRELOAD, or
 * empty; the probe itself must not be traced. The next word is what the program starts out doing
 * with SIGINT, which bubblewrap must ignore, or an interrupt would end the sandbox.
 */
#ifndef CELLGATE_SANDBOX_PROBE_H
#define CELLGATE_SANDBOX_PROBE_H

#include "process/launch.h"

/* While the probe has the lowest descriptors, the program's wait from PROBE_PARKED_FD on. */
enum { PROBE_OWN_FDS = 4, PROBE_PARKED_FD = LAUNCH_FD_COUNT - PROBE_OWN_FDS };

#endif
