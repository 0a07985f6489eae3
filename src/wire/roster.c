/*
 * The socket's monitor reports each departure with its descriptor, and departures are numbered. A
 * new connection waits for this file's answer as ZeroMQ's authenticator, which lets all in and
 * gives as their user id the number of departures so far. A connection has left when its
 * descriptor has a later one.
 */
#include "wire/roster.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "wire/socket.h"

#define MONITOR_ENDPOINT "inproc://departures"
#define AUTHENTICATOR_ENDPOINT "inproc://zeromq.zap.01"
#define AUTHENTICATION_DOMAIN "cellgate"

/* The parts of a request that its answer repeats: route, delimiter, version and request id. */
enum { ECHOED_PARTS = 4 };

struct roster {
    struct loop *loop;
    void *socket;
    void *monitor;
    void *authenticator;
    uint64_t departures;
    uint64_t *last_departure; /* by descriptor */
    size_t fd_count;
};

static void note_departure(struct roster *roster, size_t fd)
{
    while (roster->fd_count <= fd)
        ARRAY_ADD(roster->last_departure, roster->fd_count, 0);
    roster->last_departure[fd] = ++roster->departures;
}

void roster_update(struct roster *roster)
{
    zmq_msg_t part;
    zmq_msg_init(&part);
    /* An event is two parts: its number with the descriptor, then the endpoint. */
    while (socket_receive_part(roster->monitor, &part)) {
        int32_t fd = -1;
        if (zmq_msg_more(&part) && zmq_msg_size(&part) == sizeof(uint16_t) + sizeof fd)
            memcpy(&fd, (const char *)zmq_msg_data(&part) + sizeof(uint16_t), sizeof fd);
        if (fd >= 0)
            note_departure(roster, (size_t)fd);
    }
    zmq_msg_close(&part);
}

static void finish_answer(struct roster *roster)
{
    char user_id[24];
    roster_update(roster);
    snprintf(user_id, sizeof user_id, "%" PRIu64, roster->departures);
    const char *const parts[] = {"200", "OK", user_id};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        socket_send_part(roster->authenticator, parts[i], strlen(parts[i]));
    zmq_send(roster->authenticator, "", 0, ZMQ_DONTWAIT);
}

static void admit_arrivals(void *context)
{
    struct roster *roster = context;
    zmq_msg_t part;
    zmq_msg_init(&part);
    for (int position = 0; socket_receive_part(roster->authenticator, &part);) {
        if (position++ < ECHOED_PARTS)
            socket_send_part(roster->authenticator, zmq_msg_data(&part), zmq_msg_size(&part));
        if (!zmq_msg_more(&part)) {
            finish_answer(roster);
            position = 0;
        }
    }
    zmq_msg_close(&part);
}

static void on_departures(void *context)
{
    roster_update(context);
}

struct roster *roster_new(struct loop *loop, void *zmq, void *socket)
{
    struct roster *roster = xmalloc(sizeof *roster);
    *roster = (struct roster){.loop = loop,
                              .socket = socket,
                              .monitor = socket_new(zmq, ZMQ_PAIR),
                              .authenticator = socket_new(zmq, ZMQ_ROUTER)};
    zmq_socket_monitor(socket, MONITOR_ENDPOINT, ZMQ_EVENT_DISCONNECTED);
    socket_set(roster->monitor, ZMQ_RCVHWM, 0);
    zmq_connect(roster->monitor, MONITOR_ENDPOINT);
    socket_set(roster->authenticator, ZMQ_LINGER, 0);
    zmq_bind(roster->authenticator, AUTHENTICATOR_ENDPOINT);
    zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, AUTHENTICATION_DOMAIN, strlen(AUTHENTICATION_DOMAIN));

    loop_watch(loop, socket_fd(roster->monitor), POLLIN, on_departures, roster);
    loop_watch(loop, socket_fd(roster->authenticator), POLLIN, admit_arrivals, roster);
    /* Their descriptors signal only once each has been read until empty. */
    roster_update(roster);
    admit_arrivals(roster);
    return roster;
}

void roster_destroy(struct roster *roster)
{
    loop_unwatch(roster->loop, socket_fd(roster->monitor));
    loop_unwatch(roster->loop, socket_fd(roster->authenticator));
    zmq_socket_monitor(roster->socket, NULL, 0);
    zmq_close(roster->monitor);
    zmq_close(roster->authenticator);
    free(roster->last_departure);
    free(roster);
}

struct peer roster_peer_of(const zmq_msg_t *message)
{
    const char *user_id = zmq_msg_gets(message, "User-Id");
    return (struct peer){zmq_msg_get(message, ZMQ_SRCFD),
                         user_id ? strtoull(user_id, NULL, 10) : 0};
}

bool roster_has_left(const struct roster *roster, struct peer peer)
{
    return peer.fd >= 0 && (size_t)peer.fd < roster->fd_count &&
           roster->last_departure[peer.fd] > peer.admitted;
}
