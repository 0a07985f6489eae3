#ifndef CELLGATE_BASE_CLOCK_H
#define CELLGATE_BASE_CLOCK_H

enum { ISO_TIME_SIZE = 40 };

/* Seconds from an arbitrary start; every limit and timer uses this one. */
double clock_monotonic(void);
/* Seconds since 1970, for the record. */
double clock_wall(void);
/* As 2026-01-31T12:00:00.000000Z. */
void clock_format_iso(double wall, char text[ISO_TIME_SIZE]);

#endif
