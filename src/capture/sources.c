#include "capture/sources.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "capture/address.h"
#include "versions/scope.h"

enum { MOST_ENDS = 200000, MOST_SOURCES = 256, MOST_URLS = 100, MOST_HOSTS = 16, DNS_PORT = 53 };

/* One end of a connection. Its key is its own address, a newline and its peer's. */
struct end {
    int64_t stretch;     /* the latest that used it */
    struct url database; /* that it leads to, if a runner said so */
};

/* Its use in this stretch, under the same key. */
struct talk {
    unsigned how; /* TRACE_SENT and TRACE_RECEIVED */
    uint64_t owner;
    char *own;
    char *host; /* the peer's IP address or path, and "" when it has no name */
    int port;   /* the peer's; 0 for a Unix socket */
};

struct request {
    struct url *urls;
    size_t url_count;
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

static char *join(const char *host, int port)
{
    return port != 0 ? xasprintf("%s:%d", host, port) : xstrdup(host);
}

static void on_talk(struct talks *talks, const struct event *event)
{
    struct buf own_host = {0};
    struct buf host = {0};
    int own_port = address_add_host(&own_host, event->second);
    int port = address_add_host(&host, event->path);
    char *own = join(buf_text(&own_host), own_port);
    char *peer = join(buf_text(&host), port);
    char *key = xasprintf("%s\n%s", own, peer);
    struct talk *talk = map_get(&talks->present, key, sizeof *talk);
    if (talk->own == NULL)
        *talk = (struct talk){
            .owner = event->owner, .own = xstrdup(own), .host = buf_take(&host), .port = port};
    talk->how |= event->seen.mode;
    ((struct end *)map_get(&talks->all->ends, key, sizeof(struct end)))->stretch =
        talks->all->stretch;
    free(key);
    free(peer);
    free(own);
    buf_free(&host);
    buf_free(&own_host);
}

static void on_resolved(struct talks *talks, const struct event *event)
{
    struct buf address = {0};
    struct buf host = {0};
    address_add_host(&address, event->path);
    text_add_one_line(&host, event->second, strlen(event->second));
    for (size_t i = 0; i < host.size; i++)
        host.data[i] = (char)tolower((unsigned char)host.data[i]);
    struct strv *hosts = map_get(&talks->all->hosts, buf_text(&address), sizeof *hosts);
    for (size_t i = hosts->count; i-- > 0;)
        if (text_is(host.data, hosts->items[i]) || (i == 0 && hosts->count == MOST_HOSTS))
            strv_remove(hosts, i);
    /* An IPv6 address stands for itself, and has brackets in a URL. */
    if (strchr(buf_text(&host), ':') == NULL)
        strv_add(hosts, buf_text(&host));
    buf_free(&host);
    buf_free(&address);
}

/* What the peer can be called, with the best name last. libcurl never looks up localhost. */
static void list_servers(const struct talks *talks, const struct talk *talk, struct strv *servers)
{
    if (text_is(talk->host, "127.0.0.1") || text_is(talk->host, "[::1]"))
        strv_push(servers, join("localhost", talk->port));
    strv_push(servers, join(talk->host[0] ? talk->host : talk->own, talk->port));
    const struct strv *hosts = talk->port != 0 ? map_find(&talks->all->hosts, talk->host) : NULL;
    for (size_t i = 0; hosts != NULL && i < hosts->count; i++)
        strv_push(servers, join(hosts->items[i], talk->port));
}

/* The connection was made just now, and keeps the name for the cells that use it later. */
static void name_database(struct talks *talks, const char *server, struct url *url)
{
    bool found = false;
    for (size_t i = talks->present.count; i-- > 0 && !found;) {
        const struct talk *talk = map_at(&talks->present, i);
        struct strv servers = {0};
        list_servers(talks, talk, &servers);
        found = talk->host[0] != '\0' && strv_contains(&servers, server);
        strv_free(&servers);
        if (found) {
            struct end *end = map_get(&talks->all->ends, map_key(talk), sizeof *end);
            url_free(&end->database);
            end->database = *url;
        }
    }
    if (!found)
        url_free(url);
}

/* Past MOST_URLS of one server, its origin stands for the rest. */
static void name_request(struct talks *talks, const char *server, struct url *url)
{
    struct request *request = map_get(&talks->requests, server, sizeof *request);
    bool known = request->url_count > MOST_URLS;
    for (size_t i = 0; i < request->url_count && !known; i++)
        known = strcmp(request->urls[i].name, url->name) == 0;
    if (request->url_count == MOST_URLS)
        replace_string(&url->name, xstrdup(url->origin));
    if (known)
        url_free(url);
    else
        ARRAY_ADD(request->urls, request->url_count, *url);
}

static void on_named(struct talks *talks, const struct event *event)
{
    struct url url;
    if (!url_parse(event->path, &url))
        return;
    const char *server = event->second[0] != '\0' ? event->second : url.server;
    if (text_is(url.kind, "http") || text_is(url.kind, "ftp"))
        name_request(talks, server, &url);
    else
        name_database(talks, server, &url);
}

void talks_add(struct talks *talks, const struct event *event)
{
    if (event->kind == TRACE_TALKED && talks->present.count < MOST_ENDS)
        on_talk(talks, event);
    else if (event->kind == TRACE_RESOLVED && talks->all->hosts.count < MOST_ENDS)
        on_resolved(talks, event);
    else if (event->kind == TRACE_NAMED && talks->requests.count < MOST_ENDS)
        on_named(talks, event);
}

/*
 * A Unix socket's client has no address, so all connections to one path look alike, and its server
 * may since have been replaced by one outside. So that must have been heard from just now: in this
 * stretch, between cells, or in the cell before.
 */
static bool is_among_own(const struct talks *talks, const struct talk *talk)
{
    enum { RECENT_STRETCHES = 2 };
    char *key = xasprintf("%s\n%s", strchr(map_key(talk), '\n') + 1, talk->own);
    const struct end *other = map_find(&talks->all->ends, key);
    free(key);
    return other != NULL && (talk->port != 0 || !(talk->how & TRACE_RECEIVED) ||
                             talks->all->stretch - other->stretch <= RECENT_STRETCHES);
}

/* `positions` has one more than each source's position, by its name. */
struct gathering {
    struct capture *capture;
    struct map positions;
};

static void add_source(struct gathering *gathering, const char *kind, const char *name,
                       unsigned how)
{
    struct capture *capture = gathering->capture;
    if (capture->source_count >= MOST_SOURCES && map_find(&gathering->positions, name) == NULL) {
        kind = "socket";
        name = "(further servers)";
    }
    int64_t *position = map_number(&gathering->positions, name);
    if (*position == 0) {
        capture_add_source(capture, kind, name, false, false);
        *position = (int64_t)capture->source_count;
    }
    capture->sources[*position - 1].sent |= (how & TRACE_SENT) != 0;
    capture->sources[*position - 1].received |= (how & TRACE_RECEIVED) != 0;
}

static const char *kind_of(const struct talk *talk)
{
    static const struct {
        int port;
        const char *kind;
    } usual[] = {{80, "http"},    {443, "http"},   {5432, "postgresql"},
                 {3306, "mysql"}, {6379, "redis"}, {27017, "mongodb"}};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (talk->port == usual[i].port)
            return usual[i].kind;
    return strstr(talk->host, "/.s.PGSQL.") != NULL ? "postgresql" : "socket";
}

static void weigh(const struct talks *talks, const struct talk *talk, struct gathering *gathering)
{
    if (talk->owner != 0 && talk->owner == talks->all->excused)
        return;
    if (talk->how == 0 || talk->port == DNS_PORT || scope_matches(system_sockets, talk->host) ||
        is_among_own(talks, talk))
        return;
    const struct end *end = map_find(&talks->all->ends, map_key(talk));
    if (end != NULL && end->database.name != NULL) {
        add_source(gathering, end->database.kind, end->database.name, talk->how);
        return;
    }
    struct strv servers = {0};
    list_servers(talks, talk, &servers);
    bool named = false;
    for (size_t i = 0; i < servers.count; i++) {
        const struct request *request = map_find(&talks->requests, servers.items[i]);
        for (size_t j = 0; request != NULL && j < request->url_count; j++)
            add_source(gathering, request->urls[j].kind, request->urls[j].name, talk->how);
        named |= request != NULL;
    }
    if (!named)
        add_source(gathering, kind_of(talk), servers.items[servers.count - 1], talk->how);
    strv_free(&servers);
}

void talks_free(struct talks *talks)
{
    for (size_t i = 0; i < talks->present.count; i++) {
        struct talk *talk = map_at(&talks->present, i);
        free(talk->own);
        free(talk->host);
    }
    map_free(&talks->present);
    for (size_t i = 0; i < talks->requests.count; i++) {
        struct request *request = map_at(&talks->requests, i);
        for (size_t j = 0; j < request->url_count; j++)
            url_free(&request->urls[j]);
        free(request->urls);
    }
    map_free(&talks->requests);
}

void connections_free(struct connections *connections)
{
    for (size_t i = 0; i < connections->ends.count; i++)
        url_free(&((struct end *)map_at(&connections->ends, i))->database);
    map_free(&connections->ends);
    for (size_t i = 0; i < connections->hosts.count; i++)
        strv_free(map_at(&connections->hosts, i));
    map_free(&connections->hosts);
}

char *talks_conclude(struct talks *talks, struct capture *capture, bool is_job)
{
    struct gathering gathering = {.capture = capture};
    for (size_t i = 0; i < talks->present.count; i++)
        weigh(talks, map_at(&talks->present, i), &gathering);
    map_free(&gathering.positions);
    char *doubt =
        talks->present.count >= MOST_ENDS ? xstrdup("it made too many connections") : NULL;
    talks_free(talks);
    if (talks->all->ends.count >= MOST_ENDS || talks->all->hosts.count >= MOST_ENDS)
        connections_free(talks->all);
    talks->all->stretch += !is_job;
    for (size_t i = 0; i < capture->source_count; i++) {
        const struct source *source = &capture->sources[i];
        capture->sent_on_socket |= source->sent;
        if (source->received && doubt == NULL)
            doubt = xstrdup("it got data from a server");
    }
    return doubt;
}
