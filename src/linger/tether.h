/*
 * The tether: the process that a client started, standing in for a gateway that is no descendant of
 * it. It holds one end of a socket, and the gateway learns of the client's loss when that closes.
 * No message passes through it. Its letters are
 *
 *     to the gateway      {"interrupt": true}, for a SIGINT
 *     from the gateway    {"problem": TEXT or null}, the last, which says how the tether is to exit
 */
#ifndef CELLGATE_LINGER_TETHER_H
#define CELLGATE_LINGER_TETHER_H

#include "base/loop.h"
#include "process/mailbox.h"

struct tether;

/*
 * Returns twice, as fork does: in this process, and in the gateway, which has a session of its own
 * and of the client's descriptors only stderr. Each gets its end of the socket, or -1 with errno.
 */
int tether_split(bool *is_gateway);
/* In the gateway: a client may be waiting for the end of the pipe that it gave as stderr. */
void tether_leave_stderr(void);
/* In the gateway: the last letter. The tether exits once the socket has closed. */
void tether_release(struct mailbox *tether, const char *problem);

/* Takes the socket, and passes signals on from now. */
struct tether *tether_new(struct loop *loop, int socket);
/* Runs the loop until the gateway or the client is done. Frees it; returns NULL, or a sentence. */
char *tether_finish(struct tether *tether);

#endif
