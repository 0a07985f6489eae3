/* Times as people read them. */
#ifndef CELLGATE_BASE_TIME_TEXT_H
#define CELLGATE_BASE_TIME_TEXT_H

#include "base/buf.h"

/* As "2026-01-31 12:00:00" in local time, and as "12 ms", "3.4 s" or "2 h 5 min". */
void format_time(struct buf *out, double wall);
void format_duration(struct buf *out, double seconds);

#endif
