#include "syntax/literals.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "syntax/scanner.h"

/* Python can be set to refuse an integer of more than 640 digits. */
enum { LONGEST_NUMBER = 600, LONGEST_NAME = 1000, LAST_CODE_POINT = 0x10FFFF };

#define DECIMAL "0123456789"
#define HEXADECIMAL DECIMAL "abcdefABCDEF"

static struct scanner over(const struct token *token)
{
    return (struct scanner){.at = token->text, .end = token->text + token->size};
}

static bool take(struct scanner *text, const char *set)
{
    bool found = is_one_of(scanner_peek(text, 0), set);
    text->at += found;
    return found;
}

static bool take_digits(struct scanner *text, const char *digits, enum dialect dialect)
{
    if (!take(text, digits))
        return false;
    do {
        if (dialect == DIALECT_PYTHON && is_one_of(scanner_peek(text, 1), digits))
            take(text, "_");
    } while (take(text, digits));
    return true;
}

static const char *digits_of_base(enum dialect dialect, char letter)
{
    if (is_one_of(letter, "xX"))
        return HEXADECIMAL;
    if (dialect == DIALECT_PYTHON && is_one_of(letter, "oO"))
        return "01234567";
    return dialect == DIALECT_PYTHON && is_one_of(letter, "bB") ? "01" : NULL;
}

static bool take_decimal(struct scanner *text, enum dialect dialect)
{
    bool leading_zero = scanner_sees(text, "0");
    struct scanner zeros = *text;
    scanner_skip_all(&zeros, "0_");
    take_digits(text, DECIMAL, dialect);
    const char *integer_end = text->at;
    if (take(text, "."))
        take_digits(text, DECIMAL, dialect);
    if (take(text, "eE")) {
        take(text, "+-");
        if (!take_digits(text, DECIMAL, dialect))
            return false;
    }
    take(text, dialect == DIALECT_PYTHON ? "jJ" : "Li");
    bool looks_octal = leading_zero && text->at == integer_end && zeros.at < integer_end;
    return dialect == DIALECT_R || !looks_octal;
}

bool is_valid_number(enum dialect dialect, const struct token *token)
{
    struct scanner text = over(token);
    if (token->kind != TOKEN_NUMBER || token->size > LONGEST_NUMBER)
        return false;
    const char *digits = *text.at == '0' ? digits_of_base(dialect, scanner_peek(&text, 1)) : NULL;
    if (digits == NULL)
        return take_decimal(&text, dialect) && text.at == text.end;
    text.at += 2;
    bool valid = take_digits(&text, digits, dialect);
    if (dialect == DIALECT_R)
        take(&text, "L");
    return valid && text.at == text.end;
}

/* The value of exactly `count` hexadecimal digits, or -1. */
static long long take_code(struct scanner *text, size_t count)
{
    char digits[sizeof "0010FFFF"] = "";
    for (size_t i = 0; i < count; i++) {
        digits[i] = scanner_peek(text, 0);
        if (!take(text, HEXADECIMAL))
            return -1;
    }
    return strtoll(digits, NULL, 16);
}

static bool take_python_escape(struct scanner *text, bool in_bytes)
{
    if (take(text, "x"))
        return take_code(text, 2) >= 0;
    if (!in_bytes && take(text, "u"))
        return take_code(text, 4) >= 0;
    if (!in_bytes && take(text, "U")) {
        long long code = take_code(text, 8);
        return code >= 0 && code <= LAST_CODE_POINT;
    }
    /* A character's name cannot be checked here, and versions differ on a brace. */
    if (take(text, "N{}"))
        return false;
    scanner_skip(text, 1);
    return true;
}

/* R refuses unknown escapes, NUL, and \x or octal beside \u. */
static bool take_r_escape(struct scanner *text)
{
    if (!take(text, "u"))
        return take(text, "nrtabfv\\'\"`");
    long long code = take_code(text, 4);
    return code > 0 && (code < 0xD800 || code > 0xDFFF);
}

static bool is_ascii(const struct token *token)
{
    for (size_t i = 0; i < token->size; i++)
        if ((unsigned char)token->text[i] >= 0x80)
            return false;
    return true;
}

/* R refuses the marks that change the direction of text, and long strings with \u. */
static bool r_accepts_text(const struct token *token)
{
    enum { LONGEST_WITH_ESCAPES = 9999 };
    const char *end = token->text + token->size;
    for (const char *at = token->text; (at = memchr(at, '\xE2', (size_t)(end - at))) != NULL; at++)
        if (end - at > 2 && ((at[1] == '\x80' && is_one_of(at[2], "\xAA\xAB\xAC\xAD\xAE")) ||
                             (at[1] == '\x81' && is_one_of(at[2], "\xA6\xA7\xA8\xA9"))))
            return false;
    return token->size <= LONGEST_WITH_ESCAPES || !memmem(token->text, token->size, "\\u", 2);
}

bool is_valid_string(enum dialect dialect, const struct token *token)
{
    bool in_bytes = token->flags & STRING_BYTES;
    if (token->kind != TOKEN_STRING || (in_bytes && !is_ascii(token)) ||
        (dialect == DIALECT_R && !r_accepts_text(token)))
        return false;
    struct scanner text = over(token);
    while ((text.at = memchr(text.at, '\\', (size_t)(text.end - text.at))) != NULL) {
        text.at++;
        if (token->flags & STRING_RAW) {
            if ((token->flags & STRING_FORMATTED) && take(&text, "{}"))
                return false;
        } else if (dialect == DIALECT_R ? !take_r_escape(&text)
                                        : !take_python_escape(&text, in_bytes)) {
            return false;
        }
    }
    return true;
}

/* Of the rest of Unicode, only blocks that hold nothing but letters are known here. */
static bool has_only_letters(const struct token *token)
{
    static const struct {
        const char *first, *last;
    } blocks[] = {{"À", "Ö"}, {"Ø", "ö"}, {"ø", "ž"},   {"Α", "Ρ"},   {"Σ", "Ω"},
                  {"α", "ω"}, {"Ѐ", "џ"}, {"ぁ", "ん"}, {"ァ", "ン"}, {"一", "龥"}};
    for (size_t at = 0; at < token->size;) {
        const char *character = token->text + at;
        int size = text_character_size(character, token->size - at);
        bool known = size == 1;
        for (size_t i = 0; i < COUNT_OF(blocks) && size > 1 && !known; i++)
            known = strncmp(character, blocks[i].first, (size_t)size) >= 0 &&
                    strncmp(character, blocks[i].last, (size_t)size) <= 0;
        if (!known)
            return false;
        at += (size_t)size;
    }
    return true;
}

bool is_valid_name(enum dialect dialect, const struct token *token)
{
    if (token->kind != TOKEN_NAME || token->size == 0 || token->size > LONGEST_NAME)
        return false;
    if (dialect == DIALECT_PYTHON)
        return has_only_letters(token) &&
               !token_is_any(token, "False None True and as assert async await break class "
                                    "continue def del elif else except finally for from global if "
                                    "import in is lambda nonlocal not or pass raise return try "
                                    "while with yield");
    if (token->flags & STRING_RAW)
        return memchr(token->text, '\\', token->size) == NULL && r_accepts_text(token);
    return token->text[0] != '_' && has_only_letters(token) &&
           !token_is_any(token, "if else repeat while function for next break in TRUE FALSE NULL "
                                "Inf NaN NA NA_integer_ NA_real_ NA_character_ NA_complex_");
}
