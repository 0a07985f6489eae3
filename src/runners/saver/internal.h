/* What the foreman and its worker share. */
#ifndef CELLGATE_RUNNERS_SAVER_INTERNAL_H
#define CELLGATE_RUNNERS_SAVER_INTERNAL_H

#include <stdatomic.h>
#include <stdint.h>

#include "runners/channel/ring.h"
#include "runners/saver/saver.h"

/* No value of the user's can hold this descriptor, so none writes to it by mistake. */
enum { SAVER_SOCKET = RUNNER_FD_SNAPSHOTS };
enum { MOST_CULPRITS = 64 };

/* In memory that both map. A value is known by the hash of its name. */
struct shift {
    _Atomic uint64_t value;
    _Atomic uint64_t progress;
    _Atomic bool is_talking; /* the worker is in mid-frame, or waits for an answer */
    size_t culprit_count;
    struct {
        uint64_t value;
        bool hung;
    } culprits[MOST_CULPRITS];
};

extern struct shift *shift;

/* Leaves this process the calls that read and compute, and no others. False if it cannot. */
bool seal_process(void);

#endif
