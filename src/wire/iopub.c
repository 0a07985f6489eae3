/*
 * ZeroMQ cannot address one subscriber, but in manual mode the publisher chooses what each is
 * subscribed to. A client that asked for everything is given a topic prefix of its own, which its
 * empty filter lets through. Clients that asked for certain topics share one entry with no prefix.
 */
#include "wire/iopub.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/json.h"
#include "wire/socket.h"

#define MONITOR_ENDPOINT "inproc://iopub-monitor"

enum {
    LAGGING_BYTES = 16 << 20,
    /* Beyond a stalled client's output, this holds the statuses of some 15,000 requests. */
    STATUS_BYTES = 32 << 20,
    MESSAGE_OVERHEAD = 1024,
    STALL_SECONDS = 5,
    SHARED = -1
};

struct subscriber {
    int fd; /* its connection's, or SHARED */
    char prefix[24];
    uint64_t queued;       /* bytes ever handed to ZeroMQ */
    _Atomic uint64_t gone; /* and those that it is done with */
    atomic_uint references;
    uint64_t gone_at_last_look;
    double lagging_since; /* 0 when it keeps up */
    uint64_t status_budget_used;
    bool missed_output;
    struct subscriber *next;
};

struct iopub {
    struct loop *loop;
    void *socket;
    void *monitor;
    bool monitor_has_news;
    struct sender *sender;
    struct subscriber *subscribers;
    uint64_t subscriber_serial;
};

static void subscriber_unref(struct subscriber *subscriber)
{
    if (atomic_fetch_sub(&subscriber->references, 1) == 1)
        free(subscriber);
}

static void on_taken(void *owner, size_t size)
{
    struct subscriber *subscriber = owner;
    subscriber->queued += size + MESSAGE_OVERHEAD;
    atomic_fetch_add(&subscriber->references, 1);
}

static void on_released(void *owner, size_t size)
{
    struct subscriber *subscriber = owner;
    atomic_fetch_add(&subscriber->gone, size + MESSAGE_OVERHEAD);
    subscriber_unref(subscriber);
}

enum pace { KEEPING_UP, LAGGING, STALLED };

static enum pace pace_of(struct subscriber *subscriber)
{
    uint64_t gone = atomic_load(&subscriber->gone);
    if (subscriber->queued - gone < LAGGING_BYTES) {
        subscriber->lagging_since = 0;
        subscriber->status_budget_used = 0;
        return KEEPING_UP;
    }
    double now = clock_monotonic();
    if (subscriber->lagging_since == 0 || gone != subscriber->gone_at_last_look)
        subscriber->lagging_since = now;
    subscriber->gone_at_last_look = gone;
    return now - subscriber->lagging_since < STALL_SECONDS ? LAGGING : STALLED;
}

static void deliver(struct iopub *iopub, struct subscriber *subscriber, const char *topic,
                    const struct envelope *envelope)
{
    struct buf routing = {0};
    buf_puts(&routing, subscriber->prefix);
    buf_puts(&routing, topic);
    const struct custody custody = {on_taken, on_released, subscriber};
    if (socket_send_part(iopub->socket, buf_text(&routing), routing.size))
        envelope_send(envelope, iopub->socket, &custody);
    buf_free(&routing);
}

/* Takes `content`. */
static void tell_one(struct iopub *iopub, struct subscriber *subscriber, const char *topic,
                     struct outgoing message, struct buf *content)
{
    message.content = blob_from_buf(content);
    struct envelope envelope;
    envelope_seal(&envelope, iopub->sender, &message);
    deliver(iopub, subscriber, topic, &envelope);
    envelope_free(&envelope);
    blob_unref(message.content);
}

static void report_missed_output(struct iopub *iopub, struct subscriber *subscriber,
                                 const struct blob *parent)
{
    struct buf content = {0};
    buf_puts(&content, "{\"name\":\"stderr\",\"text\":\"\\ncellgate: this client stopped reading "
                       "and missed output. The ledger has it: see cellgate show.\\n\"}");
    tell_one(iopub, subscriber, "stream", (struct outgoing){.type = "stream", .parent = parent},
             &content);
}

/* Whether a client that has stopped reading still gets this message. */
static bool survives_stall(struct iopub *iopub, struct subscriber *subscriber,
                           const struct outgoing *message)
{
    if (strcmp(message->type, "status") != 0) {
        if (!subscriber->missed_output)
            report_missed_output(iopub, subscriber, message->parent);
        subscriber->missed_output = true;
        return false;
    }
    subscriber->status_budget_used += MESSAGE_OVERHEAD;
    return subscriber->status_budget_used < STATUS_BYTES;
}

void iopub_publish(struct iopub *iopub, const struct outgoing *message)
{
    if (iopub->subscribers == NULL)
        return;
    char topic[128];
    snprintf(topic, sizeof topic, "kernel.%s.%s", iopub->sender->session, message->type);
    struct envelope envelope;
    envelope_seal(&envelope, iopub->sender, message);
    for (struct subscriber *each = iopub->subscribers; each != NULL; each = each->next) {
        if (pace_of(each) != STALLED)
            each->missed_output = false;
        else if (!survives_stall(iopub, each, message))
            continue;
        deliver(iopub, each, topic, &envelope);
    }
    envelope_free(&envelope);
}

bool iopub_is_congested(struct iopub *iopub)
{
    bool congested = false;
    for (struct subscriber *each = iopub->subscribers; each != NULL; each = each->next)
        congested |= pace_of(each) == LAGGING;
    return congested;
}

static struct subscriber **find_subscriber(struct iopub *iopub, int fd)
{
    struct subscriber **link = &iopub->subscribers;
    while (*link != NULL && (*link)->fd != fd)
        link = &(*link)->next;
    return link;
}

static void forget(struct subscriber **link)
{
    struct subscriber *subscriber = *link;
    if (subscriber == NULL)
        return;
    *link = subscriber->next;
    subscriber_unref(subscriber);
}

static void read_departures(struct iopub *iopub)
{
    iopub->monitor_has_news = false;
    zmq_msg_t part;
    zmq_msg_init(&part);
    /* An event is two parts: its number with the descriptor, then the endpoint. */
    while (socket_receive_part(iopub->monitor, &part)) {
        uint32_t fd = 0;
        if (!zmq_msg_more(&part) || zmq_msg_size(&part) != sizeof(uint16_t) + sizeof fd)
            continue;
        memcpy(&fd, (const char *)zmq_msg_data(&part) + sizeof(uint16_t), sizeof fd);
        forget(find_subscriber(iopub, (int)fd));
    }
    zmq_msg_close(&part);
}

static void welcome(struct iopub *iopub, int fd, const char *topic)
{
    /* A descriptor is reused only after its last owner's departure was announced. */
    read_departures(iopub);
    struct subscriber **link = find_subscriber(iopub, *topic == '\0' ? fd : SHARED);
    if (*link == NULL) {
        *link = xcalloc(1, sizeof **link);
        (*link)->fd = *topic == '\0' ? fd : SHARED;
        atomic_init(&(*link)->references, 1);
        if ((*link)->fd != SHARED)
            snprintf((*link)->prefix, sizeof(*link)->prefix, "#%" PRIu64 "#",
                     iopub->subscriber_serial++);
    }
    /* A client with no descriptor to tell it by must not match the others' prefixes. */
    const char *filter = *topic ? topic : (*link)->prefix;
    if (*filter == '\0')
        filter = topic = "kernel.";
    zmq_setsockopt(iopub->socket, ZMQ_SUBSCRIBE, filter, strlen(filter));

    struct buf content = {0};
    buf_putc(&content, '{');
    json_add_text_member(&content, "subscription", fd == SHARED ? "" : topic);
    buf_putc(&content, '}');
    tell_one(iopub, *link, topic, (struct outgoing){.type = "iopub_welcome"}, &content);
}

void iopub_poll(struct iopub *iopub)
{
    zmq_msg_t part;
    zmq_msg_init(&part);
    while (socket_receive_part(iopub->socket, &part)) {
        const char *event = zmq_msg_data(&part);
        if (zmq_msg_size(&part) == 0 || event[0] != '\1')
            continue;
        char *topic = xmemdup(event + 1, zmq_msg_size(&part) - 1);
        welcome(iopub, zmq_msg_get(&part, ZMQ_SRCFD), topic);
        free(topic);
    }
    zmq_msg_close(&part);
    if (iopub->monitor_has_news)
        read_departures(iopub);
}

static void on_monitor_news(void *context)
{
    struct iopub *iopub = context;
    iopub->monitor_has_news = true;
}

struct iopub *iopub_new(struct loop *loop, void *zmq, void *socket, struct sender *sender)
{
    struct iopub *iopub = xmalloc(sizeof *iopub);
    *iopub =
        (struct iopub){.loop = loop, .socket = socket, .sender = sender, .monitor_has_news = true};
    socket_set(socket, ZMQ_XPUB_MANUAL, 1);
    socket_set(socket, ZMQ_SNDHWM, 0);
    zmq_socket_monitor(socket, MONITOR_ENDPOINT, ZMQ_EVENT_DISCONNECTED);
    iopub->monitor = socket_new(zmq, ZMQ_PAIR);
    socket_set(iopub->monitor, ZMQ_RCVHWM, 0);
    zmq_connect(iopub->monitor, MONITOR_ENDPOINT);
    loop_watch(loop, socket_fd(iopub->monitor), POLLIN, on_monitor_news, iopub);
    return iopub;
}

void iopub_destroy(struct iopub *iopub)
{
    loop_unwatch(iopub->loop, socket_fd(iopub->monitor));
    zmq_socket_monitor(iopub->socket, NULL, 0);
    zmq_close(iopub->monitor);
    zmq_close(iopub->socket);
    while (iopub->subscribers != NULL)
        forget(&iopub->subscribers);
    free(iopub);
}
