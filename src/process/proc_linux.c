#include "process/proc_linux.h"

#include <stdlib.h>
#include <string.h>

const char *stat_text(const char *stat, enum stat_field field)
{
    /* The second field is the program's name, in brackets, which may hold anything. */
    const char *at = strrchr(stat, ')');
    for (int passed = 2; at != NULL && passed < (int)field; passed++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

int64_t stat_number(const char *stat, enum stat_field field)
{
    return strtoll(stat_text(stat, field), NULL, 10);
}
