#include "base/text.h"

#include <string.h>

static bool continues(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

int text_character_size(const char *text, size_t size)
{
    unsigned char lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    int needed = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    if (size > 1) {
        /* Overlong forms, surrogates and values past U+10FFFF all show in the second byte. */
        unsigned char second = (unsigned char)text[1];
        if ((lead == 0xE0 && second < 0xA0) || (lead == 0xED && second > 0x9F) ||
            (lead == 0xF0 && second < 0x90) || (lead == 0xF4 && second > 0x8F))
            return 0;
    }
    for (int i = 1; i < needed; i++) {
        if ((size_t)i == size)
            return -1;
        if (!continues(text[i]))
            return 0;
    }
    return needed;
}

size_t text_unfinished(const char *text, size_t size)
{
    for (size_t tail = 1; tail <= 3 && tail <= size; tail++)
        if (!continues(text[size - tail]))
            return text_character_size(text + size - tail, tail) < 0 ? tail : 0;
    return 0;
}

size_t text_characters(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += !continues(text[i]);
    return count;
}

size_t text_offset(const char *text, size_t size, size_t characters)
{
    for (size_t i = 0; i < size; i++)
        if (!continues(text[i]) && characters-- == 0)
            return i;
    return size;
}

static size_t valid_prefix(const char *text, size_t size)
{
    size_t at = 0;
    while (at < size) {
        int step = (unsigned char)text[at] < 0x80 ? 1 : text_character_size(text + at, size - at);
        if (step <= 0)
            break;
        at += (size_t)step;
    }
    return at;
}

static void add_repaired(struct buf *out, const char *text, size_t size, bool show_bytes)
{
    while (size > 0) {
        size_t valid = valid_prefix(text, size);
        buf_add(out, text, valid);
        if (valid == size)
            return;
        if (show_bytes)
            buf_printf(out, "\\x%02x", (unsigned char)text[valid]);
        else
            buf_puts(out, REPLACEMENT_CHARACTER);
        text += valid + 1;
        size -= valid + 1;
    }
}

void text_add_utf8(struct buf *out, const char *text, size_t size)
{
    add_repaired(out, text, size, false);
}

void text_add_path(struct buf *out, const char *path)
{
    add_repaired(out, path, strlen(path), true);
}

void text_add_one_line(struct buf *out, const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        unsigned char byte = (unsigned char)text[at];
        int step = text_character_size(text + at, size - at);
        bool c1_control = step == 2 && byte == 0xC2 && (unsigned char)text[at + 1] < 0xA0;
        if (step > 0 && byte >= ' ' && byte != 0x7F && !c1_control) {
            buf_add(out, text + at, (size_t)step);
            at += (size_t)step;
            continue;
        }
        if (byte == '\n' || byte == '\t')
            buf_puts(out, byte == '\n' ? "\\n" : "\\t");
        else
            buf_printf(out, "\\x%02x", byte);
        at++;
    }
}

void text_add_html(struct buf *out, const char *text, size_t size)
{
    size_t start = 0;
    for (size_t at = 0; at < size; at++) {
        if (strchr("<>&\"'", text[at]) == NULL)
            continue;
        text_add_utf8(out, text + start, at - start);
        buf_printf(out, "&#%d;", text[at] ? text[at] : 0xFFFD);
        start = at + 1;
    }
    text_add_utf8(out, text + start, size - start);
}

void text_add_size(struct buf *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    buf_printf(out, "%.*f %s", unit > 0 && value < 10, value, units[unit]);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text);
    size_t tail = strlen(suffix);
    return size >= tail && strcmp(text + size - tail, suffix) == 0;
}

bool text_is(const char *text, const char *wanted)
{
    return text != NULL && strcmp(text, wanted) == 0;
}

int text_choice(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] != NULL && text_is(name, names[i]))
            return (int)i;
    return -1;
}
