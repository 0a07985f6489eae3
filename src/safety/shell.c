/* Reads a shell script into simple commands, with their variables, redirections and pipes. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "safety/screen.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct command {
    struct value *words;
    size_t count;
    struct value input;
};

static enum rule read_script(struct screen *screen, const struct token *items,
                             const struct token *at, const struct token *end);

/* Adds $NAME, ${NAME} or IPython's {name}, and returns its size; 0 when `at` is none of them. */
static size_t expand_variable(struct screen *screen, const char *at, struct value *out)
{
    const char *name = at + (*at == '$');
    bool braced = *name == '{';
    size_t size = strspn(name += braced, NAME_BYTES);
    size_t rest = braced ? strcspn(name + size, "{}, ") : 0;
    if (size == 0 || (braced && name[size + rest] != '}'))
        return 0;
    const struct variable *variable = rest ? NULL : variable_find(screen, name, size);
    char *whole = xmemdup(name, size + rest);
    if (variable != NULL)
        value_append(screen, out, &variable->value);
    else
        value_add_environment(screen, out, whole);
    free(whole);
    return (size_t)(name - at) + size + rest + braced;
}

static void expand(struct screen *screen, const char *at, bool has_fields, struct value *out)
{
    while (*at != '\0' && out->text.size < VALUE_LIMIT) {
        size_t size = strcspn(at, "${`<");
        if (size > 0) {
            value_add(screen, out, at, size);
        } else if (has_fields && (*at == '`' || at[1] == '(')) {
            value_puts(screen, out, UNKNOWN);
            return;
        } else if (strchr("${", *at) == NULL || (size = expand_variable(screen, at, out)) == 0) {
            value_add(screen, out, at, size = 1);
        }
        at += size;
    }
}

static void read_word(struct screen *screen, const struct token *items, const struct token *word,
                      struct value *out)
{
    const struct token *end = &items[word->next];
    for (const struct token *field = word + 1; field < end; field = &items[field->next])
        value_taint(out, read_script(screen, items, field + 1, &items[field->next]));
    struct token start = *word;
    struct buf text = {0};
    start.size = start.size < VALUE_LIMIT ? start.size : VALUE_LIMIT;
    token_add_value(&text, &start);
    screen->work += text.size;
    expand(screen, buf_text(&text), word + 1 < end, out);
    buf_free(&text);
}

static void redirect(struct screen *screen, const struct token *sign, const struct value *target,
                     struct command *command)
{
    if (token_is(sign, "<<<")) {
        value_copy(screen, &command->input, target);
    } else if (token_is(sign, "<")) {
        screen_paths(screen, ACCESS_READ, buf_text(&target->text));
        value_taint(&command->input, target->taint);
    } else if (token_is_any(sign, "> >> >| &> &>>")) {
        screen_paths(screen, ACCESS_WRITE, buf_text(&target->text));
    }
}

static void drop_words(struct command *command)
{
    while (command->count > 0)
        value_free(&command->words[--command->count]);
}

/* Runs the command, and leaves it empty but for what a pipe would carry to the next. */
static enum rule finish(struct screen *screen, struct command *command, bool piped)
{
    struct value output = screen_command(screen, command->words, command->count, &command->input);
    enum rule taint = output.taint;
    drop_words(command);
    value_free(&command->input);
    if (piped)
        command->input = output;
    else
        value_free(&output);
    return taint;
}

static void add_word(struct command *command, struct value *word)
{
    ARRAY_ADD(command->words, command->count, *word);
    *word = (struct value){0};
}

static bool is_redirection(const struct token *token)
{
    return token->kind == TOKEN_OPERATOR &&
           (memchr(token->text, '<', token->size) || memchr(token->text, '>', token->size));
}

static bool starts_case(const struct command *command, const struct token *token)
{
    return command->count == 3 && token_is(token, "in") &&
           text_is(buf_text(&command->words->text), "case");
}

/* The brackets of a function's definition, of an array or of a subshell. */
static void read_brackets(struct screen *screen, const struct token *items,
                          const struct token *open, struct command *command)
{
    const char *before = command->count ? buf_text(&command->words[command->count - 1].text) : "";
    if (open[1].kind == TOKEN_CLOSE) {
        if (text_is(before, ":"))
            screen_refuse(screen, RULE_MACHINE, "a fork bomb");
        drop_words(command);
    } else if (!text_ends_with(before, "=")) {
        value_taint(&command->input, read_script(screen, items, open + 1, &items[open->next]));
    }
}

/* Returns the taint of the script's output. A change of folder ends with it. */
static enum rule read_script(struct screen *screen, const struct token *items,
                             const struct token *at, const struct token *end)
{
    char *folder = xstrdup(screen->folder);
    struct command command = {0};
    struct value output = {0};
    bool in_pattern = false; /* of a case */
    for (const struct token *before = NULL; at < end && screen->broken == RULE_NONE;
         before = at, at = &items[at->next]) {
        struct value word = {0};
        if (in_pattern && !token_is_any(at, ") esac"))
            continue;
        if (at->kind == TOKEN_WORD) {
            read_word(screen, items, at, &word);
            if (before != NULL && is_redirection(before))
                redirect(screen, before, &word, &command);
            else
                add_word(&command, &word);
        } else if (at->kind == TOKEN_STRING) {
            value_add(screen, &command.input, at->text, at->size);
        } else if (at->kind == TOKEN_OPEN) {
            read_brackets(screen, items, at, &command);
        } else if (!is_redirection(at) && !(before && token_is(before, "|"))) {
            value_taint(&output, finish(screen, &command, token_is_any(at, "| |&")));
        }
        in_pattern = token_is(at, ";;") || starts_case(&command, at);
        value_free(&word);
    }
    value_taint(&output, finish(screen, &command, false));
    free(command.words);
    replace_string(&screen->folder, folder);
    return output.taint;
}

void screen_shell(struct screen *screen, const struct tokens *tokens)
{
    read_script(screen, tokens->items, tokens->items, tokens->items + tokens->count);
}
