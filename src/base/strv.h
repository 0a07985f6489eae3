/* A list of owned strings, NULL-terminated so that it can serve as argv. Starts as {0}. */
#ifndef CELLGATE_BASE_STRV_H
#define CELLGATE_BASE_STRV_H

#include <stdbool.h>
#include <stddef.h>

struct strv {
    char **items;
    size_t count;
};

void strv_add(struct strv *list, const char *text);
/* Takes `text`. */
void strv_push(struct strv *list, char *text);
/* Adds each string up to a NULL. */
void strv_add_each(struct strv *list, ...) __attribute__((sentinel));
void strv_extend(struct strv *list, const struct strv *more);
void strv_remove(struct strv *list, size_t position);
bool strv_contains(const struct strv *list, const char *text);
void strv_free(struct strv *list);

/* Adds the non-empty pieces of `text` between separators, without surrounding blanks. */
void strv_split(struct strv *list, const char *text, char separator);
/* Splits a command line with the shell's quoting and no expansion. False on an open quote. */
bool strv_split_words(struct strv *list, const char *text);

#endif
