#include "capture/sources.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "versions/scope.h"

enum { MOST_ENDS = 200000, MOST_SOURCES = 256, DNS_PORT = 53, POSTGRESQL_PORT = 5432 };

/* One end of a connection. Its key is its own address, a newline and its peer's. */
struct talk {
    unsigned how; /* TRACE_SENT and TRACE_RECEIVED */
    int port;     /* the peer's; 0 for a Unix socket */
};

/* What any program may ask of its desktop or its system, and which holds nobody's data. */
static const char *const system_sockets[] = {"*/dbus/*",
                                             "*/dbus-*",
                                             "*/nscd/socket",
                                             "/var/lib/sss/*",
                                             "/run/systemd/*",
                                             "/dev/log",
                                             "*.X11-unix/*",
                                             "*/.ICE-unix/*",
                                             "/run/user/*/bus",
                                             "*/wayland-*",
                                             "*/nvidia-*",
                                             "@cuda-*",
                                             NULL};

union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    struct sockaddr_un local;
    unsigned char bytes[sizeof(struct sockaddr_storage)];
};

static size_t decode(const char *hex, union address *address)
{
    *address = (union address){.bytes = {0}};
    size_t size = 0;
    for (; size < sizeof address->bytes - 1 && hex[0] != '\0' && hex[1] != '\0'; hex += 2)
        address->bytes[size++] = (unsigned char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return size;
}

static void add_socket_path(struct buf *name, const union address *address, size_t size)
{
    const char *path = address->local.sun_path;
    size_t start = offsetof(struct sockaddr_un, sun_path);
    if (size <= start)
        return;
    buf_puts(name, path[0] == '\0' ? "@" : "");
    path += path[0] == '\0';
    text_add_one_line(name, path, strlen(path));
}

/* Adds nothing for a socket with no name. Returns the port. */
static int add_address(struct buf *name, const char *hex)
{
    enum { MAPPED_PREFIX = 12 };
    union address address;
    size_t size = decode(hex, &address);
    char host[INET6_ADDRSTRLEN];
    const struct in6_addr *six = &address.six.sin6_addr;
    if (address.any.sa_family == AF_INET) {
        buf_puts(name, inet_ntop(AF_INET, &address.four.sin_addr, host, sizeof host));
    } else if (address.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(six)) {
        buf_puts(name, inet_ntop(AF_INET, six->s6_addr + MAPPED_PREFIX, host, sizeof host));
    } else if (address.any.sa_family == AF_INET6) {
        buf_printf(name, "[%s]", inet_ntop(AF_INET6, six, host, sizeof host));
    } else {
        add_socket_path(name, &address, size);
        return 0;
    }
    buf_printf(name, ":%d", ntohs(address.four.sin_port));
    return ntohs(address.four.sin_port);
}

void talks_add(struct talks *talks, const struct event *event)
{
    struct buf key = {0};
    add_address(&key, event->second);
    buf_putc(&key, '\n');
    int port = add_address(&key, event->path);
    if (talks->present.count < MOST_ENDS) {
        struct talk *talk = map_get(&talks->present, key.data, sizeof *talk);
        talk->how |= event->seen.mode;
        talk->port = port;
        *map_number(&talks->ends, key.data) = talks->stretch;
    }
    buf_free(&key);
}

/*
 * A Unix socket's client has no address, so all connections to one path look alike, and its server
 * may since have been replaced by one outside. So that must have been heard from just now: in this
 * stretch, between cells, or in the cell before.
 */
static bool is_among_own(const struct talks *talks, const struct talk *talk, const char *own,
                         const char *peer)
{
    enum { RECENT_STRETCHES = 2 };
    char *other_end = xasprintf("%s\n%s", peer, own);
    int64_t used = map_number_or(&talks->ends, other_end, -1);
    free(other_end);
    return used >= 0 && (talk->port != 0 || !(talk->how & TRACE_RECEIVED) ||
                         talks->stretch - used <= RECENT_STRETCHES);
}

static void add_source(struct capture *capture, const char *kind, const char *name, unsigned how)
{
    size_t at = 0;
    while (at < capture->source_count && strcmp(capture->sources[at].name, name) != 0)
        at++;
    if (at == MOST_SOURCES)
        at--;
    else if (at == capture->source_count)
        capture_add_source(capture, kind, name, false, false);
    capture->sources[at].sent |= (how & TRACE_SENT) != 0;
    capture->sources[at].received |= (how & TRACE_RECEIVED) != 0;
}

static void weigh(const struct talks *talks, const struct talk *talk, struct capture *capture)
{
    char *own = xstrdup(map_key(talk));
    char *peer = strchr(own, '\n');
    *peer++ = '\0';
    const char *name = *peer != '\0' ? peer : own;
    bool is_postgresql = talk->port == POSTGRESQL_PORT || strstr(name, "/.s.PGSQL.") != NULL;
    if (talk->how != 0 && talk->port != DNS_PORT && !scope_matches(system_sockets, name) &&
        !is_among_own(talks, talk, own, peer))
        add_source(capture, is_postgresql ? "postgresql" : "socket", name, talk->how);
    free(own);
}

char *talks_conclude(struct talks *talks, struct capture *capture)
{
    for (size_t i = 0; i < talks->present.count; i++)
        weigh(talks, map_at(&talks->present, i), capture);
    char *doubt =
        talks->present.count >= MOST_ENDS ? xstrdup("it made too many connections") : NULL;
    map_free(&talks->present);
    if (talks->ends.count >= MOST_ENDS)
        map_free(&talks->ends);
    talks->stretch++;
    for (size_t i = 0; i < capture->source_count; i++) {
        const struct source *source = &capture->sources[i];
        capture->sent_on_socket |= source->sent;
        if (source->received && doubt == NULL)
            doubt = xasprintf("it got data from %s", source->name);
    }
    return doubt;
}

void talks_free(struct talks *talks)
{
    map_free(&talks->present);
    map_free(&talks->ends);
}
