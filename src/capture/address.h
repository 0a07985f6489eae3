/* The names of servers: socket addresses as text, and URLs without their secrets. */
#ifndef CELLGATE_CAPTURE_ADDRESS_H
#define CELLGATE_CAPTURE_ADDRESS_H

#include <stdbool.h>

#include "base/buf.h"

/*
 * From the tracer's hex. Adds an IP address, a socket's path, or nothing for a socket with no name.
 * Returns the port, or 0 when there is none.
 */
int address_add_host(struct buf *host, const char *hex);

struct url {
    char *kind;   /* its scheme, but "http" for https too */
    char *name;   /* with no user, password, query or fragment, and *** for what may be a token */
    char *origin; /* the same with no path */
    char *server; /* the host and port, in lower case */
};

/* False when it is no URL with a host. */
bool url_parse(const char *text, struct url *url);
void url_free(struct url *url);

#endif
