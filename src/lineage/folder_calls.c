#include "lineage/folder_calls.h"

#include "syntax/tokens.h"

#define COVERING_ERRORS "FileExistsError OSError IOError Exception BaseException"

/* The tokens of one logical line. */
struct line {
    const struct token *first;
    const struct token *end;
    size_t indent;
};

/* The line that starts at or after `from`; past the last one it is empty. */
static struct line line_at(const struct token *from, const char *source)
{
    while (from->kind == TOKEN_NEWLINE)
        from++;
    struct line line = {from, from, 0};
    while (line.end->kind != TOKEN_NEWLINE && line.end->kind != TOKEN_END)
        line.end++;
    if (line.first < line.end)
        for (const char *at = from->text; at > source && at[-1] != '\n'; at--)
            line.indent++;
    return line;
}

static bool mentions(struct line line, const char *words)
{
    for (const struct token *token = line.first; token < line.end; token++)
        if (token_is_any(token, words))
            return true;
    return false;
}

static bool try_catches_it(struct line head, const char *source)
{
    for (struct line line = line_at(head.end, source); line.first < line.end;
         line = line_at(line.end, source)) {
        if (line.indent > head.indent)
            continue;
        if (!token_is(line.first, "except"))
            return false;
        if (token_is(line.first + 1, ":") || mentions(line, COVERING_ERRORS))
            return true;
    }
    return false;
}

static bool is_guard(struct line line, const char *source)
{
    if (token_is(line.first, "try"))
        return try_catches_it(line, source);
    return mentions(line, "exists lexists isdir is_dir listdir") ||
           (mentions(line, "suppress") && mentions(line, COVERING_ERRORS));
}

/* exist_ok is the third argument of both calls that have it. */
static bool passes_exist_ok(const struct tokens *tokens, const struct token *open)
{
    const struct token *end = tokens->items + open->next;
    int commas = 0;
    for (const struct token *token = open + 1; token < end; token = tokens->items + token->next) {
        if (token_is(token, "exist_ok") && token_is(token + 1, "="))
            return !token_is(token + 2, "False");
        if (commas == 2 && token_is(token, "True") && token_is(token - 1, ","))
            return true;
        commas += token_is(token, ",");
    }
    return false;
}

static bool has_insisting_call(const struct tokens *tokens, struct line line)
{
    for (const struct token *token = line.first; token < line.end; token++)
        if (token_is_any(token, "mkdir makedirs") && token_is(token + 1, "(") &&
            !passes_exist_ok(tokens, token + 1))
            return true;
    return false;
}

static bool is_under(struct line line, struct line guard)
{
    return guard.first != NULL &&
           (line.indent > guard.indent ||
            (line.indent == guard.indent && token_is_any(line.first, "elif else")));
}

bool insists_on_new_folder(const char *python, size_t size)
{
    struct tokens tokens;
    tokenize(&tokens, DIALECT_PYTHON, python, size);
    struct line guard = {0};
    bool insists = false;
    for (struct line line = line_at(tokens.items, python); line.first < line.end && !insists;
         line = line_at(line.end, python)) {
        if (is_under(line, guard))
            continue;
        guard = is_guard(line, python) ? line : (struct line){0};
        insists = guard.first == NULL && has_insisting_call(&tokens, line);
    }
    tokens_free(&tokens);
    return insists;
}
