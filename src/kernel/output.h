/* Output on its way to clients and the ledger: repaired, coalesced and capped. */
#ifndef CELLGATE_KERNEL_OUTPUT_H
#define CELLGATE_KERNEL_OUTPUT_H

#include "ledger/write/recorder.h"
#include "wire/iopub.h"

struct output;

/* Whose output it is. It lives in its owner from audience_open to audience_close. */
struct audience {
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

struct output *output_new(struct loop *loop, struct iopub *iopub, struct recorder *recorder);
void output_destroy(struct output *output);
/* Publishes the text that is being coalesced. */
void output_flush(struct output *output);

/* `parent` may be NULL. */
void audience_open(struct audience *audience, struct output *output, struct blob *parent,
                   uint64_t limit);
/* Publishes all that is held back for it. */
void audience_flush(struct audience *audience);
void audience_close(struct audience *audience);

/* A non-NULL `parent` is used in place of the audience's own. */
void output_text(struct audience *audience, struct blob *parent, bool is_stderr, const char *bytes,
                 size_t size);
void output_message(struct audience *audience, struct outgoing message);
/* The gateway's own words, on stderr and past any cap. */
void output_notice(struct audience *audience, const char *sentence);

#endif
