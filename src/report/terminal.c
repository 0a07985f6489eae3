/* Terminal text as HTML. Bold and the eight named colours are kept; other sequences are dropped. */
#include <string.h>

#include "base/text.h"
#include "report/html.h"

enum { ESCAPE = 0x1B, BELL = 0x07, PARAMETER_LIMIT = 16, NO_COLOUR = -1 };

struct pen {
    int colour;
    bool bold;
};

/* The named colour that is closest in hue; greys keep the page's own ink. */
static int nearest_colour(int red, int green, int blue)
{
    int brightest = red > green ? red : green;
    brightest = blue > brightest ? blue : brightest;
    int threshold = brightest * 2 / 3;
    int colour = (red > threshold) | (green > threshold) << 1 | (blue > threshold) << 2;
    return colour == 0 || colour == 7 ? NO_COLOUR : colour;
}

static int palette_colour(int index)
{
    if (index < 16)
        return index % 8;
    if (index >= 232)
        return NO_COLOUR;
    return nearest_colour((index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6);
}

/* Applies the setting at the front of `codes`, and returns how many of them it took. */
static size_t apply_code(struct pen *pen, const int *codes, size_t count)
{
    int code = codes[0];
    if ((code == 38 || code == 48) && count >= 3) {
        bool direct = codes[1] == 2 && count >= 5;
        if (code == 38)
            pen->colour =
                direct ? nearest_colour(codes[2], codes[3], codes[4]) : palette_colour(codes[2]);
        return direct ? 5 : 3;
    }
    if (code == 0 || code == 39)
        pen->colour = NO_COLOUR;
    if (code == 0 || code == 1 || code == 22)
        pen->bold = code == 1;
    if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97))
        pen->colour = code % 10;
    return 1;
}

/* `text` follows "ESC [". Returns the end of the sequence. */
static const char *read_control(struct pen *pen, const char *text, const char *end)
{
    int codes[PARAMETER_LIMIT] = {0};
    size_t count = 1;
    for (; text < end && *text >= ' ' && *text < '@'; text++) {
        if (*text == ';' && count < PARAMETER_LIMIT)
            count++;
        else if (*text >= '0' && *text <= '9' && codes[count - 1] < 1000)
            codes[count - 1] = codes[count - 1] * 10 + (*text - '0');
    }
    if (text == end)
        return end;
    for (size_t i = 0; *text == 'm' && i < count;)
        i += apply_code(pen, codes + i, count - i);
    return text + 1;
}

/* `text` follows an escape character. Returns the end of its sequence. */
static const char *read_sequence(struct pen *pen, const char *text, const char *end)
{
    if (text < end && *text == '[')
        return read_control(pen, text + 1, end);
    if (text < end && *text == ']') { /* a title or a link */
        while (text < end && *text != BELL && *text != ESCAPE)
            text++;
        return text < end && *text == BELL ? text + 1 : text;
    }
    while (text < end && *text >= ' ' && *text < '0') /* as in "ESC ( B", which ends a colour */
        text++;
    return text < end && *text >= '0' && *text <= '~' ? text + 1 : text;
}

static void add_run(struct buf *out, const struct pen *pen, const char *text, const char *end)
{
    bool styled = text < end && (pen->colour != NO_COLOUR || pen->bold);
    if (styled && pen->colour == NO_COLOUR)
        buf_puts(out, "<span class=\"bold\">");
    else if (styled)
        buf_printf(out, "<span class=\"ink%d%s\">", pen->colour, pen->bold ? " bold" : "");
    text_add_html(out, text, (size_t)(end - text));
    if (styled)
        buf_puts(out, "</span>");
}

/* What follows a carriage return replaces the line, but only once it has something to show. */
static void add_line(struct buf *out, struct pen *pen, const char *text, const char *end)
{
    size_t line_start = out->size;
    bool has_returned = false;
    while (text < end) {
        const char *run = text;
        while (text < end && *text != '\r' && *text != ESCAPE)
            text++;
        if (text > run && has_returned) {
            buf_resize(out, line_start);
            has_returned = false;
        }
        add_run(out, pen, run, text);
        if (text < end && *text++ == ESCAPE)
            text = read_sequence(pen, text, end);
        else
            has_returned = true;
    }
}

void html_add_terminal_text(struct buf *out, const char *text, size_t size)
{
    struct pen pen = {.colour = NO_COLOUR};
    const char *end = text + size;
    while (text < end) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        add_line(out, &pen, text, newline != NULL ? newline : end);
        if (newline == NULL)
            break;
        buf_putc(out, '\n');
        text = newline + 1;
    }
}
