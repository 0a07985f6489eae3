/*
 * What the gateway sends: requests, answers and interrupts.
 *
 * Interrupts come as frames and a thread reads them, because R ignores SIGINT while system() waits
 * for a child: a signal alone would stop the child and let the cell go on.
 */
#ifndef CELLGATE_RUNNERS_R_NATIVE_INBOX_H
#define CELLGATE_RUNNERS_R_NATIVE_INBOX_H

#include "base/json.h"

bool inbox_open(void);
bool inbox_has_request(void);
/*
 * Waits for a request, and forgets every interrupt that came before it. One that has a `msg_type`
 * gets its `content` as a member, or `content_text` for a comm message, which is the user's data.
 * NULL when the gateway is gone.
 */
json_t *inbox_next_request(void);
/* Sends the frame and waits for the answer to `call`. NULL when interrupted. */
json_t *inbox_ask(const struct buf *frame, json_int_t call);
/* Notes the time of an interrupt. False when it only repeats the last one. Safe in a handler. */
bool inbox_note_interrupt(void);

#endif
