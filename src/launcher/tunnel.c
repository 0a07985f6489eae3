#include "launcher/tunnel.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

enum { ROOM = 2 << 20, READ_CHUNK = 128 << 10 };

struct tunnel {
    struct tunnels *tunnels;
    struct tunnel *next;
    json_int_t id;
    int socket;
    struct buf unwritten;
    size_t untold;    /* written, and not yet said to be */
    size_t in_flight; /* sent, and not yet taken */
    bool is_shut;     /* on the other side */
};

static json_t *members_for(const struct tunnel *tunnel, const char *type)
{
    return json_pack("{ss sI}", "type", type, "tunnel", tunnel->id);
}

static void remove_tunnel(struct tunnels *tunnels, struct tunnel *tunnel)
{
    struct tunnel **link = &tunnels->first;
    while (*link != tunnel)
        link = &(*link)->next;
    *link = tunnel->next;
    loop_unwatch(tunnels->duplex->loop, tunnel->socket);
    close(tunnel->socket);
    buf_free(&tunnel->unwritten);
    free(tunnel);
}

static void shut(struct tunnel *tunnel)
{
    struct tunnels *tunnels = tunnel->tunnels;
    if (!tunnel->is_shut)
        duplex_send(tunnels->duplex, members_for(tunnel, "shut"), NULL, 0);
    remove_tunnel(tunnels, tunnel);
    if (tunnels->first == NULL)
        tunnels->emptied(tunnels->context);
}

/* Bytes for an end that has gone are dropped, since what it wrote last is still to be read. */
static void write_some(struct tunnel *tunnel)
{
    struct buf *unwritten = &tunnel->unwritten;
    if (unwritten->size == 0)
        return;
    ssize_t sent =
        send(tunnel->socket, unwritten->data, unwritten->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    size_t size = sent >= 0 ? (size_t)sent : errno == EAGAIN ? 0 : unwritten->size;
    buf_consume(unwritten, size);
    tunnel->untold += size;
    if (tunnel->untold < ROOM / 4)
        return;
    json_t *members = members_for(tunnel, "taken");
    json_object_set_new(members, "size", json_integer((json_int_t)tunnel->untold));
    duplex_send(tunnel->tunnels->duplex, members, NULL, 0);
    tunnel->untold = 0;
}

static bool wants_input(const struct tunnel *tunnel)
{
    return !tunnel->is_shut && tunnel->in_flight < ROOM;
}

/* False at the end of the input. */
static bool read_some(struct tunnel *tunnel)
{
    char bytes[READ_CHUNK];
    ssize_t got = recv(tunnel->socket, bytes, sizeof bytes, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    tunnel->in_flight += (size_t)got;
    duplex_send_bytes(tunnel->tunnels->duplex, members_for(tunnel, "bytes"), bytes, (size_t)got);
    return true;
}

static void pump(void *context)
{
    struct tunnel *tunnel = context;
    struct loop *loop = tunnel->tunnels->duplex->loop;
    write_some(tunnel);
    if (tunnel->is_shut ? tunnel->unwritten.size == 0 : wants_input(tunnel) && !read_some(tunnel)) {
        shut(tunnel);
        return;
    }
    int events = (wants_input(tunnel) ? POLLIN : 0) | (tunnel->unwritten.size > 0 ? POLLOUT : 0);
    if (events != 0)
        loop_watch(loop, tunnel->socket, (short)events, pump, tunnel);
    else
        loop_unwatch(loop, tunnel->socket);
}

void tunnels_add(struct tunnels *tunnels, json_int_t id, int socket)
{
    struct tunnel *tunnel = xmalloc(sizeof *tunnel);
    *tunnel =
        (struct tunnel){.tunnels = tunnels, .next = tunnels->first, .id = id, .socket = socket};
    tunnels->first = tunnel;
    if (socket >= 0)
        loop_watch(tunnels->duplex->loop, socket, POLLIN, pump, tunnel);
    else
        shut(tunnel);
}

bool tunnels_take(struct tunnels *tunnels, const struct frame *frame)
{
    enum { BYTES, TAKEN, SHUT };
    static const char *const types[] = {[BYTES] = "bytes", [TAKEN] = "taken", [SHUT] = "shut"};
    int type = text_choice(frame->type, types, COUNT_OF(types));
    struct tunnel *tunnel = type < 0 ? NULL : tunnels->first;
    while (tunnel != NULL && tunnel->id != json_count(frame->members, "tunnel", 0))
        tunnel = tunnel->next;
    if (tunnel == NULL)
        return type >= 0;
    if (type == BYTES)
        buf_add(&tunnel->unwritten, frame_part(frame, 0)->data, frame_part(frame, 0)->size);
    else if (type == TAKEN)
        tunnel->in_flight -= (size_t)json_count(frame->members, "size", 0);
    else
        tunnel->is_shut = true;
    if (tunnel->unwritten.size > (size_t)2 * ROOM)
        shut(tunnel);
    else
        pump(tunnel);
    return true;
}

void tunnels_clear(struct tunnels *tunnels)
{
    while (tunnels->first != NULL)
        remove_tunnel(tunnels, tunnels->first);
}
