#include "capture/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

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

int address_add_host(struct buf *host, const char *hex)
{
    enum { MAPPED_PREFIX = 12 };
    union address address;
    size_t size = decode(hex, &address);
    char text[INET6_ADDRSTRLEN];
    const struct in6_addr *six = &address.six.sin6_addr;
    if (address.any.sa_family == AF_INET) {
        buf_puts(host, inet_ntop(AF_INET, &address.four.sin_addr, text, sizeof text));
    } else if (address.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(six)) {
        buf_puts(host, inet_ntop(AF_INET, six->s6_addr + MAPPED_PREFIX, text, sizeof text));
    } else if (address.any.sa_family == AF_INET6) {
        buf_printf(host, "[%s]", inet_ntop(AF_INET6, six, text, sizeof text));
    } else {
        add_socket_path(host, &address, size);
        return 0;
    }
    return ntohs(address.four.sin_port);
}

static int count_classes(const char *text, size_t size)
{
    return (strcspn(text, LOWER) < size) + (strcspn(text, UPPER) < size) +
           (strcspn(text, DIGITS) < size);
}

static bool has_mixed_run(const char *text, const char *alphabet, size_t shortest, int classes)
{
    for (size_t size = 0; *text != '\0'; text += size ? size : 1) {
        size = strspn(text, alphabet);
        if (size >= shortest && count_classes(text, size) >= classes)
            return true;
    }
    return false;
}

/* Webhooks and shared links carry their secret in the path, as a long run that is no word. */
static bool may_be_token(const char *segment)
{
    enum { SHORTEST_PLAIN = 20, SHORTEST_WITH_DASHES = 32 };
    return has_mixed_run(segment, LOWER UPPER DIGITS, SHORTEST_PLAIN, 2) ||
           has_mixed_run(segment, LOWER UPPER DIGITS "-_", SHORTEST_WITH_DASHES, 3) ||
           has_mixed_run(segment, "abcdef" DIGITS "-", SHORTEST_WITH_DASHES, 2);
}

static void add_path(struct buf *name, const char *path)
{
    while (*path == '/') {
        size_t size = strcspn(++path, "/?#;");
        char *segment = xmemdup(path, size);
        buf_putc(name, '/');
        if (may_be_token(segment))
            buf_puts(name, "***");
        else
            text_add_one_line(name, segment, size);
        free(segment);
        path += size;
    }
}

static char *server_of(const char *scheme, const char *authority)
{
    static const char *const ports[][2] = {
        {"http", "80"}, {"https", "443"}, {"ftp", "21"}, {"postgresql", "5432"}, {"mysql", "3306"}};
    const char *colon = strrchr(authority, ':');
    for (size_t i = 0; i < COUNT_OF(ports) && (colon == NULL || strchr(colon, ']')); i++)
        if (strcmp(scheme, ports[i][0]) == 0)
            return xasprintf("%s:%s", authority, ports[i][1]);
    return xstrdup(authority);
}

static char *lowered(const char *text, size_t size)
{
    struct buf lower = {0};
    text_add_one_line(&lower, text, size);
    for (size_t i = 0; i < lower.size; i++)
        lower.data[i] = (char)tolower((unsigned char)lower.data[i]);
    return buf_take(&lower);
}

bool url_parse(const char *text, struct url *url)
{
    size_t scheme_size = strspn(text, LOWER UPPER DIGITS);
    if (scheme_size == 0 || !text_starts_with(text + scheme_size, "://"))
        return false;
    const char *start = text + scheme_size + strlen("://");
    const char *end = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    start = at ? at + 1 : start;
    if (start == end)
        return false;
    char *scheme = lowered(text, scheme_size);
    char *authority = lowered(start, (size_t)(end - start));
    *url = (struct url){.kind = xstrdup(text_is(scheme, "https") ? "http" : scheme),
                        .origin = xasprintf("%s://%s", scheme, authority),
                        .server = server_of(scheme, authority)};
    struct buf name = {0};
    buf_puts(&name, url->origin);
    add_path(&name, end);
    url->name = buf_take(&name);
    free(authority);
    free(scheme);
    return true;
}

void url_free(struct url *url)
{
    free(url->kind);
    free(url->name);
    free(url->origin);
    free(url->server);
    *url = (struct url){0};
}
