/* What the dialects of the tokenizer share. */
#ifndef CELLGATE_SYNTAX_SCANNER_H
#define CELLGATE_SYNTAX_SCANNER_H

#include "syntax/tokens.h"

struct scanner {
    struct tokens *tokens;
    const char *at;
    const char *end;
    uint32_t open[NESTING_LIMIT]; /* the brackets, strings and fields that are not yet closed */
    size_t depth;
};

/* Each reads one token, or skips one blank or comment, and always advances. */
void scan_python(struct scanner *scanner);
void scan_r(struct scanner *scanner);
void scan_shell(struct scanner *scanner);

bool scanner_has_more(const struct scanner *scanner);
/* The byte `ahead` of the position, or NUL past the end. */
char scanner_peek(const struct scanner *scanner, size_t ahead);
bool scanner_sees(const struct scanner *scanner, const char *text);
/* True for a byte that is in `set`, and never for NUL. */
bool is_one_of(char byte, const char *set);
bool is_name_byte(char byte);
void scanner_skip(struct scanner *scanner, size_t size);
void scanner_skip_all(struct scanner *scanner, const char *set);
void scanner_skip_until(struct scanner *scanner, const char *set);
/* Moves to the closing `quote` or the end, past what backslashes escape. */
void scanner_skip_quoted(struct scanner *scanner, const char *quote, bool one_line);

/* Adds the token that runs from `start` to the position. */
struct token *scanner_emit(struct scanner *scanner, enum token_kind kind, const char *start);
/* The innermost token that is open, or NULL. */
const struct token *scanner_holder(const struct scanner *scanner);
/* Makes the last token hold those that follow. False past the nesting limit. */
bool scanner_enter(struct scanner *scanner);
/* Closes what was entered since the depth was `depth`; more than one is a flaw. */
void scanner_leave(struct scanner *scanner, size_t depth);
/* The same for one whose text is only now known to end at the position. */
void scanner_leave_here(struct scanner *scanner, size_t depth);

/* Reads a bracket, else the first of the space-separated `operators` that fits, else one byte. */
void scan_punctuation(struct scanner *scanner, const char *operators);
/* Reads digits, letters, points and an exponent's sign; the caller judges the result. */
const struct token *scan_number(struct scanner *scanner);

#endif
