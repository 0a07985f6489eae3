#include "base/time_text.h"

#include <time.h>

void format_time(struct buf *out, double wall)
{
    time_t seconds = wall > 0 && wall < 1e11 ? (time_t)wall : 0;
    struct tm parts = {0};
    char text[32];
    localtime_r(&seconds, &parts);
    buf_add(out, text, strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts));
}

void format_duration(struct buf *out, double seconds)
{
    long long whole = seconds > 0 && seconds < 1e11 ? (long long)seconds : 0;
    if (seconds < 0.9995)
        buf_printf(out, "%.*f ms", seconds < 0.00995, seconds * 1000);
    else if (seconds < 60)
        buf_printf(out, "%.1f s", seconds);
    else if (seconds < 3600)
        buf_printf(out, "%lld min %lld s", whole / 60, whole % 60);
    else
        buf_printf(out, "%lld h %lld min", whole / 3600, whole / 60 % 60);
}
