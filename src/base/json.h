/* jansson, made to accept what users send, and a writer for the hot path. */
#ifndef CELLGATE_BASE_JSON_H
#define CELLGATE_BASE_JSON_H

#include <jansson.h>
#include <stdbool.h>

#include "base/buf.h"

/* Exact reading allows a byte-order mark, but changes no value to make it fit. */
enum json_reading { JSON_REPAIRING, JSON_EXACTLY };

/*
 * Parses like jansson, and also takes a byte-order mark, NUL, lone surrogates and invalid UTF-8
 * (as U+FFFD), NaN and Infinity (as null) and integers past 64 bits (as reals). That is lossy, so
 * content that must arrive intact is passed on as bytes instead. `error` may be NULL.
 */
json_t *json_parse(const char *text, size_t size, json_error_t *error);
/* The same for a string; NULL gives NULL. */
json_t *json_parse_text(const char *text);
/* The same for a file that a person saved and that holds one object; NULL sets `problem`. */
json_t *json_parse_file(const char *text, size_t size, enum json_reading reading, char **problem);

/* A member of an object; NULL or `otherwise` when it is absent or of another type. */
const char *json_text(const json_t *object, const char *key);
bool json_flag(const json_t *object, const char *key, bool otherwise);
json_int_t json_count(const json_t *object, const char *key, json_int_t otherwise);

/* Values from any bytes, repaired as text_add_utf8 and text_add_path do. NULL gives null. */
json_t *json_from_text(const char *text);
json_t *json_from_bytes(const char *text, size_t size);
json_t *json_from_path(const char *path);

/* Writers. Invalid UTF-8 becomes U+FFFD, and NULL becomes null. */
void json_add_string(struct buf *out, const char *text, size_t size);
void json_add_text(struct buf *out, const char *text);
/* Spelled as text_add_path does. */
void json_add_path(struct buf *out, const char *path);
void json_add_value(struct buf *out, const json_t *value);
/* Writes `"key":`, after a comma unless the object has just been opened. */
void json_add_key(struct buf *out, const char *key);
void json_add_text_member(struct buf *out, const char *key, const char *text);
void json_add_flag_member(struct buf *out, const char *key, bool value);
void json_add_count_member(struct buf *out, const char *key, long long value);
void json_add_value_member(struct buf *out, const char *key, const json_t *value);

#endif
