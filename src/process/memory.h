/* How much memory is left. */
#ifndef CELLGATE_PROCESS_MEMORY_H
#define CELLGATE_PROCESS_MEMORY_H

#include <stdint.h>

/*
 * The bytes that this process and its relatives can still take before one of them is killed: the
 * least that the machine or any of their control groups has left. INT64_MAX when nothing tells.
 */
int64_t memory_headroom(void);

#endif
