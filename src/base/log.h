#ifndef CELLGATE_BASE_LOG_H
#define CELLGATE_BASE_LOG_H

#include "base/alloc.h"

/* One line on stderr, after "cellgate: ", with control characters made visible. */
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
/* For broken invariants and exhausted memory. */
_Noreturn void fatal(const char *message);

/*
 * Appends to the private diagnostic log in the XDG state folder. Paths, command lines and a
 * runner's stderr go here, under the request id, and never into an attempt row.
 */
void log_diagnostic(const char *request_id, const char *format, ...) PRINTF_LIKE(2, 3);
char *log_diagnostic_path(void);

#endif
