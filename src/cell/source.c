#include "cell/source.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { TITLE_CHARACTERS = 90 };

struct line {
    const char *text;
    size_t size;
};

static struct line trimmed(const char *text, const char *end)
{
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    return (struct line){text, (size_t)(end - text)};
}

/* The next line that is not blank, trimmed; its size is 0 at the end. */
static struct line next_line(const char **at, const char *end)
{
    struct line line = {end, 0};
    while (*at < end && line.size == 0) {
        const char *newline = memchr(*at, '\n', (size_t)(end - *at));
        line = trimmed(*at, newline ? newline : end);
        *at = newline ? newline + 1 : end;
    }
    return line;
}

static struct line next_code_line(const char **at, const char *end)
{
    struct line line = next_line(at, end);
    while (line.size > 0 && line.text[0] == '#')
        line = next_line(at, end);
    return line;
}

static bool starts_with_word(struct line line, const char *word)
{
    size_t size = strlen(word);
    return line.size >= size && memcmp(line.text, word, size) == 0 &&
           (line.size == size || isspace((unsigned char)line.text[size]));
}

struct language_line source_language_line(const char *code, size_t size)
{
    static const char *const magics[LANGUAGE_COUNT] = {"%%py", "%%r"};
    const char *at = code;
    struct line line = next_line(&at, code + size);
    for (enum language language = 0; language < LANGUAGE_COUNT; language++)
        if (line.size == strlen(magics[language]) && starts_with_word(line, magics[language]))
            return (struct language_line){(size_t)(line.text - code), line.size, language};
    return (struct language_line){0};
}

bool source_commands(const char *code, size_t size, struct strv *commands)
{
    static const char magic[] = "%cellgate";
    static const char *const questions[] = {"%cellgate?", "%cellgate??", "?%cellgate"};
    const char *end = code + size;
    for (struct line line; (line = next_code_line(&code, end)).size > 0;) {
        bool asks = false;
        for (size_t i = 0; i < COUNT_OF(questions); i++)
            asks |= starts_with_word(line, questions[i]);
        if (!asks && !starts_with_word(line, magic)) {
            strv_free(commands);
            break;
        }
        strv_push(commands,
                  xmemdup(line.text + strlen(magic), asks ? 0 : line.size - strlen(magic)));
    }
    return commands->count > 0;
}

char *source_title(const char *code, size_t size, int64_t index)
{
    const char *end = code + size;
    for (struct line line; (line = next_line(&code, end)).size > 0 && line.text[0] == '#';) {
        const char *stop = line.text + strnlen(line.text, line.size);
        while (line.text < stop && *line.text == '#')
            line.text++;
        line = trimmed(line.text, stop);
        if (line.size > 0)
            return xmemdup(line.text, text_offset(line.text, line.size, TITLE_CHARACTERS));
    }
    return xasprintf("Cell %" PRId64, index);
}
