#include "supervisor/frames.h"

#include <string.h>

void frame_reader_reset(struct frame_reader *reader)
{
    json_decref(reader->frame.members);
    blobs_free(reader->frame.parts, reader->frame.part_count);
    reader->frame = (struct frame){0};
    buf_free(&reader->pending);
}

static const json_t *part_sizes(const struct frame *frame)
{
    return json_object_get(frame->members, "parts");
}

static const char *check_part_sizes(const json_t *sizes)
{
    static const char too_large[] = "sent a frame whose parts are past the limit of 512 MB";
    if (json_array_size(sizes) > FRAME_PART_COUNT_LIMIT)
        return too_large;
    json_int_t total = 0;
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        const json_t *size = json_array_get(sizes, i);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return "sent a frame whose parts are not sizes";
        if (json_integer_value(size) > FRAME_PARTS_LIMIT - total)
            return too_large;
        total += json_integer_value(size);
    }
    return NULL;
}

static const char *parse_line(struct frame_reader *reader)
{
    const char *line = buf_text(&reader->pending);
    size_t size = reader->pending.size;
    struct frame *frame = &reader->frame;
    bool blank = strspn(line, " \t\r") >= size;
    if (!blank)
        frame->members = json_parse(line, size, NULL);
    buf_free(&reader->pending);
    if (blank)
        return NULL;
    if (!json_is_object(frame->members))
        return "sent a line that is not a JSON object";
    const char *type = json_text(frame->members, "type");
    frame->type = type ? type : "";
    const char *problem = check_part_sizes(part_sizes(frame));
    if (problem == NULL)
        frame->parts = xcalloc(json_array_size(part_sizes(frame)), sizeof(struct blob *));
    return problem;
}

/* Takes what the frame's parts still lack, delivers it once whole, and returns the bytes used. */
static size_t fill_parts(struct frame_reader *reader, const char *bytes, size_t size)
{
    struct frame *frame = &reader->frame;
    const json_t *sizes = part_sizes(frame);
    size_t used = 0;
    while (frame->part_count < json_array_size(sizes)) {
        size_t whole = (size_t)json_integer_value(json_array_get(sizes, frame->part_count));
        size_t lacking = whole - reader->pending.size;
        size_t taken = lacking < size - used ? lacking : size - used;
        buf_add(&reader->pending, bytes + used, taken);
        used += taken;
        if (taken < lacking)
            return used;
        frame->parts[frame->part_count++] = blob_from_buf(&reader->pending);
    }
    reader->deliver(reader->context, frame);
    frame_reader_reset(reader);
    return used;
}

const char *frame_reader_feed(struct frame_reader *reader, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    while (bytes < end) {
        if (reader->frame.members == NULL) {
            const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
            size_t length = (size_t)((newline ? newline : end) - bytes);
            if (reader->pending.size + length > FRAME_LINE_LIMIT)
                return "sent a frame past the limit of 64 MB";
            buf_add(&reader->pending, bytes, length);
            if (newline == NULL)
                return NULL;
            bytes = newline + 1;
            const char *problem = parse_line(reader);
            if (problem != NULL)
                return problem;
        }
        if (reader->frame.members != NULL)
            bytes += fill_parts(reader, bytes, (size_t)(end - bytes));
    }
    return NULL;
}

static bool is_container(const struct blob *part, const char *empty)
{
    if (part->data[0] != empty[0])
        return false;
    if (part->size == strlen(empty) && part->data[1] == empty[1])
        return true;
    json_t *value = json_parse(part->data, part->size, NULL);
    bool valid = value != NULL;
    json_decref(value);
    return valid;
}

bool part_is_object(const struct blob *part)
{
    return is_container(part, "{}");
}

bool part_is_array(const struct blob *part)
{
    return is_container(part, "[]");
}
