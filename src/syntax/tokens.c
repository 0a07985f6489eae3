#include "syntax/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "syntax/scanner.h"

void tokenize(struct tokens *tokens, enum dialect dialect, const char *source, size_t size)
{
    static void (*const scan[])(struct scanner *) = {
        [DIALECT_PYTHON] = scan_python, [DIALECT_R] = scan_r, [DIALECT_SHELL] = scan_shell};
    *tokens = (struct tokens){0};
    struct scanner scanner = {.tokens = tokens, .at = source, .end = source + size};
    while (scanner_has_more(&scanner))
        scan[dialect](&scanner);
    if (scanner.depth > 0)
        tokens->flawed = true;
    scanner_leave(&scanner, 0);
    scanner_emit(&scanner, TOKEN_END, scanner.at)->next--;
    tokens->count--;
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->items);
    *tokens = (struct tokens){0};
}

bool is_listed(const char *text, size_t size, const char *words)
{
    if (size == 0 || text[0] == '\0')
        return false;
    for (const char *word = words; (word = strchr(word, text[0])) != NULL; word++)
        if ((word == words || word[-1] == ' ') && strcspn(word, " ") == size &&
            memcmp(word, text, size) == 0)
            return true;
    return false;
}

static bool is_code(const struct token *token)
{
    return token->kind != TOKEN_STRING && token->kind != TOKEN_FIELD;
}

bool token_is(const struct token *token, const char *text)
{
    return token->size == strlen(text) && is_code(token) &&
           memcmp(token->text, text, token->size) == 0;
}

bool token_is_any(const struct token *token, const char *words)
{
    return is_code(token) && is_listed(token->text, token->size, words);
}

/* Adds what the escape at `at`, just past its backslash, stands for; returns its last byte. */
static const char *add_escape(struct buf *out, const char *at, const char *end)
{
    if (*at == 'x' && end - at > 2 && isxdigit((unsigned char)at[1]) &&
        isxdigit((unsigned char)at[2])) {
        buf_putc(out, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
        return at + 2;
    }
    if (*at == 'n' || *at == 't')
        buf_putc(out, *at == 'n' ? '\n' : '\t');
    else if (is_one_of(*at, "\\'\""))
        buf_putc(out, *at);
    else if (*at != '\n')
        buf_add(out, at - 1, 2);
    return at;
}

static void add_word(struct buf *out, const char *at, const char *end)
{
    for (char quote = '\0'; at < end; at++) {
        if (*at == '\\' && quote != '\'' && at + 1 < end &&
            (quote == '\0' || is_one_of(at[1], "\\\"$`\n"))) {
            if (*++at != '\n')
                buf_putc(out, *at);
        } else if (quote != '\0' && *at == quote) {
            quote = '\0';
        } else if (quote == '\0' && is_one_of(*at, "'\"")) {
            quote = *at;
        } else {
            buf_putc(out, *at);
        }
    }
}

void token_add_value(struct buf *out, const struct token *token)
{
    const char *end = token->text + token->size;
    if (token->kind == TOKEN_WORD) {
        add_word(out, token->text, end);
        return;
    }
    for (const char *at = token->text; at < end; at++) {
        const char *slash = token->flags & STRING_RAW ? NULL : memchr(at, '\\', (size_t)(end - at));
        if (slash == NULL || slash + 1 == end) {
            buf_add(out, at, (size_t)(end - at));
            return;
        }
        buf_add(out, at, (size_t)(slash - at));
        at = add_escape(out, slash + 1, end);
    }
}
