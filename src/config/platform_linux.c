#include "config/platform.h"

#include <stdlib.h>

char *platform_own_path(void)
{
    return realpath("/proc/self/exe", NULL);
}
