#include "linger/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fs.h"

/* An address holds 107 bytes, and homes on clusters are deep, so the folder is named by descriptor.
 */
static int open_socket(const char *path, bool listens)
{
    char *parent = fs_parent(path);
    int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", folder,
             path + strlen(parent));
    const struct sockaddr *at = (struct sockaddr *)&address;
    bool is_open =
        fd >= 0 && (listens ? bind(fd, at, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                            : connect(fd, at, sizeof address) == 0);
    int cause = errno;
    if (!is_open)
        fs_close(&fd);
    fs_close(&folder);
    free(parent);
    errno = cause;
    return fd;
}

int platform_listen(const char *path)
{
    return open_socket(path, true);
}

int platform_connect(const char *path)
{
    return open_socket(path, false);
}

bool platform_peer_is_equal(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
        return false;
    char *path = xasprintf("/proc/%d/ns/pid", (int)peer.pid);
    struct stat ours;
    struct stat theirs;
    bool is_equal = stat("/proc/self/ns/pid", &ours) == 0 && stat(path, &theirs) == 0 &&
                    ours.st_ino == theirs.st_ino;
    free(path);
    return is_equal;
}
