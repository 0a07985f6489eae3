#include "sandbox/targets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fs.h"
#include "sandbox/host.h"

static char *make_file(struct targets *targets, const char *folder)
{
    char *path = xasprintf("%s/cellgate-selftest-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        free(path);
        return NULL;
    }
    close(fd);
    strv_add(&targets->made, path);
    return path;
}

/* In `preferred`, or else in the first shared temporary folder that will do. */
static char *make_file_outside(struct targets *targets, const char *root, const char *preferred)
{
    const char *folders[] = {preferred, "/tmp", "/var/tmp", "/dev/shm"};
    char *path = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && path == NULL; i++) {
        char *real = folders[i] ? realpath(folders[i], NULL) : NULL;
        if (real != NULL && fs_path_within(root, real) == NULL)
            path = make_file(targets, real);
        free(real);
    }
    return path;
}

/* Nobody accepts: a connection that waits in the backlog has got through. */
static int listen_on(struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (bind(fd, address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
                    getsockname(fd, address, &size) != 0))
        fs_close(&fd);
    return fd;
}

static char *make_port(struct targets *targets)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    targets->listeners[0] = listen_on((struct sockaddr *)&address, sizeof address);
    return targets->listeners[0] < 0 ? NULL : xasprintf("%d", ntohs(address.sin_port));
}

static char *make_socket(struct targets *targets, const char *beside)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (beside == NULL)
        return NULL;
    snprintf(address.sun_path, sizeof address.sun_path, "%s.socket", beside);
    targets->listeners[1] = listen_on((struct sockaddr *)&address, sizeof address);
    if (targets->listeners[1] < 0)
        return NULL;
    strv_add(&targets->made, address.sun_path);
    return xstrdup(address.sun_path);
}

static char *process_space(void)
{
    char space[PATH_MAX];
    ssize_t size = readlink(HOST_PROCESS_SPACE_LINK, space, sizeof space);
    return size > 0 ? xmemdup(space, (size_t)size) : NULL;
}

/* Takes `path`. */
static char *if_present(char *path)
{
    char *real = path ? realpath(path, NULL) : NULL;
    free(path);
    return real;
}

bool targets_make(struct targets *targets, const struct sandbox *sandbox)
{
    *targets = (struct targets){.listeners = {-1, -1}};
    const char *root = sandbox->workspace->root;
    char **of = targets->of;
    char *cache = fs_user_path(USER_CACHE, "");
    if (fs_path_within(root, cache) == NULL)
        fs_make_folders(cache, 0700);
    of[CHECK_WORKSPACE] = xstrdup(root);
    of[CHECK_TEMPORARY] = xstrdup("/tmp");
    of[CHECK_OUTSIDE] = make_file_outside(targets, root, cache);
    of[CHECK_HOST_TEMPORARY] = make_file_outside(targets, root, NULL);
    of[CHECK_LEDGER] = make_file(targets, sandbox->workspace->ledger);
    of[CHECK_CONNECTION_FILE] = if_present(xstrdup(sandbox->connection_file));
    of[CHECK_SETTINGS] = if_present(fs_user_path(USER_CONFIG, "config.json"));
    of[CHECK_GIT] = sandbox->stand_in ? NULL : if_present(xasprintf("%s/.git", root));
    of[CHECK_KERNEL] = if_present(xstrdup(HOST_KERNEL_SETTING));
    of[CHECK_PROCESSES] = process_space();
    of[CHECK_SOCKETS] = make_socket(targets, of[CHECK_HOST_TEMPORARY]);
    of[CHECK_NETWORK] = make_port(targets);
    free(cache);
    return of[CHECK_OUTSIDE] && of[CHECK_PROCESSES] && of[CHECK_SOCKETS] && of[CHECK_NETWORK];
}

void targets_remove(struct targets *targets)
{
    for (size_t i = 0; i < targets->made.count; i++)
        unlink(targets->made.items[i]);
    strv_free(&targets->made);
    for (size_t i = 0; i < CHECK_COUNT; i++)
        replace_string(&targets->of[i], NULL);
    for (size_t i = 0; i < COUNT_OF(targets->listeners); i++)
        fs_close(&targets->listeners[i]);
}
