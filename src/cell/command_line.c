#include "cell/command_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct expansion {
    enum language language;
    const json_t *values;
    struct strv *wanted;
    struct buf line;
    char quote;
};

static bool is_in_name(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

/* In single quotes, so that splitting the line leaves it as it is. */
static void add_value(struct expansion *expansion, const char *value)
{
    buf_puts(&expansion->line, expansion->quote ? "\"'" : "'");
    for (; *value != '\0'; value++)
        buf_add(&expansion->line, *value == '\'' ? "'\\''" : value, *value == '\'' ? 4 : 1);
    buf_puts(&expansion->line, expansion->quote ? "'\"" : "'");
}

/* Returns how much of the text it has replaced. */
static size_t expand_variable(struct expansion *expansion, const char *text, bool follows_name)
{
    size_t opening = *text == '$';
    bool is_braced = text[opening] == '{';
    size_t end = opening += is_braced;
    while (is_in_name(text[end]) || (is_braced && text[end] == '.'))
        end++;
    /* R's df$a is no variable a. */
    bool is_member = !is_braced && expansion->language == LANGUAGE_R && follows_name;
    if (opening == 0 || end == opening || is_member || (is_braced && text[end] != '}'))
        return 0;
    char *name = xmemdup(text + opening, end - opening);
    const char *value = json_text(expansion->values, name);
    if (value != NULL)
        add_value(expansion, value);
    else
        strv_add(expansion->wanted, name);
    free(name);
    return value ? end + is_braced : 0;
}

bool command_line_split(const char *line, enum language language, const json_t *values,
                        struct strv *words, struct strv *wanted)
{
    struct expansion expansion = {language, values, wanted, {0}, '\0'};
    bool starts_word = true;
    for (const char *at = line; *at != '\0' && !(starts_word && *at == '#');) {
        bool is_literal = expansion.quote == '\'';
        size_t size = is_literal || (*at != '$' && *at != '{')
                          ? 0
                          : expand_variable(&expansion, at, at > line && is_in_name(at[-1]));
        if (size == 0) {
            size = *at == '\\' && at[1] != '\0' && !is_literal ? 2 : 1;
            buf_add(&expansion.line, at, size);
        }
        if (*at == expansion.quote)
            expansion.quote = '\0';
        else if (!expansion.quote && (*at == '"' || *at == '\''))
            expansion.quote = *at;
        starts_word = !expansion.quote && isspace((unsigned char)*at);
        at += size;
    }
    bool is_closed = strv_split_words(words, buf_text(&expansion.line));
    buf_free(&expansion.line);
    /* As in IPython, `why?` asks what it is. */
    if (words->count == 1 && text_ends_with(words->items[0], "?")) {
        words->items[0][strcspn(words->items[0], "?")] = '\0';
        if (words->items[0][0] == '\0')
            strv_remove(words, 0);
        strv_add(words, "--help");
    }
    if (words->count == 0)
        strv_add(words, "--help");
    return is_closed;
}
