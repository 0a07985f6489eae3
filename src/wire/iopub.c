/*
 * ZeroMQ cannot address one subscriber, but in manual mode the publisher chooses what each is
 * subscribed to. A client that asked for everything is given a topic prefix of its own, which its
 * empty filter lets through. Clients that asked for certain topics share one entry with no prefix.
 */
#include "wire/iopub.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/json.h"
#include "wire/outbox.h"
#include "wire/roster.h"
#include "wire/socket.h"

enum {
    LAGGING_BYTES = 16 << 20,
    /* Beyond a stalled client's output, this holds the statuses of some 15,000 requests. */
    STATUS_BYTES = 32 << 20,
    MESSAGE_OVERHEAD = 1024,
    STALL_SECONDS = 5,
    STRAGGLER_SECONDS = 1, /* for the other awaited clients, once one is back */
    MOST_HELD = 2,         /* a cell's busy and its execute_input */
    SHARED = -1
};

struct subscriber {
    struct peer peer; /* its fd is SHARED for those with topics */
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

struct held {
    const char *type;
    struct blob *parent;
    struct blob *content;
};

struct iopub {
    struct loop *loop;
    void *socket;
    struct roster *roster;
    struct sender *sender;
    struct subscriber *subscribers;
    uint64_t subscriber_serial;
    struct held held[MOST_HELD];
    size_t held_count;
    size_t awaited;
    struct outbox kept;
    struct timer patience;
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

static void tell_all(struct iopub *iopub, const struct outgoing *message)
{
    if (iopub->awaited > 0)
        outbox_add(&iopub->kept, message);
    if (iopub->awaited > 0 || iopub->subscribers == NULL)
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

void iopub_flush(struct iopub *iopub)
{
    for (size_t i = 0; i < iopub->held_count; i++) {
        const struct held *held = &iopub->held[i];
        tell_all(iopub, &(struct outgoing){
                            .type = held->type, .parent = held->parent, .content = held->content});
        blob_unref(held->parent);
        blob_unref(held->content);
    }
    iopub->held_count = 0;
}

void iopub_publish(struct iopub *iopub, const struct outgoing *message)
{
    iopub_flush(iopub);
    tell_all(iopub, message);
}

void iopub_publish_soon(struct iopub *iopub, const char *type, struct blob *parent,
                        struct buf *content)
{
    if (iopub->held_count == MOST_HELD)
        iopub_flush(iopub);
    iopub->held[iopub->held_count++] =
        (struct held){type, blob_ref(parent), blob_from_buf(content)};
}

bool iopub_is_congested(struct iopub *iopub)
{
    bool congested = false;
    for (struct subscriber *each = iopub->subscribers; each != NULL; each = each->next)
        congested |= pace_of(each) == LAGGING;
    return congested;
}

bool iopub_has_only_stalled_clients(struct iopub *iopub)
{
    for (struct subscriber *each = iopub->subscribers; each != NULL; each = each->next)
        if (pace_of(each) != STALLED)
            return false;
    return iopub->subscribers != NULL;
}

static void forget_departed(struct iopub *iopub, bool everyone)
{
    for (struct subscriber **link = &iopub->subscribers; *link != NULL;) {
        struct subscriber *subscriber = *link;
        if (everyone || roster_has_left(iopub->roster, subscriber->peer)) {
            *link = subscriber->next;
            subscriber_unref(subscriber);
        } else {
            link = &subscriber->next;
        }
    }
}

static struct subscriber *subscriber_for(struct iopub *iopub, struct peer peer)
{
    struct subscriber **link = &iopub->subscribers;
    while (*link != NULL && (*link)->peer.fd != peer.fd)
        link = &(*link)->next;
    if (*link != NULL)
        return *link;
    struct subscriber *subscriber = xcalloc(1, sizeof *subscriber);
    subscriber->peer = peer;
    atomic_init(&subscriber->references, 1);
    if (peer.fd != SHARED)
        snprintf(subscriber->prefix, sizeof subscriber->prefix, "#%" PRIu64 "#",
                 iopub->subscriber_serial++);
    *link = subscriber;
    return subscriber;
}

static void welcome(struct iopub *iopub, struct peer peer, const char *asked)
{
    /* Subscribing a client that has since left makes libzmq 4.3.4 use freed memory. */
    roster_update(iopub->roster);
    forget_departed(iopub, false);
    if (roster_has_left(iopub->roster, peer))
        return;
    if (*asked != '\0')
        peer.fd = SHARED;
    struct subscriber *subscriber = subscriber_for(iopub, peer);
    /* A client with no descriptor to tell it by must not match the others' prefixes. */
    const char *topic = *asked == '\0' && peer.fd == SHARED ? "kernel." : asked;
    const char *filter = peer.fd == SHARED ? topic : subscriber->prefix;
    zmq_setsockopt(iopub->socket, ZMQ_SUBSCRIBE, filter, strlen(filter));

    struct buf content = {0};
    buf_putc(&content, '{');
    json_add_text_member(&content, "subscription", asked);
    buf_putc(&content, '}');
    tell_one(iopub, subscriber, topic, (struct outgoing){.type = "iopub_welcome"}, &content);
}

size_t iopub_count_subscribers(const struct iopub *iopub)
{
    size_t count = 0;
    for (const struct subscriber *each = iopub->subscribers; each != NULL; each = each->next)
        count++;
    return count;
}

void iopub_await(struct iopub *iopub, size_t count)
{
    iopub->awaited = count;
    iopub->kept.room = LAGGING_BYTES;
}

static void send_kept(void *iopub, const struct outgoing *message)
{
    tell_all(iopub, message);
}

static void stop_awaiting(void *context)
{
    struct iopub *iopub = context;
    loop_timer_stop(iopub->loop, &iopub->patience);
    iopub->awaited = 0;
    outbox_empty(&iopub->kept, send_kept, iopub);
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
        welcome(iopub, roster_peer_of(&part), topic);
        free(topic);
    }
    zmq_msg_close(&part);
    forget_departed(iopub, false);
    if (iopub->awaited == 0 || iopub->subscribers == NULL)
        return;
    if (iopub_count_subscribers(iopub) >= iopub->awaited)
        stop_awaiting(iopub);
    else if (!iopub->patience.armed)
        loop_timer_start(iopub->loop, &iopub->patience, STRAGGLER_SECONDS, stop_awaiting, iopub);
}

struct iopub *iopub_new(struct loop *loop, void *zmq, void *socket, struct sender *sender)
{
    struct iopub *iopub = xmalloc(sizeof *iopub);
    *iopub = (struct iopub){
        .loop = loop, .socket = socket, .roster = roster_new(loop, zmq, socket), .sender = sender};
    socket_set(socket, ZMQ_XPUB_MANUAL, 1);
    socket_set(socket, ZMQ_SNDHWM, 0);
    return iopub;
}

void iopub_destroy(struct iopub *iopub)
{
    stop_awaiting(iopub);
    iopub_flush(iopub);
    forget_departed(iopub, true);
    roster_destroy(iopub->roster);
    zmq_close(iopub->socket);
    free(iopub);
}
