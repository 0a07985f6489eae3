#include "base/map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

struct map_node {
    struct map_node *next;
    const char *key; /* after the value */
    uint64_t hash;
    int64_t value[];
};

/* FNV-1a. */
static uint64_t hash_of(const char *key)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (; *key != '\0'; key++)
        hash = (hash ^ (unsigned char)*key) * UINT64_C(0x100000001B3);
    return hash ^ hash >> 32;
}

static void *find(const struct map *map, const char *key, uint64_t hash)
{
    struct map_node *node = map->capacity ? map->buckets[hash & (map->capacity - 1)] : NULL;
    while (node != NULL && (node->hash != hash || strcmp(node->key, key) != 0))
        node = node->next;
    return node ? node->value : NULL;
}

void *map_find(const struct map *map, const char *key)
{
    return find(map, key, hash_of(key));
}

static void link_node(struct map *map, struct map_node *node)
{
    struct map_node **bucket = &map->buckets[node->hash & (map->capacity - 1)];
    node->next = *bucket;
    *bucket = node;
}

static void grow(struct map *map)
{
    map->capacity = map->capacity ? map->capacity * 2 : FIRST_CAPACITY;
    map->nodes = xreallocarray(map->nodes, map->capacity, sizeof(void *));
    free(map->buckets);
    map->buckets = xcalloc(map->capacity, sizeof(void *));
    for (size_t i = 0; i < map->count; i++)
        link_node(map, map->nodes[i]);
}

void *map_get(struct map *map, const char *key, size_t size)
{
    uint64_t hash = hash_of(key);
    void *value = find(map, key, hash);
    if (value != NULL)
        return value;
    if (map->count == map->capacity)
        grow(map);
    size_t key_size = strlen(key) + 1;
    struct map_node *node = xcalloc(1, sizeof *node + size + key_size);
    node->key = memcpy((char *)node->value + size, key, key_size);
    node->hash = hash;
    map->nodes[map->count++] = node;
    link_node(map, node);
    return node->value;
}

bool map_add(struct map *map, const char *key)
{
    size_t before = map->count;
    map_get(map, key, 0);
    return map->count > before;
}

int64_t *map_number(struct map *map, const char *key)
{
    return map_get(map, key, sizeof(int64_t));
}

int64_t map_number_or(const struct map *map, const char *key, int64_t otherwise)
{
    const int64_t *number = map_find(map, key);
    return number ? *number : otherwise;
}

void *map_at(const struct map *map, size_t position)
{
    return map->nodes[position]->value;
}

const char *map_key(const void *value)
{
    return ((const struct map_node *)((const char *)value - offsetof(struct map_node, value)))->key;
}

void map_free(struct map *map)
{
    for (size_t i = 0; i < map->count; i++)
        free(map->nodes[i]);
    free(map->nodes);
    free(map->buckets);
    *map = (struct map){0};
}
