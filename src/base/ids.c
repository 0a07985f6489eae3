#include "base/ids.h"

#include <stdio.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "base/log.h"

void id_uuid(char id[UUID_SIZE])
{
    uuid_t uuid;
    uuid_generate_random(uuid);
    uuid_unparse_lower(uuid, id);
}

void id_short(char letter, char id[SHORT_ID_SIZE])
{
    unsigned char b[6];
    if (getentropy(b, sizeof b) != 0)
        fatal("the system gives no random numbers");
    snprintf(id, SHORT_ID_SIZE, "%c-%02x%02x%02x%02x%02x%02x", letter, b[0], b[1], b[2], b[3], b[4],
             b[5]);
}
