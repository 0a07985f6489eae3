/* Frames in both directions over a pair of descriptors, which notices when the other side is gone.
 */
#ifndef CELLGATE_LAUNCHER_DUPLEX_H
#define CELLGATE_LAUNCHER_DUPLEX_H

#include "base/pipe_writer.h"
#include "supervisor/frames.h"

enum duplex_end { DUPLEX_CLOSED, DUPLEX_SILENT, DUPLEX_GARBLED };

/* The duplex must not be closed from inside these. */
struct duplex_events {
    frame_fn *frame;
    /* What is no frame, until duplex_insist. NULL where there may be none. */
    void (*text)(void *context, const char *bytes, size_t size);
    /* Once, and nothing follows. */
    void (*ended)(void *context, enum duplex_end end);
    /* Just before each beat is sent. */
    loop_fn *beat;
    /*
     * May be NULL. Whether the other side is next to speak. srun's sockets keep a small write back
     * until the one before is acknowledged, which takes 40 ms unless something goes the other way.
     */
    bool (*expects_more)(void *context);
};

struct duplex {
    struct loop *loop;
    const struct duplex_events *events;
    void *context;
    int input;
    struct pipe_writer output;
    struct frame_reader reader;
    struct buf unread;
    struct buf unsent;
    struct timer resumption, flush, beat;
    double patience;
    unsigned silent_beats;
    unsigned holds;
    bool is_unanswered; /* nothing was sent since the latest read */
    bool is_last_call;
};

/* Takes the descriptors, which are non-blocking. */
void duplex_open(struct duplex *duplex, struct loop *loop, int input, int output,
                 const struct duplex_events *events, void *context);
void duplex_close(struct duplex *duplex);

/* From now on all is frames, and so many seconds without one are the end; 0 is never. */
void duplex_insist(struct duplex *duplex, double patience);

/* While any reason holds, no frame is delivered. Each reason is a bit. */
void duplex_hold(struct duplex *duplex, unsigned reason, bool held);
/* The other side has exited, so what can be read now is all, whoever else has the pipe. */
void duplex_call_last(struct duplex *duplex);

/* Takes the members. What is sent in one turn of the loop leaves in one write. */
void duplex_send(struct duplex *duplex, json_t *members, const struct blob *const *parts,
                 size_t part_count);
void duplex_send_bytes(struct duplex *duplex, json_t *members, const void *bytes, size_t size);
void duplex_flush(struct duplex *duplex);
/* The bytes that the other side has yet to take. */
size_t duplex_backlog(const struct duplex *duplex);

/* A frame's part, or an empty one. */
const struct blob *frame_part(const struct frame *frame, size_t position);

#endif
