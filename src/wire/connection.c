#include "wire/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/ids.h"
#include "base/json.h"
#include "base/text.h"

enum { FILE_LIMIT = 1 << 20, HIGHEST_PORT = 65535, Z85_KEY_SIZE = 40 };

const char *const channel_names[CHANNEL_COUNT] = {"shell", "control", "stdin", "iopub", "hb"};

/* -1 when the value is no port. People and scripts also write 5555.0 and "5555". */
static int read_port(const json_t *value)
{
    double number = json_is_number(value) ? json_number_value(value) : -1;
    char *rest = NULL;
    if (json_string_length(value) > 0)
        number = strtod(json_string_value(value), &rest);
    bool valid = (rest == NULL || *rest == '\0') && number >= 0 && number <= HIGHEST_PORT;
    return valid && number == (int)number ? (int)number : -1;
}

static char *read_ports(struct connection *connection, const json_t *file)
{
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        char *key = xasprintf("%s_port", channel_names[channel]);
        const json_t *value = json_object_get(file, key);
        free(key);
        connection->ports[channel] = read_port(value);
        if (connection->ports[channel] < 0)
            return xasprintf("%s_port %s", channel_names[channel],
                             value ? "must be a number from 1 to 65535, or 0 for any"
                                   : "is missing");
    }
    return NULL;
}

static char *read_text(char **field, const json_t *file, const char *key, const char *otherwise)
{
    const json_t *value = json_object_get(file, key);
    if (value != NULL && !json_is_null(value) && !json_is_string(value))
        return xasprintf("%s must be a string", key);
    *field = xstrdup(json_is_string(value) ? json_string_value(value) : otherwise);
    return NULL;
}

static char *read_curve(struct connection *connection, const json_t *file)
{
    char *problem = read_text(&connection->curve_secret, file, "curve_secretkey", NULL);
    if (problem != NULL)
        return problem;
    if (connection->curve_secret == NULL && json_text(file, "curve_publickey") != NULL)
        return xstrdup("it has curve_publickey, but curve_secretkey is missing");
    if (connection->curve_secret != NULL && strlen(connection->curve_secret) != Z85_KEY_SIZE)
        return xstrdup("curve_secretkey must be 40 characters of Z85");
    return NULL;
}

char *connection_parse(struct connection *connection, const char *text, size_t size)
{
    *connection = (struct connection){0};
    char *problem = NULL;
    char *transport = NULL;
    json_t *file = json_parse_file(text, size, JSON_REPAIRING, &problem);
    if (file == NULL)
        return problem;
    const struct {
        char **field;
        const char *key, *otherwise;
    } texts[] = {
        {&transport, "transport", "tcp"},
        {&connection->address, "ip", "127.0.0.1"},
        {&connection->key, "key", NULL},
        {&connection->scheme, "signature_scheme", "hmac-sha256"},
    };
    problem = read_ports(connection, file);
    for (size_t i = 0; problem == NULL && i < COUNT_OF(texts); i++)
        problem = read_text(texts[i].field, file, texts[i].key, texts[i].otherwise);
    connection->ipc = text_is(transport, "ipc");
    if (problem == NULL && !connection->ipc && !text_is(transport, "tcp"))
        problem = xasprintf("transport must be tcp or ipc, not \"%s\"", transport);
    if (problem == NULL && connection->key == NULL)
        problem = xstrdup("key is missing; an empty one turns signing off");
    if (problem == NULL)
        problem = read_curve(connection, file);
    free(transport);
    json_decref(file);
    return problem;
}

char *connection_load(struct connection *connection, const char *path)
{
    *connection = (struct connection){0};
    struct buf text = {0};
    char *problem = fs_read_file(path, FILE_LIMIT, &text)
                        ? connection_parse(connection, buf_text(&text), text.size)
                        : xstrdup(strerror(errno));
    buf_free(&text);
    if (problem != NULL)
        replace_string(&problem, xasprintf("connection file %s: %s", path, problem));
    return problem;
}

void connection_free(struct connection *connection)
{
    free(connection->address);
    free(connection->key);
    free(connection->scheme);
    free(connection->curve_secret);
    *connection = (struct connection){0};
}

json_t *connection_to_json(const struct connection *connection)
{
    char *folder = connection->ipc && connection->address[0] != '/' ? realpath(".", NULL) : NULL;
    char *address =
        xasprintf("%s%s%s", folder ? folder : "", folder ? "/" : "", connection->address);
    json_t *file =
        json_pack("{ss so ss ss ss*}", "transport", connection->ipc ? "ipc" : "tcp", "ip",
                  json_from_text(address), "key", connection->key, "signature_scheme",
                  connection->scheme, "curve_secretkey", connection->curve_secret);
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        char *key = xasprintf("%s_port", channel_names[channel]);
        json_object_set_new(file, key, json_integer(connection->ports[channel]));
        free(key);
    }
    free(address);
    free(folder);
    return file;
}

void connection_invent(struct connection *connection)
{
    char key[UUID_SIZE];
    id_uuid(key);
    *connection = (struct connection){
        .address = xstrdup("127.0.0.1"), .key = xstrdup(key), .scheme = xstrdup("hmac-sha256")};
}

bool connection_lacks_ports(const struct connection *connection)
{
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        if (connection->ports[channel] == 0)
            return true;
    return false;
}

char *connection_save(const struct connection *connection, const char *path)
{
    struct buf text = {0};
    json_t *file = connection_to_json(connection);
    json_t *given = fs_read_file(path, FILE_LIMIT, &text) ? json_parse_text(buf_text(&text)) : NULL;
    json_object_update_missing(file, given);
    buf_free(&text);
    json_add_value(&text, file);
    char *real = realpath(path, NULL);
    char *problem = NULL;
    if (!fs_make_parents(path, 0700) ||
        !fs_replace_file(real ? real : path, text.data, text.size, 0600))
        problem = xasprintf("cannot write the connection file %s: %s", path, strerror(errno));
    free(real);
    json_decref(given);
    json_decref(file);
    buf_free(&text);
    return problem;
}

char *connection_endpoint(const struct connection *connection, enum channel channel)
{
    const char *address = connection->address;
    if (connection->ipc)
        return xasprintf("ipc://%s-%d", address, connection->ports[channel]);
    /* ZeroMQ binds to addresses and interfaces, never to names. */
    if (strcmp(address, "localhost") == 0)
        address = "127.0.0.1";
    return xasprintf("tcp://%s:%d", address, connection->ports[channel]);
}
