/* R's tokens. A name in backticks is a name without them, flagged STRING_RAW. */
#include <string.h>

#include "syntax/scanner.h"

enum { MOST_DASHES = 30 };

static const char operators[] = "<<- ->> ::: <- -> :: |> <= >= == != && || := **";

static void finish_quoted(struct scanner *scanner, const char *quote)
{
    if (scanner_sees(scanner, quote))
        scanner->at += strlen(quote);
    else
        scanner->tokens->flawed = true;
}

static void scan_quoted(struct scanner *scanner)
{
    const char quote[] = {*scanner->at, '\0'};
    const char *body = ++scanner->at;
    scanner_skip_quoted(scanner, quote, false);
    if (*quote == '`')
        scanner_emit(scanner, TOKEN_NAME, body)->flags = STRING_RAW;
    else
        scanner_emit(scanner, TOKEN_STRING, body);
    finish_quoted(scanner, quote);
}

/* As r"(...)" or R'--[...]--'. False when none starts here. */
static bool scan_raw_string(struct scanner *scanner)
{
    if (!is_one_of(*scanner->at, "rR") || !is_one_of(scanner_peek(scanner, 1), "'\""))
        return false;
    size_t dashes = 0;
    while (dashes < MOST_DASHES && scanner_peek(scanner, 2 + dashes) == '-')
        dashes++;
    char opener = scanner_peek(scanner, 2 + dashes);
    if (!is_one_of(opener, "([{"))
        return false;
    char closer[MOST_DASHES + 3] = {strchr("()[]{}", opener)[1]};
    memset(closer + 1, '-', dashes);
    closer[dashes + 1] = scanner->at[1];
    const char *body = scanner->at += dashes + 3;
    while (scanner->at < scanner->end && !scanner_sees(scanner, closer))
        scanner->at++;
    scanner_emit(scanner, TOKEN_STRING, body)->flags = STRING_RAW;
    finish_quoted(scanner, closer);
    return true;
}

static void scan_name(struct scanner *scanner)
{
    const char *start = scanner->at;
    while (is_name_byte(scanner_peek(scanner, 0)) || scanner_sees(scanner, "."))
        scanner->at++;
    scanner_emit(scanner, TOKEN_NAME, start);
}

static void scan_special_operator(struct scanner *scanner)
{
    const char *start = scanner->at++;
    scanner_skip_until(scanner, "%\n");
    finish_quoted(scanner, "%");
    scanner_emit(scanner, TOKEN_OPERATOR, start);
}

void scan_r(struct scanner *scanner)
{
    const char *start = scanner->at;
    char byte = *start;
    if (is_one_of(byte, " \t\f\r")) {
        scanner->at++;
    } else if (byte == '#') {
        scanner_skip_until(scanner, "\n");
    } else if (byte == '\n') {
        const struct token *holder = scanner_holder(scanner);
        scanner->at++;
        if (holder == NULL || token_is(holder, "{"))
            scanner_emit(scanner, TOKEN_NEWLINE, start);
    } else if (is_one_of(byte, "'\"`")) {
        scan_quoted(scanner);
    } else if (is_one_of(scanner_peek(scanner, byte == '.'), "0123456789")) {
        scan_number(scanner);
    } else if (is_name_byte(byte) || byte == '.') {
        if (!scan_raw_string(scanner))
            scan_name(scanner);
    } else if (byte == '%') {
        scan_special_operator(scanner);
    } else {
        scan_punctuation(scanner, operators);
    }
}
