/* A runner's frames: how the bytes are cut into reads makes no difference. */
#include "supervisor/frames.h"
#include "fuzz.h"

static void note_frame(void *context, const struct frame *frame)
{
    struct buf *transcript = context;
    assert(json_is_object(frame->members));
    buf_puts(transcript, frame->type);
    json_add_value(transcript, frame->members);
    for (size_t i = 0; i < frame->part_count; i++)
        buf_add(transcript, frame->parts[i]->data, frame->parts[i]->size);
}

static void note_text(void *transcript, const char *bytes, size_t size)
{
    buf_add(transcript, bytes, size);
}

static void transcribe(struct buf *transcript, const char *bytes, size_t size, size_t step)
{
    struct frame_reader reader = {
        .deliver = note_frame, .stray = size % 2 ? note_text : NULL, .context = transcript};
    const char *offence = NULL;
    for (size_t at = 0; offence == NULL && at < size; at += step)
        offence = frame_reader_feed(&reader, bytes + at, size - at < step ? size - at : step);
    buf_puts(transcript, offence ? offence : "");
    frame_reader_reset(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf whole = {0};
    struct buf pieces = {0};
    transcribe(&whole, (const char *)data, size, size);
    transcribe(&pieces, (const char *)data, size, 1 + size % 7);
    assert(whole.size == pieces.size);
    assert(memcmp(buf_text(&whole), buf_text(&pieces), whole.size) == 0);
    buf_free(&whole);
    buf_free(&pieces);
    return 0;
}
