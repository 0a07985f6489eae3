/*
 * Source text as tokens, for Python with IPython's escapes, R and the shell. A pure function of
 * the bytes: any input is accepted, in linear time, and no comment makes a token.
 */
#ifndef CELLGATE_SYNTAX_TOKENS_H
#define CELLGATE_SYNTAX_TOKENS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

enum { TOKEN_LIMIT = 1 << 21, NESTING_LIMIT = 100 };

enum dialect { DIALECT_PYTHON, DIALECT_R, DIALECT_SHELL };

enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE, /* outside round and square brackets only */
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING, /* the text between the quotes; in the shell, a here-document */
    TOKEN_OPERATOR,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_FIELD,  /* code inside a string or word: an f-string's {...}, the shell's $(...) */
    TOKEN_ESCAPE, /* IPython's !command or %magic to the end of its line, %%magic to the end */
    TOKEN_WORD,   /* a shell word, with its quotes */
};

enum { STRING_RAW = 1, STRING_BYTES = 2, STRING_FORMATTED = 4 };

/*
 * Tokens form a tree laid out flat. What a token holds follows it, up to `next`: a bracket's
 * contents and closer, a string's or word's fields, a field's code and an empty closer.
 */
struct token {
    const char *text; /* points into the source */
    size_t size;
    uint32_t next;
    uint8_t kind; /* enum token_kind */
    uint8_t flags;
};

struct tokens {
    struct token *items; /* items[count] is TOKEN_END */
    size_t count;
    bool flawed;    /* something is invalid, or may be in some version of the language */
    bool too_large; /* a limit above was passed, and the rest was not read */
};

void tokenize(struct tokens *tokens, enum dialect dialect, const char *source, size_t size);
void tokens_free(struct tokens *tokens);

/* False for a string, whatever it says. */
bool token_is(const struct token *token, const char *text);
/* `words` is separated by spaces. */
bool token_is_any(const struct token *token, const char *words);
/* The same for any text. */
bool is_listed(const char *text, size_t size, const char *words);

/* Adds what a string or word stands for, without quotes and escapes. Fields stay as written. */
void token_add_value(struct buf *out, const struct token *token);

#endif
