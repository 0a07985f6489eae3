/* The shell's tokens. A here-document's text is a string that comes just before its newline. */
#include <string.h>

#include "syntax/scanner.h"

static const char operators[] = "<<< <<- &>> && || ;; |& >> << >& <& &> >|";

/* The code of $(...), <(...) or `...`, whose opening is `opening_size` bytes. */
static void scan_substitution(struct scanner *scanner, size_t opening_size, char closer)
{
    size_t depth = scanner->depth;
    const char *source_end = scanner->end;
    const char *start = scanner->at += opening_size;
    scanner_emit(scanner, TOKEN_FIELD, start);
    if (!scanner_enter(scanner))
        return;
    if (closer == '`') {
        scanner_skip_quoted(scanner, "`", false);
        scanner->end = scanner->at;
        scanner->at = start;
    }
    while (scanner_has_more(scanner) && (scanner->depth > depth + 1 || *scanner->at != closer))
        scan_shell(scanner);
    scanner_leave_here(scanner, depth);
    scanner->end = source_end;
    scanner_skip(scanner, 1);
}

static bool starts_process_substitution(const struct scanner *scanner)
{
    return scanner_sees(scanner, "<(") || scanner_sees(scanner, ">(");
}

static void scan_word(struct scanner *scanner)
{
    size_t depth = scanner->depth;
    scanner_emit(scanner, TOKEN_WORD, scanner->at);
    if (!scanner_enter(scanner))
        return;
    for (bool quoted = false; scanner_has_more(scanner);) {
        char byte = *scanner->at;
        if (scanner_sees(scanner, "$(") || (!quoted && starts_process_substitution(scanner))) {
            scan_substitution(scanner, 2, ')');
        } else if (byte == '`') {
            scan_substitution(scanner, 1, '`');
        } else if (!quoted && is_one_of(byte, " \t\r\n;&|<>()")) {
            break;
        } else if (!quoted && byte == '\'') {
            scanner->at++;
            scanner_skip_until(scanner, "'");
            scanner_skip(scanner, 1);
        } else {
            quoted ^= byte == '"';
            scanner_skip(scanner, byte == '\\' ? 2 : 1);
        }
    }
    scanner_leave_here(scanner, depth);
}

/* The word that ends the here-document which this line began, or NULL. */
static const struct token *find_delimiter(const struct tokens *tokens)
{
    for (size_t i = tokens->count; i > 1 && tokens->items[i - 1].kind != TOKEN_NEWLINE; i--)
        if (tokens->items[i - 1].kind == TOKEN_WORD &&
            tokens->items[i - 2].kind == TOKEN_OPERATOR &&
            token_is_any(&tokens->items[i - 2], "<< <<-"))
            return &tokens->items[i - 1];
    return NULL;
}

static void scan_here_document(struct scanner *scanner, const struct token *delimiter)
{
    struct buf wanted = {0};
    token_add_value(&wanted, delimiter);
    const char *body = scanner->at;
    const char *body_end = scanner->end;
    while (scanner->at < body_end) {
        const char *line = scanner->at;
        scanner_skip_all(scanner, "\t");
        const char *text = scanner->at;
        scanner_skip_until(scanner, "\n");
        if ((size_t)(scanner->at - text) == wanted.size &&
            memcmp(text, buf_text(&wanted), wanted.size) == 0)
            body_end = line;
        scanner_skip(scanner, 1);
    }
    struct token *token = scanner_emit(scanner, TOKEN_STRING, body);
    token->size = (size_t)(body_end - body);
    token->flags = STRING_RAW;
    buf_free(&wanted);
}

static void scan_newline(struct scanner *scanner)
{
    const char *start = scanner->at++;
    const struct token *delimiter = find_delimiter(scanner->tokens);
    if (delimiter != NULL)
        scan_here_document(scanner, delimiter);
    scanner_emit(scanner, TOKEN_NEWLINE, start)->size = 1;
}

void scan_shell(struct scanner *scanner)
{
    char byte = *scanner->at;
    bool is_descriptor = is_one_of(byte, "0123456789") && is_one_of(scanner_peek(scanner, 1), "<>");
    if (is_one_of(byte, " \t\r") || is_descriptor)
        scanner->at++;
    else if (scanner_sees(scanner, "\\\n"))
        scanner->at += 2;
    else if (byte == '#')
        scanner_skip_until(scanner, "\n");
    else if (byte == '\n')
        scan_newline(scanner);
    else if (is_one_of(byte, ";&|<>()") && !starts_process_substitution(scanner))
        scan_punctuation(scanner, operators);
    else
        scan_word(scanner);
}
