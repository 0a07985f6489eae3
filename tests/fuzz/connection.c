/* Connection files: one that is accepted has everything that binding needs. */
#include "wire/connection.h"
#include "base/alloc.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xmemdup(data, size);
    struct connection connection = {0};
    char *problem = connection_parse(&connection, text, size);
    for (enum channel channel = 0; problem == NULL && channel < CHANNEL_COUNT; channel++) {
        assert(connection.key != NULL && connection.scheme != NULL);
        char *endpoint = connection_endpoint(&connection, channel);
        assert(strstr(endpoint, connection.ipc ? "ipc://" : "tcp://") == endpoint);
        free(endpoint);
    }
    connection_free(&connection);
    free(problem);
    free(text);
    return 0;
}
