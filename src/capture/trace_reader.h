/* The gateway's end of trace/protocol.h: hands out the shared area and reads its ring. */
#ifndef CELLGATE_CAPTURE_TRACE_READER_H
#define CELLGATE_CAPTURE_TRACE_READER_H

#include "base/loop.h"
#include "capture/event.h"

struct feed;

/* `address` is as in TRACE_VARIABLE. NULL leaves the cause in errno. These three are the loop's. */
struct feed *feed_new(struct loop *loop, const char *address);
/* Fills in what a tracer reads as it loads, whatever an earlier generation left there. */
void feed_publish(struct feed *feed, const char *workspace, const char *library);
/* Traced processes that live on pass straight through afterwards. Accepts NULL. */
void feed_destroy(struct feed *feed);

/* For its counters and flags, which any thread may use. */
struct trace_area *feed_area(const struct feed *feed);
/* From any thread: wakes whoever sleeps on the doorbell. */
void feed_ring(struct feed *feed);

/* From any thread: why something that still runs cannot be traced, or BLIND_NOT. */
enum trace_blindness feed_find_flag(const struct feed *feed);

/* The rest is for one thread at a time. */

typedef void feed_event_fn(void *context, const struct event *event, uint64_t position);

enum feed_progress {
    FEED_IDLE,
    FEED_READ,
    FEED_STALLED /* an event before `end` is still being written */
};

/* Reads the events before `end`, a recent value of `head`, and releases writers that wait on them.
 */
enum feed_progress feed_read(struct feed *feed, uint64_t end, feed_event_fn *handle, void *context);
bool feed_is_empty(const struct feed *feed);
/* Whether events were damaged or skipped since the last call. */
bool feed_take_loss(struct feed *feed);

#endif
