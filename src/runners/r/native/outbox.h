/* What the runner sends: through the ring, or as frames on a pipe where that cannot be mapped. */
#ifndef CELLGATE_RUNNERS_R_NATIVE_OUTBOX_H
#define CELLGATE_RUNNERS_R_NATIVE_OUTBOX_H

#include <stdbool.h>

#include "base/buf.h"

void outbox_open(void);
void outbox_text(bool is_stderr, const char *text, size_t size);
/* The frame's line, then its parts. An urgent one wakes the gateway now. */
void outbox_frame(const struct buf *frame, bool urgent);

#endif
