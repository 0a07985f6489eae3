#include "base/array.h"

#include <stdbool.h>

enum { FIRST_ROOM = 4 };

void *array_make_room(void *items, size_t count, size_t item_size)
{
    bool is_power_of_two = (count & (count - 1)) == 0;
    if (items == NULL || (count >= FIRST_ROOM && is_power_of_two))
        return xreallocarray(items, count < FIRST_ROOM ? FIRST_ROOM : 2 * count, item_size);
    return items;
}
