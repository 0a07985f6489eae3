/*
 * A value's own code runs as it is serialised. This keeps that code from doing, a second time and
 * off the record, anything that lasts. It guards against accidents; the sandbox is the boundary.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "runners/saver/internal.h"

/* clang-format off */
static const int allowed[] = {
    SYS_read, SYS_write, SYS_futex, SYS_mmap, SYS_munmap, SYS_brk, SYS_mremap, SYS_mprotect,
    SYS_madvise, SYS_readv, SYS_writev, SYS_pread64, SYS_sendto, SYS_lseek, SYS_close, SYS_fstat,
    SYS_newfstatat, SYS_statx, SYS_readlinkat, SYS_faccessat, SYS_getdents64, SYS_getcwd, SYS_fcntl,
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_uname,
    SYS_sysinfo, SYS_getrusage, SYS_times, SYS_prlimit64, SYS_getrandom, SYS_clock_gettime,
    SYS_gettimeofday, SYS_clock_nanosleep, SYS_nanosleep, SYS_pselect6, SYS_ppoll, SYS_sched_yield,
    SYS_sched_getaffinity, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    SYS_restart_syscall, SYS_exit, SYS_exit_group,
#ifdef SYS_stat
    SYS_stat, SYS_lstat, SYS_readlink, SYS_access, SYS_poll, SYS_select, SYS_time,
#endif
};
/* clang-format on */

enum { ALLOWED_COUNT = sizeof allowed / sizeof allowed[0] };

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))

bool seal_process(void)
{
    /* Falls through to the refusal, or jumps past it. */
    struct sock_filter ending[] = {
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 2),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    enum { ENDING_COUNT = sizeof ending / sizeof ending[0] };
    struct sock_filter steps[1 + ALLOWED_COUNT + ENDING_COUNT] = {LOAD(nr)};
    for (int i = 0; i < ALLOWED_COUNT; i++)
        steps[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i],
                                                    ALLOWED_COUNT - i + ENDING_COUNT - 2, 0);
    for (int i = 0; i < ENDING_COUNT; i++)
        steps[1 + ALLOWED_COUNT + i] = ending[i];
    struct sock_fprog program = {sizeof steps / sizeof steps[0], steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}
