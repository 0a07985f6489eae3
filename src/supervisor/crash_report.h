/* Says why a runner died, from the evidence that there is. */
#ifndef CELLGATE_SUPERVISOR_CRASH_REPORT_H
#define CELLGATE_SUPERVISOR_CRASH_REPORT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

struct death {
    const char *runner;  /* what to call it, as "Python runner" */
    int status;          /* wait's */
    bool confined;       /* so a signal shows as status 128 + N */
    const char *offence; /* why the gateway ended it; NULL when it died by itself */
    const char *cause;   /* NULL, or sentences that take the place of the status */
    bool oom_kill_seen;
    int64_t peak_kb;        /* negative when unknown */
    bool peak_is_exact;     /* or else only the most that was seen */
    const char *last_words; /* a stack as Python's faulthandler writes it, or "" */
    const char *cell_file;  /* the running cell's name in that stack; may be NULL */
    int skipped_lines;      /* to add to its line numbers there */
};

/* Adds sentences, and returns the line of the cell that was running, or 0. */
int crash_report_write(struct buf *out, const struct death *death);

#endif
