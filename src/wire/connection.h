/* A Jupyter connection file. */
#ifndef CELLGATE_WIRE_CONNECTION_H
#define CELLGATE_WIRE_CONNECTION_H

#include "base/json.h"

enum channel {
    CHANNEL_SHELL,
    CHANNEL_CONTROL,
    CHANNEL_STDIN,
    CHANNEL_IOPUB,
    CHANNEL_HEARTBEAT,
    CHANNEL_COUNT
};

/* As the file spells them before "_port". */
extern const char *const channel_names[CHANNEL_COUNT];

struct connection {
    bool ipc;
    char *address;
    int ports[CHANNEL_COUNT]; /* 0 until one is picked */
    char *key;                /* empty for no signing */
    char *scheme;             /* hmac-HASH */
    char *curve_secret;       /* NULL for no encryption */
};

/* Return NULL, or a sentence that names the cause. Free the connection either way. */
char *connection_load(struct connection *connection, const char *path);
char *connection_parse(struct connection *connection, const char *text, size_t size);
/* For a kernel that is given no file yet: loopback, a new key, and no ports. */
void connection_invent(struct connection *connection);
/* Puts the ports in the file, which is made if need be. */
char *connection_save(const struct connection *connection, const char *path);
bool connection_lacks_ports(const struct connection *connection);
void connection_free(struct connection *connection);
/* As a file holds it, but for what only clients need. It means the same in any folder. */
json_t *connection_to_json(const struct connection *connection);

char *connection_endpoint(const struct connection *connection, enum channel channel);

#endif
