"""
glibc's calls on files, up to 2.43: what each must be recorded as, or why it is left alone.

A row is the names of calls that take the same arguments, and C that makes the call as `f`. There,
`old` is a file, `in` a folder and `b` a buffer; `fd` and `s` are `old`, open to read and write.
"""

READS = {
    "open open64 __open_2 __open64_2": 'f("old", O_RDONLY)',
    "openat openat64 __openat_2 __openat64_2": 'f(AT_FDCWD, "old", O_RDONLY)',
    "fopen fopen64": 'f("old", "r")',
    "freopen freopen64": 'f("old", "r", stdin)',
    "read __read_chk": "f(fd, b, 1, 1)",
    "pread pread64 __pread_chk __pread64_chk": "f(fd, b, 1, 0L, 1)",
    "readv preadv preadv64 preadv2 preadv64v2": "f(fd, &piece, 1, 0L, 0)",
    "aio_read aio_read64": "f(&request); await(&request)",
    "mmap mmap64": "f(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0L)",
    "sendfile sendfile64": "f(ends[1], fd, NULL, 1)",
    "splice copy_file_range": "f(fd, NULL, ends[1], NULL, 1, 0)",
    "fread fread_unlocked": "f(b, 1, 1, s)",
    "__fread_chk __fread_unlocked_chk": "f(b, 1, 1, 1, s)",
    "fgets fgets_unlocked fgetws fgetws_unlocked": "f(b, 2, s)",
    "__fgets_chk __fgets_unlocked_chk __fgetws_chk __fgetws_unlocked_chk": "f(b, 9, 2, s)",
    "fgetc getc fgetc_unlocked getc_unlocked _IO_getc __uflow __underflow getw": "f(s)",
    "fgetwc getwc fgetwc_unlocked getwc_unlocked": "f(s)",
    "getchar getchar_unlocked getwchar getwchar_unlocked": "dup2(fd, 0); f()",
    "getdelim __getdelim": "f(&(char *){0}, &(size_t){0}, 10, s)",
    "getline": "f(&(char *){0}, &(size_t){0}, s)",
    "fscanf vfscanf __isoc99_fscanf __isoc99_vfscanf": 'f(s, "x", b)',
    "fwscanf vfwscanf __isoc99_fwscanf __isoc99_vfwscanf": 'f(s, L"x", b)',
    "scanf vscanf __isoc99_scanf __isoc99_vscanf": 'dup2(fd, 0); f("x", b)',
    "wscanf vwscanf __isoc99_wscanf __isoc99_vwscanf": 'dup2(fd, 0); f(L"x", b)',
}

WRITES = {
    "creat creat64": 'f("old", 0600)',
    "openat2": 'f(AT_FDCWD, "old", (long[3]){O_WRONLY | O_TRUNC}, 24L)',
    "syscall": 'f((long)SYS_write, (long)fd, "x", 1L)',
    "truncate truncate64": 'f("old", 1L)',
    "ftruncate ftruncate64": "f(fd, 1L)",
    "fallocate fallocate64": "f(fd, 0, 0L, 9L)",
    "posix_fallocate posix_fallocate64": "f(fd, 0L, 9L)",
    "write pwrite pwrite64": 'f(fd, "x", 1, 0L)',
    "writev pwritev pwritev64 pwritev2 pwritev64v2": "f(fd, &piece, 1, 0L, 0)",
    "aio_write aio_write64": "f(&request); await(&request)",
    "lio_listio lio_listio64": "f(LIO_WAIT, &(struct aiocb *){&request}, 1, NULL)",
    "fwrite fwrite_unlocked": 'f("x", 1, 1, s)',
    "fputs fputs_unlocked": 'f("x", s)',
    "fputws fputws_unlocked": 'f(L"x", s)',
    "fputc putc fputc_unlocked putc_unlocked _IO_putc putw": "f('x', s)",
    "fputwc putwc fputwc_unlocked putwc_unlocked": "f('x', s)",
    "__overflow": "f(s, 'x')",
    "fflush fflush_unlocked fclose": "unseen_putc('x', s); f(s); _exit(0)",
    "fprintf vfprintf": 'f(s, "x", b)',
    "__fprintf_chk __vfprintf_chk": 'f(s, 0, "x", b)',
    "fwprintf vfwprintf": 'f(s, L"x", b)',
    "__fwprintf_chk __vfwprintf_chk": 'f(s, 0, L"x", b)',
    "dprintf vdprintf": 'f(fd, "x", b)',
    "__dprintf_chk __vdprintf_chk": 'f(fd, 0, "x", b)',
    "puts printf vprintf": 'dup2(fd, 1); f("x", b)',
    "__printf_chk __vprintf_chk": 'dup2(fd, 1); f(0, "x", b)',
    "putchar putchar_unlocked": "dup2(fd, 1); f('x')",
}

# Each makes one file, whose name starts with `new`.
CREATES = {
    "mkstemp mkstemp64 mkostemp mkostemp64 mkstemps mkstemps64 mkostemps mkostemps64": (
        'f(strcpy(b, "newXXXXXX"), 0, 0)'
    ),
    "mkdtemp": 'f(strcpy(b, "newXXXXXX")); creat(strcat(b, "/f"), 0600)',
    "mkdir": 'f("new", 0700); creat("new/f", 0600)',
    "mkdirat": 'f(AT_FDCWD, "new", 0700); creat("new/f", 0600)',
    "mknod": 'f("new", S_IFREG | 0600, 0L)',
    "mknodat": 'f(AT_FDCWD, "new", S_IFREG | 0600, 0L)',
    "__xmknod": 'f(0, "new", S_IFREG | 0600, &(dev_t){0})',
    "__xmknodat": 'f(0, AT_FDCWD, "new", S_IFREG | 0600, &(dev_t){0})',
    "link symlink": 'f("old", "new")',
    "symlinkat": 'f("old", AT_FDCWD, "new")',
    "linkat": 'f(AT_FDCWD, "old", AT_FDCWD, "new", 0)',
}

DELETES = {
    "unlink remove": 'f("old")',
    "unlinkat": 'f(AT_FDCWD, "old", 0)',
    "rename": 'f("old", "in/new")',
    "renameat renameat2": 'f(AT_FDCWD, "old", AT_FDCWD, "in/new", 0)',
}

# Each asks for `absent`.
TESTS = {
    "stat stat64 lstat lstat64 realpath": 'f("absent", b)',
    "__xstat __xstat64 __lxstat __lxstat64": 'f(1, "absent", b)',
    "fstatat fstatat64": 'f(AT_FDCWD, "absent", b, 0)',
    "__fxstatat __fxstatat64": 'f(1, AT_FDCWD, "absent", b, 0)',
    "statx": 'f(AT_FDCWD, "absent", 0, 0xFFF, b)',
    "access eaccess euidaccess canonicalize_file_name chdir rmdir": 'f("absent", 0)',
    "faccessat": 'f(AT_FDCWD, "absent", 0, 0)',
    "readlink __readlink_chk": 'f("absent", b, 9, 9)',
    "readlinkat __readlinkat_chk": 'f(AT_FDCWD, "absent", b, 9, 9)',
    "__realpath_chk": 'f("absent", b, sizeof b)',
    "fchdir": 'chdir("in"); access("x", 0); f(open("..", O_PATH)); access("absent", 0)',
    "dlopen": 'f("./absent", RTLD_NOW)',
    "execve execv execvp execvpe": 'f("./absent", (char *[]){"x", NULL}, environ)',
    "execl execlp execle": 'f("./absent", "x", NULL, environ)',
    "execveat": 'f(AT_FDCWD, "absent", (char *[]){"x", NULL}, environ, 0)',
    "posix_spawn posix_spawnp": 'f(b, "./absent", NULL, NULL, (char *[]){"x", NULL}, environ)',
    "system": 'clearenv(); f("test -e absent")',
    "popen": 'clearenv(); pclose((FILE *)f("test -e absent", "r"))',
}

# Each lists `in`.
LISTS = {
    "opendir": 'f("in")',
    "fdopendir": 'f(open("in", O_RDONLY))',
    "getdents64 getdirentries getdirentries64": 'f(open("in", O_RDONLY), b, sizeof b, &(long){0})',
    "readdir readdir64": 'f(unseen_opendir("in"))',
    "readdir_r readdir64_r": 'f(unseen_opendir("in"), b, &(void *){0})',
    "scandir scandir64": 'f("in", b, NULL, NULL)',
    "scandirat scandirat64": 'f(AT_FDCWD, "in", b, NULL, NULL)',
    "glob glob64": 'f("in/*", 0, NULL, b)',
    "ftw ftw64": 'f("in", nothing, 4)',
    "nftw nftw64": 'f("in", nothing, 4, FTW_CHDIR)',
    "fts_read fts64_read": 'for (FTS *t = fts_open((char *[]){"in", 0}, FTS_PHYSICAL, 0); f(t);)',
}

# Wrapped as well, and tested with what they are for.
FOLLOWED = {
    "they end what a descriptor or a listing stood for": (
        "close closefrom close_range closedir pclose dup2 dup3 rewinddir seekdir fts_close"
        " fts64_close"
    ),
    "they talk to a server": (
        "connect getaddrinfo send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg __recv_chk"
        " __recvfrom_chk"
    ),
    "they start or load what may be untraceable": "fexecve _Fork dlmopen prctl",
    "they are later forms of calls above": (
        "pidfd_spawn pidfd_spawnp __isoc23_fscanf __isoc23_vfscanf __isoc23_scanf __isoc23_vscanf"
        " __isoc23_fwscanf __isoc23_vfwscanf __isoc23_wscanf __isoc23_vwscanf"
    ),
}

# Shell patterns.
LEFT_ALONE = {
    "they change no content": "*chmod* *chown* *utime* *xattr *sync* readahead",
    "they ask about an open file or a disk": "fstat fstat64 __fxstat* *statfs* *statvfs* ustat",
    "they make no file that counts": "mkfifo* mktemp tmpfile* shm_* sem_* *mq_* *pt openpty",
    "they use no file": (
        "get_current_dir_name *memstream fmemopen fopencookie *sscanf *swscanf"
        " pidfd_open *eventfd_* *pthread_* process_vm_*"
    ),
    "they only prepare or follow up a wrapped call": (
        "fdopen fts*_open posix_spawn_file_actions_* posix_spawnattr_* dirfd telldir dirname"
        " glob_pattern_p globfree* fcloseall"
    ),
    "they use files of the system": "catopen iconv_open openlog",
    "they need privileges": "open_by_handle_at open_tree fsopen",
    "no header names them": "_IO_* __open __open64 __read __write __pread64 __pwrite64 __vfscanf",
    "they ask about a stream": "__freadable __freading",
}
