#include "supervisor/frames.h"

#include <string.h>

enum { MOST_BLANKS_HELD = 4096 };

void frame_reader_reset(struct frame_reader *reader)
{
    json_decref(reader->frame.members);
    blobs_free(reader->frame.parts, reader->frame.part_count);
    reader->frame = (struct frame){0};
    reader->in_text = false;
    buf_free(&reader->blanks);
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

static size_t count_blanks(const char *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && bytes[count] != '\0' && strchr(" \t\r\n", bytes[count]) != NULL)
        count++;
    return count;
}

static void pass_stray(struct frame_reader *reader, const char *bytes, size_t size)
{
    struct buf *blanks = &reader->blanks;
    if (size == 0)
        return;
    if (!reader->in_text && count_blanks(bytes, size) == size &&
        blanks->size + size <= MOST_BLANKS_HELD) {
        buf_add(blanks, bytes, size);
        return;
    }
    reader->in_text = true;
    if (blanks->size > 0)
        reader->stray(reader->context, blanks->data, blanks->size);
    buf_free(blanks);
    reader->stray(reader->context, bytes, size);
}

static bool is_escaped(const char *line, size_t at)
{
    size_t backslashes = 0;
    while (backslashes < at && line[at - backslashes - 1] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

/*
 * Where the braces that end the line open; `size` when there are none. It is read backwards, since
 * the text before a frame may hold any braces and quotes.
 */
static size_t find_last_object(const char *line, size_t size)
{
    size_t depth = 0;
    bool in_string = false;
    for (size_t at = size; at-- > 0;) {
        if (depth == 0 && line[at] != '}' && count_blanks(line + at, 1) == 0)
            break;
        if (line[at] == '"' && !is_escaped(line, at))
            in_string = !in_string;
        else if (!in_string && line[at] == '}')
            depth++;
        else if (!in_string && line[at] == '{' && --depth == 0)
            return at;
    }
    return size;
}

/* Passes on the line's text, and returns the frame that ends it, or NULL. */
static json_t *split_line(struct frame_reader *reader)
{
    struct buf *line = &reader->pending;
    size_t start = find_last_object(line->data, line->size);
    json_t *members = json_parse(line->data + start, line->size - start, NULL);
    if (json_text(members, "type") != NULL) {
        pass_stray(reader, line->data, start);
        return members;
    }
    json_decref(members);
    buf_putc(line, '\n');
    pass_stray(reader, line->data, line->size);
    return NULL;
}

static const char *parse_line(struct frame_reader *reader)
{
    const char *line = buf_text(&reader->pending);
    size_t size = reader->pending.size;
    struct frame *frame = &reader->frame;
    bool blank = count_blanks(line, size) == size;
    if (!blank)
        frame->members = reader->stray ? split_line(reader) : json_parse(line, size, NULL);
    buf_free(&reader->pending);
    if (frame->members == NULL && (blank || reader->stray != NULL))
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

/* No frame begins before a brace, so that much need not wait for its line's end. Returns its size.
 */
static size_t pass_plain_text(struct frame_reader *reader, const char *bytes, size_t size)
{
    if (reader->stray == NULL || reader->pending.size > 0)
        return 0;
    const char *brace = memchr(bytes, '{', size);
    size_t plain = brace ? (size_t)(brace - bytes) : size;
    pass_stray(reader, bytes, plain);
    return plain;
}

const char *frame_reader_feed(struct frame_reader *reader, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    while (bytes < end) {
        if (reader->frame.members == NULL) {
            bytes += pass_plain_text(reader, bytes, (size_t)(end - bytes));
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

void frame_finish(struct buf *line, const struct blob *const *parts, size_t part_count)
{
    if (part_count > 0) {
        json_add_key(line, "parts");
        for (size_t i = 0; i < part_count; i++)
            buf_printf(line, "%c%zu", i ? ',' : '[', parts[i]->size);
        buf_putc(line, ']');
    }
    buf_puts(line, "}\n");
    for (size_t i = 0; i < part_count; i++)
        buf_add(line, parts[i]->data, parts[i]->size);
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
