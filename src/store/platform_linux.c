#include "store/platform.h"

#include <errno.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fs.h"

int platform_sealed_memory(size_t size)
{
    int fd = memfd_create("cellgate-trace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, (off_t)size) != 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0))
        fs_close(&fd);
    return fd;
}

void platform_wait(_Atomic uint32_t *word, uint32_t value, double seconds)
{
    time_t whole = (time_t)seconds;
    struct timespec limit = {whole, (long)((seconds - (double)whole) * 1e9)};
    syscall(SYS_futex, word, FUTEX_WAIT, value, seconds < 0 ? NULL : &limit);
}

void platform_wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

bool platform_peer_is_this_user(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

char *platform_root_of(pid_t process)
{
    return xasprintf("/proc/%d/root", (int)process);
}

static int64_t nanoseconds(int64_t seconds, int64_t rest)
{
    return (int64_t)((uint64_t)seconds * 1000000000 + (uint64_t)rest);
}

struct platform_moment platform_now(void)
{
    struct timespec fine;
    struct timespec coarse;
    clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
    clock_gettime(CLOCK_REALTIME, &fine);
    return (struct platform_moment){nanoseconds(fine.tv_sec, fine.tv_nsec),
                                    nanoseconds(coarse.tv_sec, coarse.tv_nsec)};
}

int64_t platform_birth_ns(int folder, const char *name)
{
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) != 0 ||
        !(status.stx_mask & STATX_BTIME))
        return 0;
    return nanoseconds(status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

bool platform_clone(int from, int to)
{
    return ioctl(to, FICLONE, from) == 0;
}

/* Not the lowest, since a cell may have to wait for a lock that the thread holds. */
void platform_lower_priority(void)
{
    enum { NICENESS = 10 };
    setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), NICENESS);
}

bool platform_copy(int from, int to, int64_t size)
{
    if (platform_clone(from, to))
        return ftruncate(to, size) == 0;
    for (off_t offset = 0; offset < size;) {
        ssize_t copied = sendfile(to, from, &offset, (size_t)(size - offset));
        if (copied == 0)
            errno = ENODATA;
        if (copied <= 0 && errno != EINTR)
            return false;
    }
    return true;
}

/* A read lease is refused while there are writers. One who comes meanwhile raises the signal. */
enum writers platform_writers(int fd)
{
    if (fcntl(fd, F_SETSIG, SIGURG) != 0)
        return WRITERS_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return WRITERS_NONE;
}

/* Starting a page's write-back protects it again. */
void platform_rearm_mappings(int fd)
{
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
}

bool platform_try_lock(int fd, short type, int first_byte, int count)
{
    struct flock lock = {.l_type = type, .l_start = first_byte, .l_len = count};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

int64_t platform_find_lock(int fd, int first_byte, int count)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = first_byte, .l_len = count};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_start : -1;
}
