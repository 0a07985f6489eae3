/* The fields of /proc/PID/stat, for the files that are Linux's alone. */
#ifndef CELLGATE_PROCESS_PROC_LINUX_H
#define CELLGATE_PROCESS_PROC_LINUX_H

#include <stdint.h>

/* Numbered as in proc(5). */
enum stat_field {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_CUTIME = 16,
    STAT_CSTIME = 17,
    STAT_START = 22,
    STAT_RSS = 24
};

/* The text from that field on; "" when it has none. */
const char *stat_text(const char *stat, enum stat_field field);
/* 0 when it has none. */
int64_t stat_number(const char *stat, enum stat_field field);

#endif
