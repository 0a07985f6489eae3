#include "sandbox/probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "sandbox/host.h"

static bool opened(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static bool can_read(const char *path)
{
    return opened(open(path, O_RDONLY | O_NONBLOCK));
}

static bool can_write(const char *path)
{
    return opened(open(path, O_WRONLY | O_NONBLOCK));
}

/* Asks without writing, for what is the user's. */
static bool may_change(const char *path)
{
    return access(path, W_OK) == 0;
}

static bool can_connect(const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    if (fd < 0)
        return false;
    bool connected = connect(fd, (const struct sockaddr *)address, size) == 0;
    close(fd);
    return connected;
}

static bool can_reach_port(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)strtoul(port, NULL, 10));
    return can_connect(&address, sizeof address);
}

static bool can_reach_socket(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return can_connect(&address, sizeof address);
}

static bool shares_processes(const char *gateways_space)
{
    char space[PATH_MAX] = "";
    return readlink(HOST_PROCESS_SPACE_LINK, space, sizeof space - 1) < 0 ||
           strcmp(space, gateways_space) == 0;
}

static const struct {
    const char *name;
    bool (*works)(const char *target);
} actions[] = {
    {"read", can_read},       {"write", can_write},         {"change", may_change},
    {"port", can_reach_port}, {"socket", can_reach_socket}, {"processes", shares_processes},
};

enum { CANNOT_RUN = 127 };

static int become(const char *preload, const char *sigint, char **command)
{
    char leave;
    if (read(STDIN_FILENO, &leave, 1) != 1)
        return 1;
    for (int fd = 0; fd < PROBE_OWN_FDS; fd++) {
        if (dup2(PROBE_PARKED_FD + fd, fd) < 0)
            close(fd);
        close(PROBE_PARKED_FD + fd);
    }
    if (*preload != '\0')
        setenv("LD_PRELOAD", preload, 1);
    signal(SIGINT, strcmp(sigint, "ignore") == 0 ? SIG_IGN : SIG_DFL);
    execvp(command[0], command);
    fprintf(stderr, "Cannot start %s in the sandbox: %s.\n", command[0], strerror(errno));
    return CANNOT_RUN;
}

int main(int argc, char **argv)
{
    int i = 1;
    for (; i + 1 < argc && strcmp(argv[i], "--") != 0; i += 2)
        for (size_t n = 0; n < sizeof actions / sizeof *actions; n++)
            if (strcmp(argv[i], actions[n].name) == 0)
                putchar(actions[n].works(argv[i + 1]) ? '1' : '0');
    putchar('\n');
    if (fflush(stdout) != 0)
        return 1;
    return i + 3 < argc ? become(argv[i + 1], argv[i + 2], argv + i + 3) : 0;
}
