/*
 * Python's tokens. An f-string ends at its first closing quote, as before Python 3.12; what only
 * later versions accept is marked as a flaw.
 */
#include <string.h>
#include <strings.h>

#include "syntax/scanner.h"

static const char operators[] =
    "**= //= >>= <<= ... ** // >> << <= >= == != := -> += -= *= /= %= &= |= ^= @=";

static void scan_field(struct scanner *scanner, bool in_format);

static void scan_format(struct scanner *scanner, bool in_format)
{
    while (scanner_has_more(scanner) && *scanner->at != '}') {
        if (is_one_of(*scanner->at, "\\\n\r'\"") || scanner_sees(scanner, "{{") ||
            (in_format && *scanner->at == '{'))
            scanner->tokens->flawed = true;
        if (*scanner->at == '{' && !in_format)
            scan_field(scanner, true);
        else
            scanner->at++;
    }
}

static bool ends_field_code(const struct scanner *scanner)
{
    char byte = *scanner->at;
    return byte == '}' || byte == ':' || (is_one_of(byte, "!=") && scanner_peek(scanner, 1) != '=');
}

static void scan_field(struct scanner *scanner, bool in_format)
{
    size_t depth = scanner->depth;
    const char *start = ++scanner->at;
    scanner_emit(scanner, TOKEN_FIELD, start);
    if (!scanner_enter(scanner))
        return;
    while (scanner_has_more(scanner) && (scanner->depth > depth + 1 || !ends_field_code(scanner)))
        scan_python(scanner);
    scanner_leave_here(scanner, depth);
    for (const char *at = start; at < scanner->at; at++)
        if (is_one_of(*at, "\\#\n\r"))
            scanner->tokens->flawed = true;

    if (scanner_sees(scanner, "=")) {
        scanner->at++;
        scanner_skip_all(scanner, " ");
    }
    if (scanner_sees(scanner, "!") && is_one_of(scanner_peek(scanner, 1), "rsa"))
        scanner->at += 2;
    if (scanner_sees(scanner, ":"))
        scan_format(scanner, in_format);
    if (scanner_sees(scanner, "}"))
        scanner->at++;
    else
        scanner->tokens->flawed = true;
}

/* Reads the fields of the f-string that is the last token and ends at the position. */
static void scan_fields(struct scanner *scanner, const char *body)
{
    const char *body_end = scanner->at;
    const char *source_end = scanner->end;
    size_t depth = scanner->depth;
    if (!scanner_enter(scanner))
        return;
    scanner->end = body_end;
    for (scanner->at = body; scanner_has_more(scanner); scanner_skip_until(scanner, "{}")) {
        if (scanner_sees(scanner, "{{") || scanner_sees(scanner, "}}"))
            scanner->at += 2;
        else if (*scanner->at == '{')
            scan_field(scanner, false);
        else if (*scanner->at++ == '}')
            scanner->tokens->flawed = true;
    }
    scanner_leave(scanner, depth);
    scanner->at = body_end;
    scanner->end = source_end;
}

static void scan_string(struct scanner *scanner, uint8_t flags)
{
    const char *quote = *scanner->at == '"' ? "\"\"\"" : "'''";
    bool triple = scanner_sees(scanner, quote);
    if (!triple)
        quote += 2;
    const char *body = scanner->at += strlen(quote);
    scanner_skip_quoted(scanner, quote, !triple);
    scanner_emit(scanner, TOKEN_STRING, body)->flags = flags;
    if (flags & STRING_FORMATTED)
        scan_fields(scanner, body);
    if (scanner_sees(scanner, quote))
        scanner->at += strlen(quote);
    else
        scanner->tokens->flawed = true;
}

/* A string's flags from its prefix, or -1 when the name is no prefix. */
static int prefix_flags(const char *name, size_t size)
{
    static const struct {
        const char *prefix;
        int flags;
    } prefixes[] = {
        {"u", 0},
        {"r", STRING_RAW},
        {"b", STRING_BYTES},
        {"f", STRING_FORMATTED},
        {"rb", STRING_RAW | STRING_BYTES},
        {"br", STRING_RAW | STRING_BYTES},
        {"rf", STRING_RAW | STRING_FORMATTED},
        {"fr", STRING_RAW | STRING_FORMATTED},
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strlen(prefixes[i].prefix) == size && strncasecmp(prefixes[i].prefix, name, size) == 0)
            return prefixes[i].flags;
    return -1;
}

static void scan_name(struct scanner *scanner)
{
    const char *start = scanner->at;
    while (is_name_byte(scanner_peek(scanner, 0)))
        scanner->at++;
    bool before_quote = is_one_of(scanner_peek(scanner, 0), "'\"");
    int flags = before_quote ? prefix_flags(start, (size_t)(scanner->at - start)) : -1;
    if (flags >= 0)
        scan_string(scanner, (uint8_t)flags);
    else
        scanner_emit(scanner, TOKEN_NAME, start);
}

static bool starts_escape(const struct scanner *scanner)
{
    const struct tokens *tokens = scanner->tokens;
    if (scanner->depth > 0 || !is_one_of(*scanner->at, "!%"))
        return false;
    const struct token *last = tokens->count ? &tokens->items[tokens->count - 1] : NULL;
    return last == NULL || last->kind == TOKEN_NEWLINE || token_is(last, "=");
}

static void scan_escape(struct scanner *scanner)
{
    const char *start = scanner->at;
    if (scanner_sees(scanner, "%%"))
        scanner->at = scanner->end;
    else
        scanner_skip_quoted(scanner, "\n", true);
    scanner_emit(scanner, TOKEN_ESCAPE, start);
}

void scan_python(struct scanner *scanner)
{
    const char *start = scanner->at;
    char byte = *start;
    if (is_one_of(byte, " \t\f")) {
        scanner->at++;
    } else if (byte == '#') {
        scanner_skip_until(scanner, "\r\n");
    } else if (is_one_of(byte, "\r\n")) {
        scanner->at++;
        if (scanner->depth == 0)
            scanner_emit(scanner, TOKEN_NEWLINE, start);
    } else if (scanner_sees(scanner, "\\\n") || scanner_sees(scanner, "\\\r\n")) {
        /* Outside brackets it can stand for an indent or join the last line to nothing. */
        scanner->tokens->flawed |= scanner->depth == 0;
        scanner->at += start[1] == '\r' ? 3 : 2;
    } else if (is_one_of(byte, "'\"")) {
        scan_string(scanner, 0);
    } else if (is_one_of(scanner_peek(scanner, byte == '.'), "0123456789")) {
        scan_number(scanner);
    } else if (is_name_byte(byte)) {
        scan_name(scanner);
    } else if (starts_escape(scanner)) {
        scan_escape(scanner);
    } else {
        scan_punctuation(scanner, operators);
    }
}
