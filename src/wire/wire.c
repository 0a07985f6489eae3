#include "wire/wire.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "base/worker.h"
#include "wire/socket.h"

enum {
    LINGER_MS = 1000,
    UNREAD_REPLIES = 20000,
    LOGGED_DROPS = 20,
    /* A flood of bad messages must not keep the loop from its other work. */
    DROPS_A_TURN = 100
};

struct wire {
    struct loop *loop;
    void *zmq;
    void *sockets[CHANNEL_COUNT];
    struct sender sender;
    uint64_t sent_at_last_look;
    struct iopub *iopub;
    pthread_t heartbeat;
    bool beating;
    struct timer look_again;
    unsigned drops;
};

/* The caller looks at every socket before the loop sleeps, so waking it is all there is to do. */
static void wake(void *context)
{
}

static void *echo_heartbeats(void *socket)
{
    zmq_proxy(socket, socket, NULL);
    zmq_close(socket);
    return NULL;
}

static void *open_socket(struct wire *wire, enum channel channel)
{
    void *socket = socket_new(wire->zmq, channel == CHANNEL_IOPUB ? ZMQ_XPUB : ZMQ_ROUTER);
    int64_t largest = MESSAGE_LIMIT;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest);
    socket_set(socket, ZMQ_LINGER, channel == CHANNEL_HEARTBEAT ? 0 : LINGER_MS);
    if (channel == CHANNEL_IOPUB) {
        wire->iopub = iopub_new(wire->loop, wire->zmq, socket, &wire->sender);
    } else if (channel != CHANNEL_HEARTBEAT) {
        /* A client that reconnects uses the identity that it had. */
        socket_set(socket, ZMQ_ROUTER_HANDOVER, 1);
        socket_set(socket, ZMQ_ROUTER_MANDATORY, 1);
        socket_set(socket, ZMQ_SNDHWM, UNREAD_REPLIES);
    }
    return socket;
}

static char *encrypt_socket(void *socket, const char *secret)
{
    if (!zmq_has("curve"))
        return xstrdup(
            "the connection file asks for CurveZMQ, but this libzmq was built without it");
    socket_set(socket, ZMQ_CURVE_SERVER, 1);
    if (zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret, strlen(secret) + 1) != 0)
        return xstrdup("the connection file's curve_secretkey is not a Z85 key");
    return NULL;
}

/* The ports of ipc are only the ends of paths, and binding takes one over without a word. */
static void pick_free_path(struct connection *connection, enum channel channel)
{
    for (bool is_taken = true; is_taken;) {
        connection->ports[channel]++;
        char *path = xasprintf("%s-%d", connection->address, connection->ports[channel]);
        is_taken = access(path, F_OK) == 0;
        free(path);
        for (enum channel other = 0; other < CHANNEL_COUNT; other++)
            is_taken |= other != channel && connection->ports[other] == connection->ports[channel];
    }
}

static int bound_port(void *socket)
{
    char endpoint[PATH_MAX] = "";
    size_t size = sizeof endpoint;
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &size);
    const char *colon = strrchr(endpoint, ':');
    return colon ? (int)strtol(colon + 1, NULL, 10) : 0;
}

static char *listen_on(struct wire *wire, struct connection *connection, enum channel channel)
{
    void *socket = wire->sockets[channel];
    socket_set(socket, ZMQ_IPV6, strchr(connection->address, ':') != NULL);
    char *problem = NULL;
    if (connection->curve_secret != NULL)
        problem = encrypt_socket(socket, connection->curve_secret);
    if (connection->ipc && connection->ports[channel] == 0)
        pick_free_path(connection, channel);
    char *endpoint = connection_endpoint(connection, channel);
    if (problem == NULL && zmq_bind(socket, endpoint) != 0)
        problem = xasprintf("cannot listen on %s (%s_port): %s", endpoint, channel_names[channel],
                            zmq_strerror(errno));
    free(endpoint);
    if (problem == NULL && connection->ports[channel] == 0)
        connection->ports[channel] = bound_port(socket);
    if (channel != CHANNEL_HEARTBEAT)
        wire_mute(wire, channel, false);
    return problem;
}

static void make_sockets(struct wire *wire)
{
    wire->zmq = zmq_ctx_new();
    wire->sender.signer = signer_new("hmac-sha256", "");
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        wire->sockets[channel] = open_socket(wire, channel);
}

static void free_sockets(struct wire *wire, bool flushes)
{
    loop_timer_stop(wire->loop, &wire->look_again);
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (wire->sockets[channel] == NULL)
            continue;
        wire_mute(wire, channel, true);
        if (!flushes)
            socket_set(wire->sockets[channel], ZMQ_LINGER, 0);
        if (channel == CHANNEL_IOPUB)
            iopub_destroy(wire->iopub);
        else
            zmq_close(wire->sockets[channel]);
    }
    while (zmq_ctx_term(wire->zmq) != 0 && errno == EINTR)
        continue;
    if (wire->beating)
        pthread_join(wire->heartbeat, NULL);
    wire->beating = false;
    signer_destroy(wire->sender.signer);
}

struct wire *wire_new(struct loop *loop, const char *session)
{
    struct wire *wire = xcalloc(1, sizeof *wire);
    const char *user = getenv("USER");
    wire->loop = loop;
    wire->sender.session = session;
    wire->sender.username = xstrdup(user ? user : "username");
    make_sockets(wire);
    return wire;
}

char *wire_open(struct wire *wire, struct connection *connection)
{
    char *problem = NULL;
    for (int channel = 0; problem == NULL && channel < CHANNEL_COUNT; channel++)
        problem = listen_on(wire, connection, channel);
    signer_destroy(wire->sender.signer);
    wire->sender.signer = signer_new(connection->scheme, connection->key);
    if (problem == NULL && wire->sender.signer == NULL)
        problem = xasprintf("signature_scheme \"%s\" is not hmac- and a hash that OpenSSL has, "
                            "such as hmac-sha256",
                            connection->scheme);
    if (problem != NULL) {
        wire_close(wire, false);
        return problem;
    }
    wire->heartbeat = thread_start(echo_heartbeats, wire->sockets[CHANNEL_HEARTBEAT]);
    wire->sockets[CHANNEL_HEARTBEAT] = NULL;
    wire->beating = true;
    return NULL;
}

void wire_close(struct wire *wire, bool flushes)
{
    free_sockets(wire, flushes);
    make_sockets(wire);
}

void wire_destroy(struct wire *wire)
{
    free_sockets(wire, true);
    free(wire->sender.username);
    free(wire);
}

void wire_mute(struct wire *wire, enum channel channel, bool muted)
{
    int fd = socket_fd(wire->sockets[channel]);
    if (muted)
        loop_unwatch(wire->loop, fd);
    else
        loop_watch(wire->loop, fd, POLLIN, wake, NULL);
}

/* The parts of one message, as ZeroMQ holds them. */
struct arrival {
    zmq_msg_t **held;
    struct iovec *parts;
    size_t count;
    bool too_large;
};

static void keep_part(struct arrival *arrival, zmq_msg_t *part)
{
    zmq_msg_t *held = xmalloc(sizeof *held);
    zmq_msg_init(held);
    zmq_msg_move(held, part);
    size_t at = arrival->count;
    ARRAY_ADD(arrival->held, at, held);
    ARRAY_ADD(arrival->parts, arrival->count,
              (struct iovec){zmq_msg_data(held), zmq_msg_size(held)});
}

static bool receive_parts(void *socket, struct arrival *arrival)
{
    *arrival = (struct arrival){0};
    zmq_msg_t part;
    zmq_msg_init(&part);
    size_t total = 0;
    for (bool more = true; more && socket_receive_part(socket, &part);) {
        more = zmq_msg_more(&part);
        total += zmq_msg_size(&part);
        arrival->too_large = total > MESSAGE_LIMIT || arrival->count == MESSAGE_PART_COUNT_LIMIT;
        if (!arrival->too_large)
            keep_part(arrival, &part);
    }
    zmq_msg_close(&part);
    return arrival->count > 0;
}

static void release_parts(struct arrival *arrival)
{
    for (size_t i = 0; i < arrival->count; i++) {
        zmq_msg_close(arrival->held[i]);
        free(arrival->held[i]);
    }
    free(arrival->held);
    free(arrival->parts);
}

struct message *wire_receive(struct wire *wire, enum channel channel)
{
    for (int turn = 0; turn < DROPS_A_TURN; turn++) {
        struct arrival arrival;
        if (!receive_parts(wire->sockets[channel], &arrival))
            return NULL;
        const char *problem = "it is past the limit of 512 MB or 65,536 parts";
        struct message *message = NULL;
        if (!arrival.too_large)
            message = message_parse(wire->sender.signer, arrival.parts, arrival.count, &problem);
        release_parts(&arrival);
        if (message != NULL) {
            message->channel = channel;
            return message;
        }
        /* Nobody may be reading stderr, and a full pipe would stop the gateway. */
        if (wire->drops++ < LOGGED_DROPS)
            log_error("dropped a message on %s: %s", channel_names[channel], problem);
    }
    loop_timer_start(wire->loop, &wire->look_again, 0, wake, NULL);
    return NULL;
}

bool wire_send(struct wire *wire, enum channel channel, const struct message *request,
               const struct outgoing *message)
{
    iopub_flush(wire->iopub);
    void *socket = wire->sockets[channel];
    struct envelope envelope;
    envelope_seal(&envelope, &wire->sender, message);
    bool routed = request->identity_count > 0;
    for (size_t i = 0; routed && i < request->identity_count; i++)
        routed =
            socket_send_part(socket, request->identities[i]->data, request->identities[i]->size);
    if (routed)
        envelope_send(&envelope, socket, NULL);
    envelope_free(&envelope);
    return routed;
}

struct iopub *wire_iopub(struct wire *wire)
{
    return wire->iopub;
}

bool wire_take_activity(struct wire *wire)
{
    bool active = wire->sender.sent != wire->sent_at_last_look;
    wire->sent_at_last_look = wire->sender.sent;
    return active;
}
