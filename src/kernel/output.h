/* Output on its way to clients and the ledger: repaired, coalesced and capped. */
#ifndef CELLGATE_KERNEL_OUTPUT_H
#define CELLGATE_KERNEL_OUTPUT_H

#include "ledger/write/recorder.h"
#include "wire/iopub.h"

struct output;

/* Whose output it is. It lives in its owner from output_target_open to output_target_close. */
struct output_target {
    struct output *output;
    struct blob *parent;
    struct record *record; /* NULL for the session's background */
    bool unrecorded;
    bool muted;
    uint64_t limit; /* characters of stream text shown live; 0 for no limit */

    uint64_t shown;
    bool capped;
    struct tail {
        struct buf text;
        bool skipped;  /* some was dropped from its front */
        bool mid_line; /* what the client has of this stream ends inside a line */
    } tails[2];
    struct timer tail_due;
};

typedef void output_publish_fn(void *context, const struct outgoing *message);
struct output *output_new(struct loop *loop, struct recorder *recorder, output_publish_fn *publish,
                          void *context);
void output_destroy(struct output *output);
/* Publishes the text that is being coalesced. */
void output_flush(struct output *output);

/* `parent` may be NULL. */
void output_target_open(struct output_target *target, struct output *output, struct blob *parent,
                        uint64_t limit);
/* Publishes all that is held back for it. */
void output_target_flush(struct output_target *target);
void output_target_close(struct output_target *target);

/* A non-NULL `parent` is used in place of the target's own. */
void output_text(struct output_target *target, struct blob *parent, bool is_stderr,
                 const char *bytes, size_t size);
void output_message(struct output_target *target, struct outgoing message);
/* The gateway's own words, on stderr and past any cap. */
void output_notice(struct output_target *target, const char *sentence);

#endif
