/* Values of one size, found by a string, in the order they were added. Starts as {0}. */
#ifndef CELLGATE_BASE_MAP_H
#define CELLGATE_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"

struct map {
    struct map_node **nodes; /* in order */
    size_t count;
    struct map_node **buckets;
    size_t capacity;
};

void *map_find(const struct map *map, const char *key);
/* Finds the value, or adds one of `size` zero bytes. A value never moves. */
NEVER_NULL void *map_get(struct map *map, const char *key, size_t size);
/* For a set: adds the key, and returns whether it is new. */
bool map_add(struct map *map, const char *key);
/* For a map of numbers: map_get, and the number or `otherwise`. */
NEVER_NULL int64_t *map_number(struct map *map, const char *key);
int64_t map_number_or(const struct map *map, const char *key, int64_t otherwise);

void *map_at(const struct map *map, size_t position);
const char *map_key(const void *value);
void map_free(struct map *map);

#endif
