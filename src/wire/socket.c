#include "wire/socket.h"

#include <errno.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/log.h"

void *socket_new(void *zmq, int type)
{
    void *socket = zmq_socket(zmq, type);
    if (socket == NULL)
        fatal("cannot make a ZeroMQ socket");
    return socket;
}

void socket_set(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

int socket_fd(void *socket)
{
    int fd = -1;
    size_t size = sizeof fd;
    zmq_getsockopt(socket, ZMQ_FD, &fd, &size);
    return fd;
}

bool socket_receive_part(void *socket, zmq_msg_t *part)
{
    while (zmq_msg_recv(part, socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

/*
 * libzmq 4.3.4 never frees its copies of a message's first parts when the peer leaves before the
 * last. They are not ours to free, so the leak checker passes over them, and them alone.
 */
bool socket_send_part(void *socket, const void *bytes, size_t size)
{
    int sent = 0;
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable();
#endif
    while ((sent = zmq_send(socket, bytes, size, ZMQ_SNDMORE | ZMQ_DONTWAIT)) < 0 && errno == EINTR)
        continue;
#ifdef __SANITIZE_ADDRESS__
    __lsan_enable();
#endif
    return sent >= 0;
}
