/* syscall(), which programs use for calls that their libc is too old to name. */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "trace/tracer.h"

enum { ARGUMENTS = 6 };

/* As struct open_how. */
struct open_request {
    uint64_t flags;
    uint64_t mode;
    uint64_t resolve;
};
enum { RESOLVES_IN_ROOT = 0x10 };

union argument {
    long number;
    const char *path;
    char *const *words;
    const struct open_request *request;
    const struct iocb *const *requests;
};

static long make_call(long number, const union argument *a)
{
    return RAW(number, a[0].number, a[1].number, a[2].number, a[3].number, a[4].number,
               a[5].number);
}

static long open_file(int folder, const char *path, long flags, long number,
                      const union argument *a)
{
    struct opening opening = before_open(folder, path, (int)flags);
    return after_open(opening, (int)make_call(number, a));
}

static struct opening before_openat2(int folder, const char *path, const struct open_request *how)
{
    while (how != NULL && (how->resolve & RESOLVES_IN_ROOT) && path != NULL && *path == '/')
        path++;
    return before_open(folder, path, how ? (int)how->flags : O_PATH);
}

INTERPOSE(int, openat2, (int at, const char *path, const struct open_request *how, size_t size))
{
    struct opening opening = before_openat2(at, path, how);
    return after_open(opening, NEXT_OR(openat2, (at, path, how, size),
                                       (int)RAW(SYS_openat2, at, path, how, size)));
}

static void before_submitting(const struct iocb *const *requests, long count)
{
    for (long i = 0; requests != NULL && i < count && requests[i] != NULL; i++) {
        int command = requests[i]->aio_lio_opcode;
        if (command == IOCB_CMD_PREAD || command == IOCB_CMD_PREADV)
            before_use((int)requests[i]->aio_fildes, USE_READ);
        else if (command == IOCB_CMD_PWRITE || command == IOCB_CMD_PWRITEV)
            before_use((int)requests[i]->aio_fildes, USE_WRITE);
    }
}

/* The calls that newer architectures have only in their `at` forms. */
static long make_old_call(long number, const union argument *a)
{
    switch (number) {
#ifdef SYS_open
    case SYS_open:
        return open_file(AT_FDCWD, a[0].path, a[1].number, number, a);
    case SYS_creat:
        return open_file(AT_FDCWD, a[0].path, O_WRONLY | O_CREAT | O_TRUNC, number, a);
    case SYS_link:
        return after_link((int)make_call(number, a), AT_FDCWD, a[0].path, AT_FDCWD, a[1].path);
    case SYS_symlink:
        return after_creation((int)make_call(number, a), AT_FDCWD, a[1].path);
    case SYS_mkdir:
        return after_creation((int)make_call(number, a), AT_FDCWD, a[0].path);
    case SYS_dup2:
        return forget_descriptor((int)make_call(number, a));
    case SYS_unlink:
    case SYS_rmdir:
        report_name(TRACE_WILL_REMOVE, AT_FDCWD, a[0].path);
        break;
    case SYS_rename:
        before_rename(AT_FDCWD, a[0].path, AT_FDCWD, a[1].path, 0);
        break;
    case SYS_stat:
    case SYS_lstat:
        report_status(AT_FDCWD, a[0].path, number == SYS_stat);
        break;
    case SYS_access:
    case SYS_readlink:
        report_test(AT_FDCWD, a[0].path, true);
        break;
    case SYS_getdents:
        before_listing((int)a[0].number);
        break;
    case SYS_fork:
        report_effect(TRACE_STARTED_PROCESS);
        break;
#endif
    default:
        break;
    }
    return make_call(number, a);
}

static void before_descriptor_call(long number, int fd, const union argument *a)
{
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        before_use(fd, USE_READ);
        break;
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_fallocate:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        before_use(fd, USE_WRITE);
        break;
    case SYS_sendfile:
        before_transfer((int)a[1].number, fd);
        break;
    case SYS_copy_file_range:
    case SYS_splice:
        before_transfer(fd, (int)a[2].number);
        break;
    case SYS_ftruncate:
        before_resize(fd, a[1].number);
        break;
    case SYS_mmap:
        before_map((int)a[4].number, (int)a[2].number, (int)a[3].number);
        break;
    case SYS_getdents64:
        before_listing(fd);
        break;
    case SYS_close:
        forget_descriptor(fd);
        break;
    case SYS_close_range:
        forget_descriptors();
        break;
    default:
        break;
    }
}

static long make_traced_call(long number, const union argument *a)
{
    int fd = (int)a[0].number;
    switch (number) {
    case SYS_openat:
        return open_file(fd, a[1].path, a[2].number, number, a);
    case SYS_openat2: {
        struct opening opening = before_openat2(fd, a[1].path, a[2].request);
        return after_open(opening, (int)make_call(number, a));
    }
    case SYS_linkat:
        return after_link((int)make_call(number, a), fd, a[1].path, (int)a[2].number, a[3].path);
    case SYS_symlinkat:
        return after_creation((int)make_call(number, a), (int)a[1].number, a[2].path);
    case SYS_mkdirat:
        return after_creation((int)make_call(number, a), fd, a[1].path);
    case SYS_dup3:
        return forget_descriptor((int)make_call(number, a));
    case SYS_execve:
        return exec_at(AT_FDCWD, a[0].path, a[1].words, a[2].words, 0);
    case SYS_execveat:
        return exec_at(fd, a[1].path, a[2].words, a[3].words, (int)a[4].number);
    case SYS_chdir:
        report_test(AT_FDCWD, a[0].path, true);
        return after_move((int)make_call(number, a));
    case SYS_fchdir:
        return after_move((int)make_call(number, a));
    case SYS_newfstatat:
    case SYS_statx:
        report_status(fd, a[1].path,
                      !(a[number == SYS_statx ? 2 : 3].number & AT_SYMLINK_NOFOLLOW));
        break;
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlinkat:
        report_test(fd, a[1].path, true);
        break;
    case SYS_unlinkat:
        report_name(TRACE_WILL_REMOVE, fd, a[1].path);
        break;
#ifdef SYS_renameat
    case SYS_renameat:
#endif
    case SYS_renameat2:
        before_rename(fd, a[1].path, (int)a[2].number, a[3].path,
                      number == SYS_renameat2 ? (unsigned)a[4].number : 0);
        break;
    case SYS_truncate:
        before_truncate(a[0].path, a[1].number);
        break;
    case SYS_clone:
        if (!(a[0].number & CLONE_THREAD))
            report_effect(TRACE_STARTED_PROCESS);
        break;
    case SYS_io_submit:
        before_submitting(a[2].requests, a[1].number);
        break;
    case SYS_seccomp:
        if ((fd == SECCOMP_SET_MODE_STRICT && a[1].number == 0) ||
            (fd == SECCOMP_SET_MODE_FILTER && a[2].number != 0))
            step_aside();
        break;
    case SYS_prctl:
        if (fd == PR_SET_SECCOMP)
            step_aside();
        break;
    case SYS_io_uring_setup:
    case SYS_io_uring_enter:
        if (number == SYS_io_uring_setup || claim_use(fd, USE_WRITE))
            report_blindness(BLIND_IO_URING, program_invocation_name);
        break;
    default:
        before_descriptor_call(number, fd, a);
    }
    return make_old_call(number, a);
}

INTERPOSE(long, syscall, (long number, ...))
{
    union argument arguments[ARGUMENTS];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < ARGUMENTS; i++)
        arguments[i].number = va_arg(rest, long);
    va_end(rest);
    return is_tracing() ? make_traced_call(number, arguments) : make_call(number, arguments);
}

long raw_call(long number, long a, long b, long c, long d, long e, long f)
{
    return NEXT(syscall)(number, a, b, c, d, e, f);
}
