/*
 * The growable array: a pointer and a count, which start as NULL and 0. The room follows from the
 * count, so there is no capacity to keep in step. Lower the count to drop items; free the pointer.
 */
#ifndef CELLGATE_BASE_ARRAY_H
#define CELLGATE_BASE_ARRAY_H

#include "base/alloc.h"

/* Takes an array that holds `count` items, and returns it with room for one more. */
NEVER_NULL void *array_make_room(void *items, size_t count, size_t item_size);

/* Appends the value and gives its address, which holds until the next is added. */
#define ARRAY_ADD(items, count, ...)                                                               \
    __extension__({                                                                                \
        __typeof__(*(items)) array_item = (__VA_ARGS__);                                           \
        (items) = array_make_room((void *)(items), count, sizeof(__typeof__(array_item)));         \
        (items)[count] = array_item;                                                               \
        &(items)[(count)++];                                                                       \
    })

#endif
