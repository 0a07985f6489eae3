/* Users' bytes as text that stays text: valid UTF-8, in a terminal, in HTML. */
#ifndef CELLGATE_BASE_TEXT_H
#define CELLGATE_BASE_TEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* Bytes in the character at `text`; 0 when invalid; -1 when `size` cuts a valid start short. */
int text_character_size(const char *text, size_t size);
/* How many bytes at the end are the start of a character whose rest is yet to come. */
size_t text_unfinished(const char *text, size_t size);
/* For valid UTF-8: its characters, and the bytes that the first `characters` of them take. */
size_t text_characters(const char *text, size_t size);
size_t text_offset(const char *text, size_t size, size_t characters);

/* Invalid bytes become U+FFFD. */
void text_add_utf8(struct buf *out, const char *text, size_t size);
/* Invalid bytes become \xNN, so that two odd file names stay apart. */
void text_add_path(struct buf *out, const char *path);
/* Control characters and invalid bytes become \n, \t or \xNN. */
void text_add_one_line(struct buf *out, const char *text, size_t size);
/* Safe between tags and inside a quoted attribute. */
void text_add_html(struct buf *out, const char *text, size_t size);
/* As "512 B" or "1.5 GB", in powers of 1024 like the settings. */
void text_add_size(struct buf *out, uint64_t bytes);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* False when `text` is NULL. */
bool text_is(const char *text, const char *wanted);
/* The position of `name` in `names`, or -1. */
int text_choice(const char *name, const char *const *names, size_t count);

#endif
