#include "base/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { ESCAPE_SIZE = 6 };

static bool starts(const char *at, const char *end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

/* `halves` holds the third hex digits that mark the wanted half of a surrogate pair. */
static bool is_surrogate(const char *at, const char *end, const char *halves)
{
    return end - at >= ESCAPE_SIZE && at[0] == '\\' && at[1] == 'u' && (at[2] | ' ') == 'd' &&
           at[3] != '\0' && strchr(halves, at[3]) != NULL;
}

static const char *soften_escape(struct buf *out, const char *at, const char *end)
{
    static const char high[] = "89abAB";
    static const char low[] = "cdefCDEF";
    size_t size = end - at > 1 ? 2 : 1;
    if (is_surrogate(at, end, high) && is_surrogate(at + ESCAPE_SIZE, end, low)) {
        size = 2 * (size_t)ESCAPE_SIZE;
    } else if (is_surrogate(at, end, high) || is_surrogate(at, end, low)) {
        buf_puts(out, REPLACEMENT_CHARACTER);
        return at + ESCAPE_SIZE;
    }
    buf_add(out, at, size);
    return at + size;
}

static size_t non_finite_size(const char *at, const char *end)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (*at == words[i][0] && starts(at, end, words[i]))
            return strlen(words[i]);
    return 0;
}

/* Rewrites the spellings that Python and JavaScript emit and jansson refuses. */
static void soften(struct buf *out, const char *at, const char *end)
{
    bool in_string = false;
    while (at < end) {
        size_t word = in_string ? 0 : non_finite_size(at, end);
        if (word > 0) {
            buf_puts(out, "null");
            at += word;
        } else if (in_string && *at == '\\') {
            at = soften_escape(out, at, end);
        } else {
            in_string ^= *at == '"';
            buf_putc(out, *at++);
        }
    }
}

static json_t *load(const char *text, size_t size, json_error_t *error)
{
    const size_t flags = JSON_ALLOW_NUL | JSON_DECODE_ANY;
    json_t *value = json_loadb(text, size, flags, error);
    if (value == NULL && json_error_code(error) == json_error_numeric_overflow)
        value = json_loadb(text, size, flags | JSON_DECODE_INT_AS_REAL, error);
    return value;
}

static json_t *parse(const char *text, size_t size, enum json_reading reading, json_error_t *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    json_error_t unused;
    error = error ? error : &unused;
    if (starts(text, text + size, byte_order_mark)) {
        text += strlen(byte_order_mark);
        size -= strlen(byte_order_mark);
    }
    json_t *value = load(text, size, error);
    if (value != NULL || reading == JSON_EXACTLY ||
        json_error_code(error) == json_error_stack_overflow)
        return value;
    struct buf valid = {0};
    struct buf softened = {0};
    text_add_utf8(&valid, text, size);
    soften(&softened, buf_text(&valid), buf_text(&valid) + valid.size);
    buf_free(&valid);
    value = load(buf_text(&softened), softened.size, error);
    buf_free(&softened);
    return value;
}

json_t *json_parse(const char *text, size_t size, json_error_t *error)
{
    return parse(text, size, JSON_REPAIRING, error);
}

json_t *json_parse_text(const char *text)
{
    return text ? json_parse(text, strlen(text), NULL) : NULL;
}

json_t *json_parse_file(const char *text, size_t size, enum json_reading reading, char **problem)
{
    json_error_t error;
    json_t *value = parse(text, size, reading, &error);
    if (json_is_object(value))
        return value;
    if (value != NULL)
        *problem = xstrdup("it must hold one JSON object, in braces");
    else if (size == 0)
        *problem = xstrdup("it is empty");
    else if (memchr(text, '\0', size) != NULL)
        *problem = xstrdup("it holds NUL bytes, as UTF-16 does; save it as UTF-8");
    else if (json_error_code(&error) == json_error_invalid_utf8)
        *problem = xasprintf("line %d is not UTF-8; save it as UTF-8", error.line);
    else
        *problem = xasprintf("it is not valid JSON (line %d: %s)", error.line, error.text);
    json_decref(value);
    return NULL;
}

const char *json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool json_flag(const json_t *object, const char *key, bool otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}

json_int_t json_count(const json_t *object, const char *key, json_int_t otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

static json_t *string_from_buf(struct buf *valid)
{
    json_t *value = json_stringn_nocheck(buf_text(valid), valid->size);
    buf_free(valid);
    return value;
}

json_t *json_from_bytes(const char *text, size_t size)
{
    if (text == NULL)
        return json_null();
    struct buf valid = {0};
    text_add_utf8(&valid, text, size);
    return string_from_buf(&valid);
}

json_t *json_from_text(const char *text)
{
    return json_from_bytes(text, text ? strlen(text) : 0);
}

json_t *json_from_path(const char *path)
{
    if (path == NULL)
        return json_null();
    struct buf valid = {0};
    text_add_path(&valid, path);
    return string_from_buf(&valid);
}

static char *put_escape(char *to, unsigned char byte)
{
    static const char hex[] = "0123456789abcdef";
    static const char letters[] = {
        ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\\'] = '\\'};
    *to++ = '\\';
    if (letters[byte] != '\0') {
        *to++ = letters[byte];
        return to;
    }
    const char escape[] = {'u', '0', '0', hex[byte >> 4], hex[byte & 15]};
    return mempcpy(to, escape, sizeof escape);
}

void json_add_string(struct buf *out, const char *text, size_t size)
{
    enum { STRIDE = 4096, LONGEST_CHARACTER = 4 };
    buf_putc(out, '"');
    for (size_t at = 0; at < size;) {
        size_t stop = size - at > STRIDE ? at + STRIDE : size;
        char *to = buf_reserve(out, (stop - at) * ESCAPE_SIZE + LONGEST_CHARACTER);
        while (at < stop) {
            unsigned char byte = (unsigned char)text[at];
            int step = byte < 0x80 ? 1 : text_character_size(text + at, size - at);
            if (byte < ' ' || byte == '"' || byte == '\\')
                to = put_escape(to, byte);
            else if (step == 1)
                *to++ = (char)byte;
            else if (step > 1)
                to = mempcpy(to, text + at, (size_t)step);
            else
                to = stpcpy(to, REPLACEMENT_CHARACTER);
            at += step > 0 ? (size_t)step : 1;
        }
        buf_resize(out, (size_t)(to - out->data));
    }
    buf_putc(out, '"');
}

void json_add_text(struct buf *out, const char *text)
{
    if (text == NULL)
        buf_puts(out, "null");
    else
        json_add_string(out, text, strlen(text));
}

static int add_dumped(const char *bytes, size_t size, void *out)
{
    buf_add(out, bytes, size);
    return 0;
}

void json_add_path(struct buf *out, const char *path)
{
    struct buf text = {0};
    text_add_path(&text, path);
    json_add_string(out, buf_text(&text), text.size);
    buf_free(&text);
}

void json_add_value(struct buf *out, const json_t *value)
{
    json_dump_callback(value ? value : json_null(), add_dumped, out,
                       JSON_COMPACT | JSON_ENCODE_ANY);
}

void json_add_key(struct buf *out, const char *key)
{
    if (out->size > 0 && out->data[out->size - 1] != '{')
        buf_putc(out, ',');
    json_add_text(out, key);
    buf_putc(out, ':');
}

void json_add_text_member(struct buf *out, const char *key, const char *text)
{
    json_add_key(out, key);
    json_add_text(out, text);
}

void json_add_flag_member(struct buf *out, const char *key, bool value)
{
    json_add_key(out, key);
    buf_puts(out, value ? "true" : "false");
}

void json_add_count_member(struct buf *out, const char *key, long long value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", value);
    json_add_key(out, key);
    buf_puts(out, digits);
}

void json_add_value_member(struct buf *out, const char *key, const json_t *value)
{
    json_add_key(out, key);
    json_add_value(out, value);
}
