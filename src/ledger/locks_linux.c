/*
 * SQLite takes POSIX locks, and closing any descriptor of a file drops all that the process holds
 * on it. The gateway opens whichever files the cells touch, and a hard link makes any of those the
 * database. So SQLite's locks are taken on an open file description instead: one for each file,
 * since its connections expect to share them. They end when SQLite itself closes the file.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "ledger/platform.h"

struct holder {
    dev_t device;
    ino_t inode;
    int fd;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct holder *holders;
static size_t holder_count;

static struct holder *find_holder(const struct stat *file)
{
    for (size_t i = 0; i < holder_count; i++)
        if (holders[i].device == file->st_dev && holders[i].inode == file->st_ino)
            return &holders[i];
    return NULL;
}

/* -1 when there is none to be had. */
static int holder_of(int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return -1;
    pthread_mutex_lock(&mutex);
    const struct holder *holder = find_holder(&file);
    int held = holder ? holder->fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (holder == NULL && held >= 0)
        ARRAY_ADD(holders, holder_count, (struct holder){file.st_dev, file.st_ino, held});
    pthread_mutex_unlock(&mutex);
    return held;
}

static int control_file(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command != F_GETLK && command != F_SETLK && command != F_SETLKW)
        return fcntl(fd, command, argument);
    int held = holder_of(fd);
    if (held < 0)
        return -1;
    ((struct flock *)argument)->l_pid = 0;
    if (command == F_GETLK)
        return fcntl(held, F_OFD_GETLK, argument);
    return fcntl(held, command == F_SETLK ? F_OFD_SETLK : F_OFD_SETLKW, argument);
}

static int close_file(int fd)
{
    struct stat file;
    pthread_mutex_lock(&mutex);
    struct holder *holder = fstat(fd, &file) == 0 ? find_holder(&file) : NULL;
    if (holder != NULL) {
        /* A child that has yet to start its program still shares the description. */
        fcntl(holder->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        close(holder->fd);
        *holder = holders[--holder_count];
    }
    pthread_mutex_unlock(&mutex);
    return close(fd);
}

static void replace_calls(void)
{
    sqlite3_vfs *system = sqlite3_vfs_find("unix");
    system->xSetSystemCall(system, "close", (sqlite3_syscall_ptr)close_file);
    system->xSetSystemCall(system, "fcntl", (sqlite3_syscall_ptr)control_file);
}

void platform_secure_locks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, replace_calls);
}
