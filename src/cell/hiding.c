/*
 * A cell is hidden only when it parses in a small grammar that has no way to spell a call, an
 * await, a yield, a walrus, a lambda or a comprehension. So whatever is not understood is visible,
 * syntax errors included. Recursion follows brackets, whose depth the tokenizer bounds.
 */
#include "cell/hiding.h"

#include <string.h>

#include "syntax/literals.h"

/* Python's own parser gives up on a longer chain of operators, and later its compiler. */
enum { MOST_OPERATORS = 100, MOST_KEYWORDS = 16 };

struct parser {
    const struct token *items;
    const struct token *at;
};

static bool accept_any(struct parser *parser, const char *words)
{
    bool found = token_is_any(parser->at, words) && parser->at->flags == 0;
    parser->at += found;
    return found;
}

static bool accept_if(struct parser *parser, bool condition)
{
    parser->at += condition;
    return condition;
}

static bool at_closer(const struct parser *parser)
{
    return parser->at->kind == TOKEN_CLOSE;
}

/* Items between commas, up to and past the closing bracket. */
static bool list_of(struct parser *parser, bool (*item)(struct parser *))
{
    while (!at_closer(parser))
        if (!item(parser) || !(at_closer(parser) || accept_any(parser, ",")))
            return false;
    return accept_if(parser, true);
}

static bool expression(struct parser *parser);

static bool fields_are_inert(struct parser *parser, const struct token *end)
{
    while (parser->at < end) {
        parser->at++;
        if (!expression(parser) || !accept_if(parser, at_closer(parser)))
            return false;
    }
    return true;
}

static bool strings(struct parser *parser)
{
    int bytes = parser->at->flags & STRING_BYTES;
    while (parser->at->kind == TOKEN_STRING) {
        const struct token *string = parser->at++;
        if (!is_valid_string(DIALECT_PYTHON, string) || (string->flags & STRING_BYTES) != bytes ||
            !fields_are_inert(parser, &parser->items[string->next]))
            return false;
    }
    return true;
}

static bool operations(struct parser *parser, bool arithmetic_only);

static bool element(struct parser *parser)
{
    return accept_any(parser, "*") ? operations(parser, true) : expression(parser);
}

static bool pair(struct parser *parser)
{
    if (accept_any(parser, "**"))
        return operations(parser, true);
    return expression(parser) && accept_any(parser, ":") && expression(parser);
}

static bool slice(struct parser *parser)
{
    for (int colons = 0; colons <= 2; colons++) {
        bool empty = token_is_any(parser->at, colons ? ": , ]" : ":");
        if (!empty && !expression(parser))
            return false;
        if (!accept_any(parser, ":"))
            return true;
    }
    return false;
}

/* Whether the bracket just opened holds `wanted` outside any inner bracket. */
static bool holds(const struct parser *parser, const char *wanted)
{
    const struct token *at = parser->at;
    while (at->kind != TOKEN_CLOSE && !token_is(at, wanted))
        at = &parser->items[at->next];
    return at->kind != TOKEN_CLOSE;
}

static bool atom(struct parser *parser)
{
    if (parser->at->kind == TOKEN_STRING)
        return strings(parser);
    if (accept_any(parser, "("))
        return (!token_is(parser->at, "*") || holds(parser, ",")) && list_of(parser, element);
    if (accept_any(parser, "["))
        return list_of(parser, element);
    if (accept_any(parser, "{"))
        return list_of(parser, token_is(parser->at, "**") || holds(parser, ":") ? pair : element);
    return accept_any(parser, "True False None ...") ||
           accept_if(parser, is_valid_number(DIALECT_PYTHON, parser->at) ||
                                 is_valid_name(DIALECT_PYTHON, parser->at));
}

static bool operand(struct parser *parser, int *operators)
{
    while (accept_any(parser, "+ - ~"))
        ++*operators;
    if (!atom(parser))
        return false;
    while (++*operators <= MOST_OPERATORS) {
        if (accept_any(parser, ".")) {
            if (!accept_if(parser, is_valid_name(DIALECT_PYTHON, parser->at)))
                return false;
        } else if (!accept_any(parser, "[")) {
            return true;
        } else if (at_closer(parser) || !list_of(parser, slice)) {
            return false;
        }
    }
    return false;
}

static bool comparison_operator(struct parser *parser)
{
    if (accept_any(parser, "is")) {
        accept_any(parser, "not");
        return true;
    }
    if (token_is(parser->at, "not") && token_is(parser->at + 1, "in"))
        parser->at++;
    return accept_any(parser, "< > <= >= == != in");
}

/* Precedence does not matter here, except for where `not` may stand. */
static bool operations(struct parser *parser, bool arithmetic_only)
{
    int operators = 0;
    for (bool may_negate = !arithmetic_only;;) {
        while (may_negate && accept_any(parser, "not"))
            operators++;
        if (!operand(parser, &operators))
            return false;
        may_negate = !arithmetic_only && accept_any(parser, "and or");
        if (!may_negate && !accept_any(parser, "+ - * / // % ** @ << >> & | ^") &&
            (arithmetic_only || !comparison_operator(parser)))
            return true;
    }
}

static bool expression(struct parser *parser)
{
    for (int i = 0; i < MOST_OPERATORS && operations(parser, false); i++) {
        if (!accept_any(parser, "if"))
            return true;
        if (!operations(parser, false) || !accept_any(parser, "else"))
            return false;
    }
    return false;
}

static bool is_new_keyword(const struct token **seen, size_t count, const struct token *name)
{
    for (size_t i = 0; i < count; i++)
        if (seen[i]->size == name->size && memcmp(seen[i]->text, name->text, name->size) == 0)
            return false;
    return count < MOST_KEYWORDS && !token_is(name, "__debug__");
}

static bool python_arguments(struct parser *parser)
{
    const struct token *keywords[MOST_KEYWORDS];
    size_t count = 0;
    bool unpacked = false;
    while (!at_closer(parser)) {
        if (is_valid_name(DIALECT_PYTHON, parser->at) && token_is(parser->at + 1, "=")) {
            if (!is_new_keyword(keywords, count, parser->at))
                return false;
            keywords[count++] = parser->at;
            parser->at += 2;
        } else if (accept_any(parser, "**")) {
            unpacked = true;
        } else if (unpacked || (!accept_any(parser, "*") && count > 0)) {
            return false;
        }
        if (!expression(parser) || !(at_closer(parser) || accept_any(parser, ",")))
            return false;
    }
    return accept_if(parser, true);
}

static bool r_arguments(struct parser *parser);

/* In R an operator is a call, so only constants, names, c() and list() are values here. */
static bool r_value(struct parser *parser)
{
    if (token_is_any(parser->at, "c list") && token_is(parser->at + 1, "(")) {
        parser->at++;
        return accept_any(parser, "(") && r_arguments(parser);
    }
    if (accept_any(parser, "- +"))
        return accept_any(parser, "Inf") ||
               accept_if(parser, is_valid_number(DIALECT_R, parser->at));
    return accept_any(parser, "TRUE FALSE NULL Inf NaN NA NA_integer_ NA_real_ NA_character_") ||
           accept_if(parser, is_valid_number(DIALECT_R, parser->at) ||
                                 is_valid_string(DIALECT_R, parser->at) ||
                                 is_valid_name(DIALECT_R, parser->at));
}

static bool r_argument(struct parser *parser)
{
    const struct token *name = parser->at;
    bool is_name =
        is_valid_name(DIALECT_R, name) || (name->size && is_valid_string(DIALECT_R, name));
    if (is_name && name[1].kind == TOKEN_OPERATOR && token_is(name + 1, "="))
        parser->at += 2;
    return r_value(parser);
}

static bool r_arguments(struct parser *parser)
{
    return list_of(parser, r_argument);
}

static void skip_newlines(struct parser *parser)
{
    while (parser->at->kind == TOKEN_NEWLINE)
        parser->at++;
}

static bool is_bare_call(enum language language, const char *code, const struct tokens *tokens)
{
    bool is_r = language == LANGUAGE_R;
    struct parser parser = {tokens->items, tokens->items};
    skip_newlines(&parser);
    if (!is_r && parser.at->text != code && parser.at->text[-1] != '\n')
        return false; /* indented */
    if (!accept_any(&parser, "host") || !accept_any(&parser, is_r ? "$" : ".") ||
        !accept_any(&parser, "submit_output") || !accept_any(&parser, "(") ||
        !(is_r ? r_arguments(&parser) : python_arguments(&parser)))
        return false;
    accept_any(&parser, ";");
    skip_newlines(&parser);
    return parser.at->kind == TOKEN_END;
}

/* Python, IPython and R disagree on which other characters end a line, and so a comment. */
static bool has_plain_lines(enum language language, const char *code, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool crlf = code[i] == '\r' && i + 1 < size && code[i + 1] == '\n';
        if ((unsigned char)code[i] < ' ' && code[i] != '\n' && code[i] != '\t' &&
            !(crlf && language == LANGUAGE_PYTHON))
            return false;
    }
    return !memmem(code, size, "\xC2\x85", 2) && !memmem(code, size, "\xE2\x80\xA8", 3) &&
           !memmem(code, size, "\xE2\x80\xA9", 3);
}

bool is_completion_only(enum language language, const char *code, size_t size)
{
    static const char method[] = "submit_output";
    if (!memmem(code, size, method, strlen(method)) || !has_plain_lines(language, code, size))
        return false;
    struct tokens tokens;
    tokenize(&tokens, language == LANGUAGE_R ? DIALECT_R : DIALECT_PYTHON, code, size);
    bool hidden = !tokens.flawed && !tokens.too_large && is_bare_call(language, code, &tokens);
    tokens_free(&tokens);
    return hidden;
}
