/*
 * Each skip function returns where its piece ends, or NULL when there is no such piece. None reads
 * past the NUL that follows a blob, since no piece can hold one.
 */
#include "supervisor/json_check.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

enum { DEEPEST = 2048 };

static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static const char *skip_digits(const char *at)
{
    const char *first = at;
    while (*at >= '0' && *at <= '9')
        at++;
    return at > first ? at : NULL;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at != NULL && *at == '.')
        at = skip_digits(at + 1);
    if (at != NULL && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *skip_word(const char *at, const char *word)
{
    return text_starts_with(at, word) ? at + strlen(word) : NULL;
}

/* Whether eight bytes are all ASCII that stands for itself in a string. */
static bool are_plain(const char *at)
{
    const uint64_t ones = UINT64_MAX / 0xFF;
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    uint64_t control = bytes - ones * ' ';
    uint64_t quote = (bytes ^ ones * '"') - ones;
    uint64_t backslash = (bytes ^ ones * '\\') - ones;
    return ((bytes | control | quote | backslash) & ones * 0x80) == 0;
}

static const char *skip_escape(const char *at)
{
    enum { UNICODE_ESCAPE_SIZE = 6 };
    if (at[1] != 'u')
        return at[1] != '\0' && strchr("\"\\/bfnrt", at[1]) != NULL ? at + 2 : NULL;
    for (int i = 2; i < UNICODE_ESCAPE_SIZE; i++)
        if (!isxdigit((unsigned char)at[i]))
            return NULL;
    return at + UNICODE_ESCAPE_SIZE;
}

static const char *skip_string(const char *at, const char *end)
{
    if (*at++ != '"')
        return NULL;
    while (at != NULL) {
        while (end - at >= (int)sizeof(uint64_t) && are_plain(at))
            at += sizeof(uint64_t);
        while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        if (*at == '"')
            return at + 1;
        if (*at == '\\') {
            at = skip_escape(at);
        } else {
            int size = text_character_size(at, (size_t)(end - at));
            at = size > 1 ? at + size : NULL;
        }
    }
    return NULL;
}

static const char *skip_key(const char *at, const char *end)
{
    at = skip_string(at, end);
    at = at ? skip_blanks(at) : NULL;
    return at != NULL && *at == ':' ? skip_blanks(at + 1) : NULL;
}

static const char *skip_value(const char *at, const char *end, int depth);

static const char *skip_container(const char *at, const char *end, int depth)
{
    char closer = *at == '{' ? '}' : ']';
    at = skip_blanks(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = skip_blanks(at + 1)) {
        at = closer == '}' ? skip_key(at, end) : at;
        at = at ? skip_value(at, end, depth) : NULL;
        if (at == NULL)
            return NULL;
        at = skip_blanks(at);
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
    }
}

static const char *skip_value(const char *at, const char *end, int depth)
{
    switch (*at) {
    case '{':
    case '[':
        return depth < DEEPEST ? skip_container(at, end, depth + 1) : NULL;
    case '"':
        return skip_string(at, end);
    case 't':
        return skip_word(at, "true");
    case 'f':
        return skip_word(at, "false");
    case 'n':
        return skip_word(at, "null");
    default:
        return skip_number(at);
    }
}

static bool is_container(const struct blob *part, char opener)
{
    const char *end = part->data + part->size;
    const char *at = skip_blanks(part->data);
    at = *at == opener ? skip_value(at, end, 0) : NULL;
    return at != NULL && skip_blanks(at) == end;
}

bool part_is_object(const struct blob *part)
{
    return is_container(part, '{');
}

bool part_is_array(const struct blob *part)
{
    return is_container(part, '[');
}
