#include "base/strv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buf.h"

void strv_push(struct strv *list, char *text)
{
    /* The terminator counts as an item. */
    list->items = array_make_room((void *)list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strv_add(struct strv *list, const char *text)
{
    strv_push(list, xstrdup(text));
}

void strv_add_each(struct strv *list, ...)
{
    va_list arguments;
    va_start(arguments, list);
    for (const char *text; (text = va_arg(arguments, const char *)) != NULL;)
        strv_add(list, text);
    va_end(arguments);
}

void strv_extend(struct strv *list, const struct strv *more)
{
    for (size_t i = 0; i < more->count; i++)
        strv_add(list, more->items[i]);
}

void strv_remove(struct strv *list, size_t position)
{
    free(list->items[position]);
    memmove(&list->items[position], &list->items[position + 1],
            (list->count - position) * sizeof *list->items);
    list->count--;
}

bool strv_contains(const struct strv *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void strv_free(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strv){0};
}

void strv_split(struct strv *list, const char *text, char separator)
{
    while (*text != '\0') {
        const char *next = strchrnul(text, separator);
        const char *end = next;
        while (text < end && isspace((unsigned char)*text))
            text++;
        while (text < end && isspace((unsigned char)end[-1]))
            end--;
        if (text < end)
            strv_push(list, xmemdup(text, (size_t)(end - text)));
        text = *next ? next + 1 : next;
    }
}

/* Reads one word and returns what follows it, or NULL when a quote stays open. */
static const char *read_word(const char *text, struct buf *word)
{
    char quote = '\0';
    for (; *text != '\0' && (quote || !isspace((unsigned char)*text)); text++) {
        bool escapes = *text == '\\' && text[1] != '\0' &&
                       (!quote || (quote == '"' && strchr("\"\\$`", text[1])));
        if (escapes)
            buf_putc(word, *++text);
        else if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            buf_putc(word, *text);
    }
    return quote ? NULL : text;
}

bool strv_split_words(struct strv *list, const char *text)
{
    while (text != NULL && *text != '\0') {
        if (isspace((unsigned char)*text)) {
            text++;
            continue;
        }
        struct buf word = {0};
        text = read_word(text, &word);
        strv_push(list, buf_take(&word));
    }
    return text != NULL;
}
