/*
 * A PDF is numbered objects, a table of their offsets, and a trailer. The trailer may hold an id,
 * and names the object that holds the dates. Newer writers pack objects into a compressed stream
 * (ObjStm), and make the table and the trailer a stream too (XRef). Strings and all other streams
 * are stepped over, so nothing on a page is ever dropped.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compare/archives.h"
#include "compare/masking.h"

#define BLANKS " \t\r\n\f"
#define DIGITS "0123456789"

enum role { ORDINARY, DATES, TRAILER, PACKED_OBJECTS, PACKED_TRAILER };

struct reader {
    struct masking *masking;
    long dates_object;
    long length_object; /* the one that holds the size of the latest packed stream */
    size_t room;
    enum role role; /* this and the rest are of the object that is being read */
    int depth;
    long first; /* where packed objects start in their stream */
};

static const char *after_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

static const char *after_string(const char *at, const char *end)
{
    for (int depth = 0; at < end; at++) {
        if (*at == '\\' && at + 1 < end)
            at++;
        else if ((depth += (*at == '(') - (*at == ')')) == 0)
            return at + 1;
    }
    return end;
}

static bool is_word(const char *start, const char *end, const char *word)
{
    return (size_t)(end - start) == strlen(word) && text_starts_with(start, word);
}

/* Drops a value that opens so and holds nothing but these characters. Returns where to go on. */
static const char *drop_value(struct reader *reader, const char *at, const char *opening,
                              const char *characters, char closing, const char *phrase)
{
    if (!text_starts_with(at, opening))
        return at;
    const char *end = at + strlen(opening) + strspn(at + strlen(opening), characters);
    if (*end != closing)
        return at;
    masking_drop(reader->masking, at, end + 1, phrase);
    return end + 1;
}

static const char *drop_number(struct reader *reader, const char *at)
{
    masking_drop(reader->masking, at, at + strspn(at, DIGITS), NULL);
    return reader->masking->next;
}

static const char *read_entry(struct reader *reader, const char *key, const char *end)
{
    const char *value = after_blanks(end);
    enum role role = reader->depth == 1 ? reader->role : ORDINARY;
    if (role == DATES && (is_word(key, end, "/CreationDate") || is_word(key, end, "/ModDate")))
        return drop_value(reader, value, "(D:", DIGITS "Z+-'", ')', WRITING_DATE);
    if ((role == TRAILER || role == PACKED_TRAILER) && is_word(key, end, "/ID"))
        return drop_value(reader, value, "[", DIGITS BLANKS "<>abcdefABCDEF", ']', GENERATED_IDS);
    if (role == PACKED_OBJECTS && is_word(key, end, "/First")) {
        reader->first = strtol(value, NULL, 10);
        return drop_number(reader, value);
    }
    if (role < PACKED_OBJECTS || !is_word(key, end, "/Length"))
        return end;
    if (!text_starts_with(value + strspn(value, DIGITS), " 0 R"))
        return drop_number(reader, value);
    reader->length_object = strtol(value, NULL, 10);
    return end;
}

/* Steps over one token of an object's value. */
static const char *read_token(struct reader *reader, const char *at, const char *end)
{
    if (*at == '(')
        return after_string(at, end);
    if (*at == '%')
        return at + strcspn(at, "\r\n");
    if (text_starts_with(at, "<<") || text_starts_with(at, ">>")) {
        reader->depth += *at == '<' ? 1 : -1;
        return at + 2;
    }
    if (*at == '<')
        return at + 1 + strcspn(at + 1, ">") + (at[1 + strcspn(at + 1, ">")] == '>');
    if (*at != '/' && !isalnum((unsigned char)*at))
        return at + 1;
    const char *after = at + 1 + strcspn(at + 1, BLANKS "/<>[]()%");
    return *at == '/' ? read_entry(reader, at, after) : after;
}

static void begin_object(struct reader *reader, const char *start, long number)
{
    reader->role = number == reader->dates_object ? DATES : ORDINARY;
    reader->depth = 0;
    masking_begin_section(reader->masking, start, xasprintf("its object %ld", number));
}

/* The stream opens with each object's number and offset. */
static void read_packed_objects(struct reader *reader, const struct buf *stream)
{
    struct masking *masking = reader->masking;
    const char *objects = stream->data + reader->first;
    const char *end = stream->data + stream->size;
    const char *at = objects;
    masking->next = objects;
    for (char *entry = stream->data; after_blanks(entry) < objects && at < end;) {
        char *rest;
        long number = strtol(entry, &rest, 10);
        long offset = strtol(rest, &entry, 10);
        if (entry == rest)
            break;
        while (at < end && at - objects < offset)
            at = read_token(reader, at, end);
        begin_object(reader, at, number);
        buf_printf(&masking->kept, "%ld 0 obj ", number);
    }
    while (at < end)
        at = read_token(reader, at, end);
    masking_keep(masking, end);
}

static const char *read_stream(struct reader *reader, const char *start, const char *end)
{
    start += *start == '\r';
    start += *start == '\n';
    end = masking_find(start, end, "endstream");
    struct buf stream = {0};
    if (reader->role == PACKED_TRAILER) {
        masking_drop(reader->masking, start, end, NULL);
    } else if (reader->role == PACKED_OBJECTS &&
               zlib_unpack(start, (size_t)(end - start), &reader->room, &stream) > 0 &&
               reader->first > 0 && (size_t)reader->first < stream.size) {
        masking_keep(reader->masking, start);
        read_packed_objects(reader, &stream);
        reader->masking->next = end;
    }
    buf_free(&stream);
    return end;
}

/* The type may follow the entries that depend on it, so this looks ahead. */
static enum role role_of_stream(const char *at, const char *end)
{
    struct reader looking = {0};
    for (at = after_blanks(at); at < end && (looking.depth > 0 || *at == '<');) {
        const char *token = at;
        at = read_token(&looking, at, end);
        if (looking.depth == 1 && is_word(token, at, "/Type")) {
            const char *type = after_blanks(at);
            return text_starts_with(type, "/ObjStm") ? PACKED_OBJECTS
                   : text_starts_with(type, "/XRef") ? PACKED_TRAILER
                                                     : ORDINARY;
        }
        if (text_starts_with(token, "endobj") || is_word(token, at, "obj"))
            break;
    }
    return ORDINARY;
}

static const char *read_object_start(struct reader *reader, const char *number, const char *at,
                                     const char *end)
{
    long object = strtol(number, NULL, 10);
    begin_object(reader, number, object);
    if (reader->role == ORDINARY)
        reader->role = role_of_stream(at, end);
    return object == reader->length_object ? drop_number(reader, after_blanks(at)) : at;
}

/* The last trailer is the one that counts. */
static long find_dates_object(const char *at, const char *end)
{
    long number = -1;
    while ((at = masking_find(at, end, "/Info ")) < end)
        number = strtol(at += strlen("/Info "), NULL, 10);
    return number;
}

void mask_pdf(struct masking *masking, const char *start, const char *end)
{
    struct reader reader = {.masking = masking,
                            .dates_object = find_dates_object(start, end),
                            .length_object = -1,
                            .room = UNPACKED_LIMIT};
    const char *numbers[2] = {start, start}; /* the latest two, as in "12 0 obj" */
    for (const char *at = start; at < end;) {
        const char *token = at;
        at = read_token(&reader, at, end);
        if (isdigit((unsigned char)*token)) {
            numbers[0] = numbers[1];
            numbers[1] = token;
        } else if (is_word(token, at, "obj")) {
            at = read_object_start(&reader, numbers[0], at, end);
        } else if (is_word(token, at, "stream")) {
            at = read_stream(&reader, at, end);
        } else if (is_word(token, at, "xref")) {
            masking_drop(masking, at, at + strspn(at, DIGITS BLANKS "fn"), NULL);
            at = masking->next;
        } else if (is_word(token, at, "startxref")) {
            at = drop_number(&reader, after_blanks(at));
        } else if (is_word(token, at, "trailer")) {
            masking_begin_section(masking, token, xstrdup("its trailer"));
            reader.role = TRAILER;
            reader.depth = 0;
        }
    }
}
