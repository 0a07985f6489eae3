#include "syntax/scanner.h"

#include <string.h>

#include "base/array.h"

bool scanner_has_more(const struct scanner *scanner)
{
    return scanner->at < scanner->end && !scanner->tokens->too_large;
}

char scanner_peek(const struct scanner *scanner, size_t ahead)
{
    if (ahead >= (size_t)(scanner->end - scanner->at))
        return '\0';
    return scanner->at[ahead];
}

bool scanner_sees(const struct scanner *scanner, const char *text)
{
    for (size_t i = 0; text[i] != '\0'; i++)
        if (scanner_peek(scanner, i) != text[i])
            return false;
    return true;
}

bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

bool is_name_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '_' || (unsigned char)byte >= 0x80;
}

void scanner_skip(struct scanner *scanner, size_t size)
{
    size_t left = (size_t)(scanner->end - scanner->at);
    scanner->at += size < left ? size : left;
}

void scanner_skip_all(struct scanner *scanner, const char *set)
{
    while (is_one_of(scanner_peek(scanner, 0), set))
        scanner->at++;
}

void scanner_skip_until(struct scanner *scanner, const char *set)
{
    while (scanner->at < scanner->end && !is_one_of(*scanner->at, set))
        scanner->at++;
}

void scanner_skip_quoted(struct scanner *scanner, const char *quote, bool one_line)
{
    while (scanner->at < scanner->end) {
        char byte = *scanner->at;
        if ((byte == *quote && scanner_sees(scanner, quote)) ||
            (one_line && (byte == '\n' || byte == '\r')))
            return;
        if (byte == '\\')
            scanner_skip(scanner, scanner_sees(scanner, "\\\r\n") ? 2 : 1);
        scanner_skip(scanner, 1);
    }
}

struct token *scanner_emit(struct scanner *scanner, enum token_kind kind, const char *start)
{
    struct tokens *tokens = scanner->tokens;
    struct token *token = ARRAY_ADD(tokens->items, tokens->count, (struct token){0});
    *token = (struct token){start, (size_t)(scanner->at - start), (uint32_t)tokens->count, kind, 0};
    if (tokens->count >= TOKEN_LIMIT)
        tokens->too_large = true;
    return token;
}

const struct token *scanner_holder(const struct scanner *scanner)
{
    return scanner->depth ? &scanner->tokens->items[scanner->open[scanner->depth - 1]] : NULL;
}

bool scanner_enter(struct scanner *scanner)
{
    if (scanner->depth == NESTING_LIMIT) {
        scanner->tokens->too_large = true;
        return false;
    }
    scanner->open[scanner->depth++] = (uint32_t)scanner->tokens->count - 1;
    return true;
}

void scanner_leave(struct scanner *scanner, size_t depth)
{
    struct tokens *tokens = scanner->tokens;
    if (scanner->depth > depth + 1)
        tokens->flawed = true;
    while (scanner->depth > depth)
        tokens->items[scanner->open[--scanner->depth]].next = (uint32_t)tokens->count;
}

void scanner_leave_here(struct scanner *scanner, size_t depth)
{
    struct token *token = &scanner->tokens->items[scanner->open[depth]];
    token->size = (size_t)(scanner->at - token->text);
    if (token->kind == TOKEN_FIELD)
        scanner_emit(scanner, TOKEN_CLOSE, scanner->at);
    scanner_leave(scanner, depth);
}

static void scan_closer(struct scanner *scanner)
{
    const char *start = scanner->at++;
    const struct token *holder = scanner_holder(scanner);
    if (holder == NULL || holder->kind != TOKEN_OPEN) {
        scanner->tokens->flawed = true;
        scanner_emit(scanner, TOKEN_OPERATOR, start);
        return;
    }
    if (strchr("()[]{}", *holder->text)[1] != *start)
        scanner->tokens->flawed = true;
    scanner_emit(scanner, TOKEN_CLOSE, start);
    scanner_leave(scanner, scanner->depth - 1);
}

void scan_punctuation(struct scanner *scanner, const char *operators)
{
    const char *start = scanner->at;
    if (is_one_of(*start, ")]}")) {
        scan_closer(scanner);
        return;
    }
    size_t left = (size_t)(scanner->end - start);
    size_t size = 1;
    for (const char *word = operators; size == 1 && *word != '\0'; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (length <= left && memcmp(word, start, length) == 0)
            size = length;
        word += length;
    }
    scanner->at += size;
    bool opens = is_one_of(*start, "([{");
    scanner_emit(scanner, opens ? TOKEN_OPEN : TOKEN_OPERATOR, start);
    if (opens)
        scanner_enter(scanner);
}

const struct token *scan_number(struct scanner *scanner)
{
    const char *start = scanner->at;
    bool hexadecimal = scanner_sees(scanner, "0x") || scanner_sees(scanner, "0X");
    for (char byte; is_name_byte(byte = scanner_peek(scanner, 0)) || byte == '.'; scanner->at++)
        if (!hexadecimal && is_one_of(byte, "eE") && is_one_of(scanner_peek(scanner, 1), "+-"))
            scanner->at++;
    return scanner_emit(scanner, TOKEN_NUMBER, start);
}
