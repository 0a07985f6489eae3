/* The gateway's side of the ring in runners/channel/ring.h. The runner can write anything there. */
#ifndef CELLGATE_SUPERVISOR_RING_READER_H
#define CELLGATE_SUPERVISOR_RING_READER_H

#include "process/launch.h"
#include "runners/channel/ring.h"

struct ring_reader;

/* Makes the ring and adds its descriptors to the launch. `pipes` are the read ends of 1 and 2. */
struct ring_reader *ring_reader_new(struct launch *launch, const int pipes[2]);
/* Accepts NULL. */
void ring_reader_destroy(struct ring_reader *reader);

/* Delivers the records that are there now. False when the ring holds nonsense. */
typedef void ring_record_fn(void *context, enum ring_kind kind, const char *bytes, size_t size);
bool ring_reader_drain(struct ring_reader *reader, ring_record_fn *deliver, void *context);

/* Whether the next record should wake the gateway. False when one is there already. */
bool ring_reader_want_wake(struct ring_reader *reader, bool wanted);
/* Tells waiting writers that the pipes have been read once more. */
void ring_reader_count_pipe_read(struct ring_reader *reader);
int64_t ring_reader_children_peak_kb(const struct ring_reader *reader);
uint32_t ring_reader_interrupts(const struct ring_reader *reader);

#endif
