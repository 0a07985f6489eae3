#include "ledger/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "process/proc_linux.h"

enum { SMALL_FILE = 4096 };

bool platform_is_network_folder(const char *path)
{
    static const uint32_t kinds[] = {
        0x00006969, /* NFS */
        0x0000517B, /* SMB */
        0xFF534D42, /* CIFS */
        0xFE534D42, /* SMB2 */
        0x65735546, /* FUSE: sshfs, GlusterFS, virtiofs, object stores */
        0x01021997, /* 9p */
        0x00C36400, /* Ceph */
        0x0BD00BD0, /* Lustre */
        0x47504653, /* GPFS */
        0x19830326, /* BeeGFS */
        0xAAD7AAEA, /* PanFS */
        0x18031977, /* WekaFS */
        0x20030528, /* OrangeFS */
        0x5346414F, /* OpenAFS */
        0x6B414653, /* kAFS */
        0x73757245, /* Coda */
        0x01161970, /* GFS2 */
        0x7461636F, /* OCFS2 */
        0x786F4256, /* VirtualBox */
        0xBACBACBC, /* VMware */
    };
    struct statfs status;
    if (statfs(path, &status) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((uint32_t)status.f_type == kinds[i])
            return true;
    return false;
}

/* The time of birth tells a file from a later one that was given its inode. */
char *platform_file_identity(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) != 0)
        return NULL;
    if ((status.stx_mask & STATX_BTIME) == 0)
        status.stx_btime = (struct statx_timestamp){0};
    return xasprintf("%llu %lld.%09u\n", (unsigned long long)status.stx_ino,
                     (long long)status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

static char *first_line(const char *path)
{
    struct buf text = {0};
    size_t size = fs_read_file(path, SMALL_FILE, &text) ? strcspn(buf_text(&text), "\n") : 0;
    char *line = size > 0 ? xmemdup(text.data, size) : NULL;
    buf_free(&text);
    return line;
}

char *platform_machine_id(void)
{
    return first_line("/etc/machine-id");
}

char *platform_boot_id(void)
{
    return first_line("/proc/sys/kernel/random/boot_id");
}

double platform_boot_time(void)
{
    struct timespec up;
    return clock_gettime(CLOCK_BOOTTIME, &up) == 0 ? clock_wall() - (double)up.tv_sec : 0;
}

int64_t platform_pid_space(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? (int64_t)status.st_ino : 0;
}

int64_t platform_process_start(int64_t pid)
{
    if (pid <= 0 || pid > INT32_MAX)
        return 0;
    if (kill((pid_t)pid, 0) != 0 && errno == ESRCH)
        return -1;
    char *path = xasprintf("/proc/%lld/stat", (long long)pid);
    struct buf text = {0};
    const char *stat = fs_read_file(path, SMALL_FILE, &text) ? buf_text(&text) : "";
    char state = *stat_text(stat, STAT_STATE);
    int64_t start = state == 'Z' || state == 'X' ? -1 : stat_number(stat, STAT_START);
    buf_free(&text);
    free(path);
    return start;
}

bool platform_hold_mark(int folder, int64_t number)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    return fcntl(folder, F_OFD_SETLK, &lock) == 0;
}

bool platform_mark_is_held(int folder, int64_t number)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
    return fcntl(folder, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

int platform_hold_file(const char *path)
{
    return open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

char *platform_path_of(int fd)
{
    char link[32];
    char path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, sizeof path);
    return size > 0 ? xmemdup(path, (size_t)size) : NULL;
}

double platform_birth_time(int fd)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME))
        return 0;
    return (double)status.stx_btime.tv_sec + status.stx_btime.tv_nsec / 1e9;
}
