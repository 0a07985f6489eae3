#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands/diff.h"

enum { MOST_LINES = 200, LONGEST_LINE = 400, LARGEST_IMAGE_URL = 8 << 20 };

struct page page_new(bool all)
{
    return (struct page){.is_whole = all || (!print_is_terminal() && !print_is_rich())};
}

/* Tabs stay, since they are layout. */
static void add_line(struct page *page, enum style style, const char *text, size_t size)
{
    struct buf safe = {0};
    for (size_t at = 0, piece; at <= size; at += piece + 1) {
        const char *tab = memchr(text + at, '\t', size - at);
        piece = tab ? (size_t)(tab - text) - at : size - at;
        size_t start = safe.size;
        text_add_one_line(&safe, text + at, piece);
        if (!print_is_rich()) {
            print_styled(style, "%s", buf_text(&safe) + start);
            putchar(tab ? '\t' : '\n');
        }
        buf_putc(&safe, tab ? '\t' : '\n');
    }
    if (print_is_rich()) {
        buf_printf(&page->html, "<span style=\"%s\">",
                   style == STYLE_ID ? style_css(STYLE_FAINT) : style_css(style));
        text_add_html(&page->html, safe.data, safe.size);
        buf_puts(&page->html, "</span>");
        buf_add(&page->plain, safe.data, safe.size);
    }
    buf_free(&safe);
}

void page_line(struct page *page, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    add_line(page, style, text, strlen(text));
    free(text);
}

static const char *end_of_line(const struct buf *patch, const char *line)
{
    const char *end = memchr(line, '\n', patch->size - (size_t)(line - patch->data));
    return end ? end : patch->data + patch->size;
}

/* Where all lines end as on Windows, that is no news. */
static bool all_end_in_return(const struct buf *patch)
{
    for (const char *line = patch->data; line < patch->data + patch->size;) {
        const char *end = end_of_line(patch, line);
        if (*line != '@' && *line != '\\' && end > line && end[-1] != '\r' &&
            !text_starts_with(end, "\n\\"))
            return false;
        line = end + 1;
    }
    return true;
}

void page_patch(struct page *page, const struct buf *patch)
{
    if (patch->size == 0)
        return;
    if (!print_is_terminal() && !print_is_rich()) {
        print_text(patch->data, patch->size);
        return;
    }
    bool hides_returns = all_end_in_return(patch);
    size_t lines = 0;
    bool was_cut = false;
    for (const char *line = patch->data, *end; line < patch->data + patch->size; line = end + 1) {
        end = end_of_line(patch, line);
        size_t size = (size_t)(end - line) - (hides_returns && end > line && end[-1] == '\r');
        if (++lines > MOST_LINES && !page->is_whole)
            continue;
        if (size > LONGEST_LINE && !page->is_whole) {
            size = LONGEST_LINE - text_unfinished(line, LONGEST_LINE);
            was_cut = true;
        }
        enum style style = *line == '+' ? STYLE_GOOD : *line == '-' ? STYLE_BAD : STYLE_PLAIN;
        add_line(page, *line == '@' ? STYLE_ID : style, line, size);
    }
    if (lines > MOST_LINES && !page->is_whole)
        page_line(page, STYLE_WARNING, "and %zu more lines; --all shows them", lines - MOST_LINES);
    else if (was_cut)
        page_line(page, STYLE_WARNING, "long lines are cut; --all shows them whole");
}

void page_flush(struct page *page)
{
    if (page->plain.size == 0)
        return;
    struct buf html = {0};
    buf_printf(&html, "<pre class=\"" NO_MATH "\" style=\"white-space:pre-wrap\">%s</pre>",
               page->html.data);
    buf_resize(&page->plain, page->plain.size - 1);
    print_html(&html, &page->plain);
    buf_free(&html);
    buf_free(&page->html);
    buf_free(&page->plain);
}

/* In an img element, an SVG runs no script and loads nothing. */
void page_images(struct page *page, const char *const labels[2], const char *const urls[2])
{
    if (!print_is_rich())
        return;
    page_flush(page);
    struct buf html = {0};
    struct buf plain = {0};
    buf_puts(&html, "<table style=\"table-layout:fixed\"><tr>");
    for (size_t i = 0; i < 2; i++) {
        buf_puts(&html, "<td style=\"text-align:left;vertical-align:top;width:50%\"><div>");
        text_add_html(&html, labels[i], strlen(labels[i]));
        buf_puts(&html, "</div>");
        if (urls[i] != NULL && strlen(urls[i]) > LARGEST_IMAGE_URL) {
            buf_puts(&html, "too large to show");
        } else if (urls[i] != NULL) {
            buf_puts(&html, "<img style=\"max-width:100%;background:white\" src=\"");
            text_add_html(&html, urls[i], strlen(urls[i]));
            buf_puts(&html, "\">");
        }
        buf_puts(&html, "</td>");
    }
    buf_puts(&html, "</tr></table>");
    buf_puts(&plain, "[the two images, side by side]");
    print_html(&html, &plain);
    buf_free(&html);
    buf_free(&plain);
}
