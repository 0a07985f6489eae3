#include "process/platform.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RANGE_CLOEXEC = 1 << 2, USUAL_FD_LIMIT = 1024 };

void platform_tie_group(const int tether[2], int signal_number)
{
    /*
     * When one end of a pipe closes, the kernel signals the owner of the other. With the group as
     * owner of both ends, no process has to survive to clean up.
     */
    for (int end = 0; end < 2; end++) {
        fcntl(tether[end], F_SETOWN, -getpid());
        fcntl(tether[end], F_SETSIG, signal_number);
        fcntl(tether[end], F_SETFL, O_ASYNC);
    }
    prctl(PR_SET_PDEATHSIG, signal_number);
}

void platform_close_on_exec_from(int lowest_fd)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, lowest_fd, ~0U, RANGE_CLOEXEC) == 0)
        return;
#endif
    for (int fd = lowest_fd; fd < USUAL_FD_LIMIT; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
}

int platform_watch_process(int pid)
{
#ifdef SYS_pidfd_open
    return (int)syscall(SYS_pidfd_open, pid, 0);
#else
    return -1;
#endif
}

void platform_die_with_parent(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void platform_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}
