/* Cuts a runner's bytes into frames. A function of those bytes alone. */
#ifndef CELLGATE_SUPERVISOR_FRAMES_H
#define CELLGATE_SUPERVISOR_FRAMES_H

#include "base/blob.h"
#include "base/json.h"

enum { FRAME_LINE_LIMIT = 64 << 20, FRAME_PARTS_LIMIT = 512 << 20, FRAME_PART_COUNT_LIMIT = 65536 };

struct frame {
    json_t *members;
    const char *type; /* "" when it has none */
    struct blob **parts;
    size_t part_count;
};

/* The frame is freed afterwards; take a reference to keep a part. */
typedef void frame_fn(void *context, const struct frame *frame);

/* Starts as {.deliver, .context}, with `.stray` where frames share a descriptor with other text. */
struct frame_reader {
    frame_fn *deliver;
    /* Takes the text that is no frame. Where NULL, such text is an offence. */
    void (*stray)(void *context, const char *bytes, size_t size);
    void *context;
    struct buf pending; /* the line or the part being read */
    struct frame frame; /* has members while its parts are being read */
    struct buf blanks;  /* since the last frame; they are text only if other text follows */
    bool in_text;       /* some was passed on since the last frame */
};

/* Returns NULL, or a static phrase for what the runner did wrong; stop feeding then. */
const char *frame_reader_feed(struct frame_reader *reader, const char *bytes, size_t size);
/* Forgets a frame that is half read. */
void frame_reader_reset(struct frame_reader *reader);

/* Ends a frame that lacks its closing brace, with the sizes of its parts and then their bytes. */
void frame_finish(struct buf *line, const struct blob *const *parts, size_t part_count);

/* Whether a part holds JSON of that kind, as a client must be able to parse it. */
bool part_is_object(const struct blob *part);
bool part_is_array(const struct blob *part);

#endif
