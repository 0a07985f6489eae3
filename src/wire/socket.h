/* ZeroMQ sockets that never wait and are not put off by a signal. */
#ifndef CELLGATE_WIRE_SOCKET_H
#define CELLGATE_WIRE_SOCKET_H

#include <stdbool.h>
#include <zmq.h>

void *socket_new(void *zmq, int type);
void socket_set(void *socket, int option, int value);
/* Readable when the socket's state may have changed; only receiving until empty resets it. */
int socket_fd(void *socket);
/* False when nothing waits. */
bool socket_receive_part(void *socket, zmq_msg_t *part);
/* One part with more to follow; false when it was not queued. */
bool socket_send_part(void *socket, const void *bytes, size_t size);

#endif
