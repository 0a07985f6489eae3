"""Programs that start others in unusual ways, or leave the tracer little room."""

import pytest

from support.filing import compile_c, run, sees

pytestmark = pytest.mark.debian


def call(workspace, source, *flags):
    """The program is named like a library, and so is no data file."""
    program = compile_c(workspace.outside / "program.so", source, *flags)
    return f"import subprocess; subprocess.run([{program!r}], check=True)"


@pytest.mark.parametrize(
    "enter",
    [
        'posix_spawn_file_actions_addchdir_np(&a, "sub")',
        'posix_spawn_file_actions_addfchdir_np(&a, open("sub", O_RDONLY))',
        'posix_spawn_file_actions_addopen(&a, 9, "sub", O_RDONLY, 0);'
        "posix_spawn_file_actions_addfchdir_np(&a, 9)",
    ],
)
def test_the_file_actions_of_a_spawn(workspace, kernel, enter):
    workspace.write("sub/old", "old")
    workspace.write("old", "another")
    workspace.write("sub/tool", "#!/bin/sh\necho out; echo error >&2").chmod(0o755)
    source = f"""int main(void) {{
        posix_spawn_file_actions_t a;
        posix_spawn_file_actions_init(&a);
        {enter};
        posix_spawn_file_actions_addopen(&a, 1, "old", O_WRONLY | O_TRUNC, 0);
        posix_spawn_file_actions_addopen(&a, 2, "new", O_WRONLY | O_CREAT, 0600);
        pid_t child;
        return posix_spawn(&child, "./tool", &a, NULL, (char *[]){{"x", NULL}}, environ) ||
               wait(NULL) != child;
    }}"""
    sees(kernel, call(workspace, source), read=["sub/tool"], written=["sub/old", "sub/new"])
    workspace.cli("restore", "sub")
    assert (workspace / "sub/old").read_text() == "old" and not (workspace / "sub/new").exists()


FILTERED = """
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#define FORBID(call) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), \\
    BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)
int main(int count, char **words) {
    if (count > 1)
        return fputs("child", fopen(words[1], "w")) < 0;
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), FORBID(getcwd),
        FORBID(readlinkat), FORBID(socket), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    char *environment[] = {getenv("LD_PRELOAD") - strlen("LD_PRELOAD="),
        getenv("_CELLGATE_TRACE") - strlen("_CELLGATE_TRACE="), NULL};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || INSTALL || open("in", O_RDONLY) < 0)
        return 1;
    if (fork() == 0)
        execve(words[0], (char *[]){"x", "a", NULL}, environment);
    int status = 1;
    wait(&status);
    /* As libc does inside `system`. */
    int (*unseen_spawn)() = dlsym(dlopen("libc.so.6", RTLD_NOW), "posix_spawn");
    unseen_spawn(&(pid_t){0}, words[0], NULL, NULL, (char *[]){"x", "b", NULL}, environ);
    return status != 0 || wait(&status) < 0 || status != 0;
}"""


@pytest.mark.parametrize(
    "install",
    [
        "prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)",
        "syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)",
    ],
)
def test_it_steps_aside_for_a_seccomp_filter(workspace, kernel, install):
    workspace.write("in", "x")
    source = FILTERED.replace("INSTALL", install)
    record = run(kernel, call(workspace, source)).record
    assert (sorted(record["files_written"]), record["evidence"]) == (["a", "b"], "partial")
    assert "restricts its own system calls" in record["evidence_reason"]
    sees(kernel, "pass")


def test_the_smallest_stack_is_enough(workspace, kernel):
    workspace.write("real/in", "x")
    (workspace / "link").symlink_to("real")
    (workspace / "last").symlink_to("link/in")
    source = """#include <dirent.h>
    #include <limits.h>
    #include <pthread.h>
    static void *work(void *unused) {
        open("last", O_RDONLY), access("link/absent", 0), opendir("link");
        return (void *)(long)rename("link/in", "link/out");
    }
    int main(void) {
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
        return pthread_create(&thread, &small, work, NULL) || pthread_join(thread, NULL);
    }"""
    sees(kernel, call(workspace, source, "-pthread"), ["real/in"], ["real/out"], ["real/in"])


def test_a_library_in_a_namespace_of_its_own(workspace, kernel):
    make = '__attribute__((constructor)) void make(void) { close(creat("made", 0600)); }'
    library = compile_c(workspace.outside / "apart.so", make, "-shared", "-fPIC")
    source = f"""#include <dlfcn.h>
    int main(void) {{ return dlmopen(LM_ID_NEWLM, "{library}", RTLD_NOW) == NULL; }}"""
    sees(kernel, call(workspace, source), written=["made"], evidence="partial")
