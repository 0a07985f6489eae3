#include "kernel/question.h"

#include <string.h>

#include "base/text.h"

static const char *const queries[] = {"diff",   "impact",    "log",      "sessions", "show",
                                      "status", "variables", "versions", "view",     "why"};
/* These only read when --dry-run comes first, where no other option can take it as its value. */
static const char *const changes[] = {"recover", "redo", "refresh", "restore", "undo"};

bool question_is_addressed(const char *content, size_t size)
{
    /* Widgets' messages pass through unparsed. */
    if (size > QUESTION_LIMIT || strstr(content, "\"" QUESTION_COMM_ID "\"") == NULL)
        return false;
    json_t *parsed = json_parse(content, size, NULL);
    bool is_ours = text_is(json_text(parsed, "comm_id"), QUESTION_COMM_ID);
    json_decref(parsed);
    return is_ours;
}

/* Also after `--`, since that can itself be an option's value. */
static bool reaches_outside(const char *word)
{
    return text_starts_with(word, "-o") || text_starts_with(word, "--output") ||
           text_starts_with(word, "--set");
}

const char *question_parse(const json_t *content, struct strv *words)
{
    const json_t *list = json_object_get(json_object_get(content, "data"), "words");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *value = json_array_get(list, i);
        const char *word = json_string_value(value);
        if (word == NULL || strlen(word) != json_string_length(value))
            return "Each of `words` must be a string without NUL.";
        if (reaches_outside(word))
            return "--set and --output are not for this comm; use them in a %cellgate cell.";
        strv_add(words, word);
    }
    if (words->count == 0)
        return "The data needs `words`: a command and its arguments.";
    bool is_dry_run = text_choice(words->items[0], changes, COUNT_OF(changes)) >= 0 &&
                      text_is(words->items[1], "--dry-run");
    if (is_dry_run || text_choice(words->items[0], queries, COUNT_OF(queries)) >= 0)
        return NULL;
    return "This comm only reads: ask a query or a --dry-run, and run the rest in a %cellgate "
           "cell.";
}
