/* How much of one cell's output is kept, and the marks left where some is not. */
#ifndef CELLGATE_LEDGER_WRITE_OUTPUT_QUOTA_H
#define CELLGATE_LEDGER_WRITE_OUTPUT_QUOTA_H

#include "ledger/write/entry.h"

enum {
    CELL_OUTPUT_LIMIT = 256 << 20,
    OUTPUT_TAIL_SIZE = 64 << 10, /* of each stream, kept past the limit */
    OUTPUT_ROW_SIZE = 1 << 20
};

/* For one cell, or for the time after one. Starts as {0}. */
struct output_quota {
    struct record *record; /* borrowed; NULL between cells */
    int64_t position;
    size_t used;
    bool dropping; /* a mark is the latest thing added */
    bool kept_error;
    struct buf tails[2]; /* stdout and stderr */
};

/* `has_room` is false while a ledger that cannot be written already has its fill of output. */
void output_quota_add_text(struct output_quota *quota, struct entries *queue, bool has_room,
                           bool is_stderr, const char *text, size_t size);
void output_quota_add_content(struct output_quota *quota, struct entries *queue, bool has_room,
                              enum output_kind kind, struct blob *content);
/* Adds the ends of the streams, if they were cut, and starts afresh. */
void output_quota_close(struct output_quota *quota, struct entries *queue, bool has_room);

/* Leaves a mark in place of the queue's output past its first `limit` bytes of output. */
void output_quota_shed(struct entries *queue, size_t limit);

#endif
