/*
 * Talk through sockets. Each end of a connection reports both addresses, so that the gateway can
 * tell a server outside from a connection that has traced processes at both ends.
 */
#include <errno.h>
#include <netdb.h>

#include "trace/tracer.h"

struct address {
    struct sockaddr_storage bytes;
    socklen_t size;
};

static void spell(const struct address *address, char text[TRACE_ADDRESS_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = (const unsigned char *)&address->bytes;
    for (size_t i = 0; i < address->size && i < sizeof address->bytes; i++) {
        *text++ = digits[bytes[i] >> 4];
        *text++ = digits[bytes[i] & 0xF];
    }
    *text = '\0';
}

static bool is_unnamed(const struct address *address)
{
    return address->size <= sizeof address->bytes.ss_family;
}

/* SO_PEERNAME still answers when the connection has ended with data left to read. */
static bool find_peer(int fd, const struct address *local, struct address *peer)
{
    *peer = (struct address){.size = sizeof peer->bytes};
    if (RAW(SYS_getpeername, fd, &peer->bytes, &peer->size) == 0)
        return true;
    peer->size = local->size;
    return local->bytes.ss_family != AF_UNIX &&
           RAW(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERNAME, &peer->bytes, &peer->size) == 0;
}

static bool is_stream(int fd)
{
    int type = 0;
    socklen_t size = sizeof type;
    return RAW(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

/* `given` is the address that the call named, or NULL. */
static SELDOM bool report_ends(int fd, enum use use, const struct address *given)
{
    struct address local = {.size = sizeof local.bytes};
    struct address peer;
    /* Netlink and its like talk to the kernel. */
    if (RAW(SYS_getsockname, fd, &local.bytes, &local.size) != 0 ||
        (local.bytes.ss_family != AF_UNIX && local.bytes.ss_family != AF_INET &&
         local.bytes.ss_family != AF_INET6))
        return true;
    if (!find_peer(fd, &local, &peer)) {
        if (is_stream(fd) || (given == NULL && use == USE_WRITE))
            return false;
        peer = given ? *given : (struct address){0};
    }
    /* A socket pair is a pipe by another name. */
    if (is_unnamed(&local) && is_unnamed(&peer))
        return true;
    char texts[2][TRACE_ADDRESS_TEXT_SIZE];
    spell(&peer, texts[0]);
    spell(&local, texts[1]);
    bool is_no_source = note_submission() || is_plumbing();
    mode_t how = is_no_source || is_importing() ? 0 : use == USE_READ ? TRACE_RECEIVED : TRACE_SENT;
    send_event(TRACE_TALKED, &(struct stat){.st_mode = how}, texts[0], texts[1], false);
    return how != 0 || is_no_source;
}

bool report_talk(int fd, enum use use)
{
    return report_ends(fd, use, NULL);
}

/* A datagram can go anywhere, with no connection. */
static ssize_t after_sending_to(ssize_t result, int fd, const void *to, socklen_t size)
{
    struct address given = {.size = size};
    if (result < 0 || to == NULL || size > sizeof given.bytes || !claim_use(fd, USE_WRITE))
        return result;
    int saved = errno;
    memcpy(&given.bytes, to, size);
    report_ends(fd, USE_WRITE, &given);
    errno = saved;
    return result;
}

INTERPOSE(ssize_t, sendto,
          (int fd, const void *from, size_t n, int f, const struct sockaddr *to, socklen_t size))
{
    before_use(fd, USE_WRITE);
    return after_sending_to(NEXT(sendto)(fd, from, n, f, to, size), fd, to, size);
}

INTERPOSE(ssize_t, sendmsg, (int fd, const struct msghdr *message, int f))
{
    before_use(fd, USE_WRITE);
    ssize_t result = NEXT(sendmsg)(fd, message, f);
    return result < 0 ? result
                      : after_sending_to(result, fd, message->msg_name, message->msg_namelen);
}

INTERPOSE(int, sendmmsg, (int fd, struct mmsghdr *messages, unsigned n, int f))
{
    before_use(fd, USE_WRITE);
    int result = NEXT(sendmmsg)(fd, messages, n, f);
    if (result > 0)
        after_sending_to(0, fd, messages->msg_hdr.msg_name, messages->msg_hdr.msg_namelen);
    return result;
}

INTERPOSE(int, getaddrinfo,
          (const char *host, const char *service, const void *hints, struct addrinfo **found))
{
    int result = NEXT(getaddrinfo)(host, service, hints, found);
    if (result != 0 || host == NULL || !is_tracing())
        return result;
    for (const struct addrinfo *each = *found; each != NULL; each = each->ai_next) {
        struct address address = {.size = each->ai_addrlen};
        char text[TRACE_ADDRESS_TEXT_SIZE];
        if (address.size > sizeof address.bytes)
            continue;
        memcpy(&address.bytes, each->ai_addr, address.size);
        spell(&address, text);
        send_event(TRACE_RESOLVED, &(struct stat){0}, text, host, false);
    }
    return result;
}

/* For runners: before a request over HTTP, or just after connecting to a database. */
EXPORTED void cellgate_trace_name_source(const char *url, const char *server);
void cellgate_trace_name_source(const char *url, const char *server)
{
    send_event(TRACE_NAMED, &(struct stat){0}, url, server, false);
}

/* Container engines work on files for whoever asks through their socket. */
INTERPOSE(int, connect, (int fd, const struct sockaddr *address, socklen_t size))
{
    static const char *const engines[] = {"/docker.sock", "/podman.sock", "/containerd.sock"};
    int result = NEXT(connect)(forget_descriptor(fd), address, size);
    if (result != 0 || address->sa_family != AF_UNIX)
        return result;
    for (size_t i = 0; i < sizeof engines / sizeof *engines; i++)
        if (memmem(address, size, engines[i], strlen(engines[i])) != NULL)
            report_blindness(BLIND_CONTAINER, engines[i]);
    return result;
}

#define RECEIVES(type, name, parameters, arguments)                                                \
    PRECEDE(type, name, parameters, arguments, before_use(fd, USE_READ))

/* clang-format off */
PRECEDE(ssize_t, send, (int fd, const void *from, size_t n, int f), (fd, from, n, f),
        before_use(fd, USE_WRITE))
RECEIVES(ssize_t, recv, (int fd, void *to, size_t n, int f), (fd, to, n, f))
RECEIVES(ssize_t, __recv_chk, (int fd, void *to, size_t n, size_t room, int f),
         (fd, to, n, room, f))
RECEIVES(ssize_t, recvfrom, (int fd, void *to, size_t n, int f, void *from, void *size),
         (fd, to, n, f, from, size))
RECEIVES(ssize_t, __recvfrom_chk,
         (int fd, void *to, size_t n, size_t room, int f, void *from, void *size),
         (fd, to, n, room, f, from, size))
RECEIVES(ssize_t, recvmsg, (int fd, struct msghdr *message, int f), (fd, message, f))
RECEIVES(int, recvmmsg, (int fd, struct mmsghdr *messages, unsigned n, int f, void *patience),
         (fd, messages, n, f, patience))
/* clang-format on */
