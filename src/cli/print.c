#include "cli/print.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/notebook.h"

#define PLAIN_AGAIN "\033[0m"

static const struct {
    const char *escape;
    const char *css;
} styles[] = {
    [STYLE_PLAIN] = {"", ""},
    [STYLE_BOLD] = {"\033[1m", "font-weight:bold;"},
    [STYLE_FAINT] = {"\033[2m", "opacity:.65;"},
    [STYLE_GOOD] = {"\033[32m", "color:#2a9150;"},
    [STYLE_WARNING] = {"\033[33m", "color:#b87a0a;"},
    [STYLE_BAD] = {"\033[31m", "color:#dd4840;"},
    [STYLE_ID] = {"\033[36m", "font-family:monospace;white-space:nowrap;"},
};

enum style style_of_state(enum state state)
{
    if (state == STATE_COMPLETED)
        return STYLE_GOOD;
    return state == STATE_RUNNING || state == STATE_INTERRUPTED ? STYLE_WARNING : STYLE_BAD;
}

const char *style_css(enum style style)
{
    return styles[style].css;
}

bool print_is_terminal(void)
{
    static int answer = -1;
    if (answer < 0)
        answer = isatty(STDOUT_FILENO);
    return answer;
}

static bool uses_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    return print_is_terminal() && (refusal == NULL || *refusal == '\0') &&
           !text_is(getenv("TERM"), "dumb");
}

size_t print_width(void)
{
    struct winsize size = {0};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void print_styled(enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    struct buf safe = {0};
    text_add_one_line(&safe, text, strlen(text));
    bool coloured = style != STYLE_PLAIN && uses_colour();
    printf("%s%s%s", coloured ? styles[style].escape : "", buf_text(&safe),
           coloured ? PLAIN_AGAIN : "");
    buf_free(&safe);
    free(text);
}

size_t colour_sequence_size(const char *text, size_t size)
{
    if (size < 3 || text[0] != '\033' || text[1] != '[')
        return 0;
    size_t at = 2;
    while (at < size && (text[at] == ';' || (text[at] >= '0' && text[at] <= '9')))
        at++;
    return at < size && text[at] == 'm' ? at + 1 : 0;
}

static bool is_layout(char byte)
{
    return byte == '\n' || byte == '\t' || byte == '\r';
}

void print_text(const char *text, size_t size)
{
    if (!print_is_terminal()) {
        fwrite(text, 1, size, stdout);
        return;
    }
    struct buf safe = {0};
    bool colour_is_set = false;
    size_t start = 0;
    for (size_t at = 0; at < size; at++) {
        size_t colour = colour_sequence_size(text + at, size - at);
        if (colour == 0 && !is_layout(text[at]))
            continue;
        text_add_one_line(&safe, text + start, at - start);
        if (colour == 0 || uses_colour())
            buf_add(&safe, text + at, colour ? colour : 1);
        colour_is_set = colour_is_set || (colour > 0 && uses_colour());
        at += colour ? colour - 1 : 0;
        start = at + 1;
    }
    text_add_one_line(&safe, text + start, size - start);
    printf("%s%s", buf_text(&safe), colour_is_set ? PLAIN_AGAIN : "");
    buf_free(&safe);
}

void print_line(struct buf *line)
{
    buf_putc(line, '\n');
    fwrite(line->data, 1, line->size, stdout);
    buf_free(line);
}

/* Were the descriptor not given, its number could belong to the ledger. */
bool print_is_rich(void)
{
    struct stat status;
    return cli_notebook_session() != NULL && fstat(NOTEBOOK_DISPLAY_FD, &status) == 0 &&
           (fcntl(NOTEBOOK_DISPLAY_FD, F_GETFD) & FD_CLOEXEC) == 0;
}

void print_display(const struct buf *content)
{
    if (fs_write_all(NOTEBOOK_DISPLAY_FD, buf_text(content), content->size))
        fs_write_all(NOTEBOOK_DISPLAY_FD, "\n", 1);
}

void print_html(const struct buf *html, const struct buf *plain)
{
    struct buf content = {0};
    buf_puts(&content, "{\"data\":{\"text/html\":");
    json_add_string(&content, buf_text(html), html->size);
    json_add_key(&content, "text/plain");
    json_add_string(&content, buf_text(plain), plain->size);
    buf_puts(&content, "},\"metadata\":{}}");
    print_display(&content);
    buf_free(&content);
}

void print_note(enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (print_is_rich()) {
        struct buf html = {0};
        struct buf plain = {0};
        text_add_one_line(&plain, text, strlen(text));
        buf_printf(&html, "<div class=\"" NO_MATH "\" style=\"%s\">", style_css(style));
        text_add_html(&html, buf_text(&plain), plain.size);
        buf_puts(&html, "</div>");
        print_html(&html, &plain);
        buf_free(&html);
        buf_free(&plain);
    } else {
        print_styled(style, "%s", text);
        putchar('\n');
    }
    free(text);
}

void print_progress(const char *line)
{
    fflush(stdout);
    fprintf(cli_notebook_session() ? stdout : stderr, "%s\n", line);
    fflush(stdout);
}

void print_progress_aside(const char *line)
{
    if (cli_notebook_session() == NULL)
        print_progress(line);
}

void json_add_strings_member(struct buf *out, const char *key, const struct strv *strings)
{
    json_add_key(out, key);
    buf_putc(out, '[');
    for (size_t i = 0; i < strings->count; i++) {
        buf_puts(out, i > 0 ? "," : "");
        json_add_text(out, strings->items[i]);
    }
    buf_putc(out, ']');
}
