/* The socket of a kernel that can linger. A port implements this file. */
#ifndef CELLGATE_LINGER_PLATFORM_H
#define CELLGATE_LINGER_PLATFORM_H

#include <stdbool.h>

/* Each gives a non-blocking descriptor, or -1 with errno. The path may be of any length. */
int platform_listen(const char *path);
int platform_connect(const char *path);
/* Whether the other end is this user's, and is in no sandbox or container that this process is not.
 */
bool platform_peer_is_equal(int socket);

#endif
