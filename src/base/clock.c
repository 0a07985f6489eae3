#include "base/clock.h"

#include <stdio.h>
#include <time.h>

static double read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

void clock_format_iso(double wall, char text[ISO_TIME_SIZE])
{
    time_t seconds = (time_t)wall;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t size = strftime(text, ISO_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(text + size, ISO_TIME_SIZE - size, ".%06dZ", (int)((wall - (double)seconds) * 1e6));
}
