/* The gateway's end of trace/protocol.h: hands out the shared area and reads its ring. */
#ifndef CELLGATE_CAPTURE_TRACE_READER_H
#define CELLGATE_CAPTURE_TRACE_READER_H

#include "base/loop.h"
#include "capture/event.h"
#include "config/settings.h"

struct trace_reader;

/* `address` is as in TRACE_VARIABLE. NULL leaves the cause in errno. These four are the loop's. */
struct trace_reader *trace_reader_new(struct loop *loop, const char *address);
/* Fills in what a tracer reads as it loads, whatever an earlier generation left there. */
void trace_reader_publish(struct trace_reader *reader, const char *workspace, const char *library);
/* Lets srun, sbatch and `cellgate run` report through the workspace, under these settings. */
void trace_reader_allow_jobs(struct trace_reader *reader, const struct settings *settings);
/* Traced processes that live on pass straight through afterwards. Accepts NULL. */
void trace_reader_destroy(struct trace_reader *reader);

/* For its counters and flags, which any thread may use. */
struct trace_area *trace_reader_area(const struct trace_reader *reader);
/* From any thread: wakes whoever sleeps on the doorbell. */
void trace_reader_ring(struct trace_reader *reader);

/* From any thread: why something that still runs cannot be traced, or BLIND_NOT. */
enum trace_blindness trace_reader_find_flag(const struct trace_reader *reader);

/* The rest is for one thread at a time. */

typedef void trace_reader_event_fn(void *context, const struct event *event, uint64_t position);

enum trace_reader_progress {
    TRACE_READER_IDLE,
    TRACE_READER_READ,
    TRACE_READER_STALLED /* an event before `end` is still being written */
};

/* Reads the events before `end`, a recent value of `head`, and releases writers that wait on them.
 */
enum trace_reader_progress trace_reader_read(struct trace_reader *reader, uint64_t end,
                                             trace_reader_event_fn *handle, void *context);
/* Where the next event to be read starts. */
uint64_t trace_reader_position(const struct trace_reader *reader);
/* For a reader that only passes events on: from now on, writers are released by this alone. */
void trace_reader_release(struct trace_reader *reader, uint64_t position);
bool trace_reader_is_empty(const struct trace_reader *reader);
/* Whether events were damaged or skipped since the last call. */
bool trace_reader_take_loss(struct trace_reader *reader);

#endif
