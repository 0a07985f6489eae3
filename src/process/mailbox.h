/*
 * One end of a Unix stream socket that carries letters: JSON objects, one a line, each of which may
 * enclose a descriptor or be followed by raw bytes. Calls wait if the descriptor does.
 */
#ifndef CELLGATE_PROCESS_MAILBOX_H
#define CELLGATE_PROCESS_MAILBOX_H

#include "base/json.h"

/* Starts as {.fd = FD}, and owns that. */
struct mailbox {
    int fd;
    bool is_closed; /* the other end has gone, or has sent what is no letter */
    struct buf unread;
    int *enclosed;
    size_t enclosed_count;
};

/* Makes two ends that are joined. Neither survives an exec. */
bool mailbox_pair(int ends[2]);
void mailbox_close(struct mailbox *mailbox);

/* Takes the letter. `enclosed` stays the caller's, and may be -1. */
bool mailbox_send(struct mailbox *mailbox, json_t *letter, int enclosed);
/* The same for any bytes, on any socket. */
bool mailbox_send_bytes(int fd, const void *bytes, size_t size, int enclosed);

/* NULL when there is no whole letter yet, or will be none. */
json_t *mailbox_receive(struct mailbox *mailbox);
/* The oldest descriptor that came and was not taken, or -1. */
int mailbox_take_enclosed(struct mailbox *mailbox);
/* The bytes that follow the latest letter. */
bool mailbox_receive_bytes(struct mailbox *mailbox, void *bytes, size_t size);
/* Sends, and waits for the answer. */
json_t *mailbox_ask(struct mailbox *mailbox, json_t *letter, int enclosed);

#endif
