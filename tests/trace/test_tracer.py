"""The tracer changes nothing that a program does, and owns up to what it cannot see."""

import os
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from support import Workspace
from support.filing import compile_c, run, sees

pytestmark = pytest.mark.debian


def call(program):
    return f"import subprocess; subprocess.run([{program!r}], check=True)"


@pytest.fixture
def build(request, shared_workspace):
    """Compiles a program where it is no data file, so that running it lists nothing."""
    folder = shared_workspace.home / ".local/bin"
    folder.mkdir(parents=True, exist_ok=True)
    return lambda source, *flags: compile_c(folder / request.node.originalname, source, *flags)


def test_errno_descriptors_and_bad_pointers(shared_workspace, shared_kernel, build):
    shared_workspace.write("errno.txt", "x")
    source = """int main(void) {
        errno = EDOM;
        int fd = open("errno.txt", O_RDWR | O_CREAT, 0600);
        if (fd != 3 || write(fd, "y", 1) != 1 || rename("errno.txt", "errno2.txt") || errno != EDOM)
            return 1;
        if (open((char *)1, O_WRONLY | O_TRUNC) != -1 || errno != EFAULT)
            return 2;
        if (rename("errno2.txt", (char *)1) != -1 || errno != EFAULT || unlink(NULL) != -1)
            return 3;
        for (fd = 0; fd < 1024; fd++)
            close(fd);
        return open("after-closing.txt", O_WRONLY | O_CREAT, 0600);
    }"""
    written = ["errno2.txt", "after-closing.txt"]
    sees(shared_kernel, call(build(source)), written=written, deleted=["errno.txt"])


def test_signal_handlers_and_forks(shared_workspace, shared_kernel, build):
    shared_workspace.write("busy.txt", "x")
    source = """
    static void on_alarm(int n) { close(open("busy.txt", O_RDONLY)); }
    int main(void) {
        fork(), fork();
        signal(SIGALRM, on_alarm);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
        for (int i = 0; i < 10000; i++)
            if (close(open("busy.txt", O_RDONLY)) != 0)
                return 1;
        for (int status; wait(&status) > 0;)
            if (status != 0)
                return 2;
    }"""
    sees(shared_kernel, call(build(source)), read=["busy.txt"])


def test_syscall(shared_workspace, shared_kernel, build):
    for name in ("raw-in", "raw-out", "raw-gone"):
        shared_workspace.write(name, name)
    source = """int main(void) {
        syscall(SYS_openat, AT_FDCWD, "raw-in", O_RDONLY);
        syscall(SYS_write, syscall(SYS_openat, AT_FDCWD, "raw-out", O_RDWR), "new", 3);
        return syscall(SYS_unlinkat, AT_FDCWD, "raw-gone", 0);
    }"""
    sees(shared_kernel, call(build(source)), ["raw-in"], ["raw-out"], ["raw-gone"])
    shared_workspace.cli("restore", "raw-out")
    assert (shared_workspace / "raw-out").read_text() == "raw-out"


def test_a_sanitized_program_starts(shared_kernel, build):
    program = build('int main(void) { fclose(fopen("asan.txt", "w")); }', "-fsanitize=address")
    for env in (None, {}):
        code = f"import subprocess; subprocess.run([{program!r}], env={env}, check=True)"
        sees(shared_kernel, code, written=["asan.txt"])


GO_NOTE = """__attribute__((section(".note.go.buildid"), aligned(4), used))
    static const struct { int name, size, type; char owner[4], id[4]; }
    note = {4, 4, 4, "Go", "id"};"""


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("setuid", "raised privileges"),
        ("go", "Go program"),
        ("io_uring", "io_uring"),
        ("docker", "runs containers"),
        ("script", "statically linked"),
    ],
)
def test_untraceable(shared_kernel, build, kind, reason):
    body = "syscall(SYS_io_uring_setup, 0, NULL);" if kind == "io_uring" else ""
    source = (GO_NOTE if kind == "go" else "") + f"int main(void) {{ {body} return 0; }}"
    program = Path(build(source, *["-static"] * (kind == "script")))
    renamed = program.with_name(kind)
    if kind == "script":
        renamed.write_text(f"#!{program}\n")
    else:
        program.rename(renamed)
    renamed.chmod(0o4755 if kind == "setuid" else 0o755)
    result = sees(shared_kernel, call(str(renamed)), evidence="partial")
    assert reason in result.record["evidence_reason"]


@pytest.mark.parametrize(
    "start", ["subprocess.Popen([P]).pid", "os.posix_spawn(P, [P], os.environ)"]
)
def test_an_untraceable_job_counts_while_it_runs(workspace, kernel, start):
    program = compile_c(workspace.outside / "job", "int main(void) { pause(); }", "-static")
    other = workspace.start()
    for each in (kernel, other):
        run(each, f"import os, subprocess; P = {program!r}; job = {start}")
    stop = "os.kill(job, 9); os.waitpid(job, 0)"
    sees(other, stop, evidence="partial")
    assert "still runs and is statically linked" in run(kernel, "pass").record["evidence_reason"]
    sees(other, "pass")
    sees(kernel, stop, evidence="partial")
    sees(kernel, "pass")


def test_a_library_that_finds_libc_first(workspace, kernel):
    source = 'void make(void) { close(creat("deep.txt", 0600)); }'
    library = compile_c(workspace.outside / "deep.so", source, "-shared", "-fPIC")
    probe = "import ctypes, os\ntry: ctypes.CDLL('/absent.so', os.RTLD_DEEPBIND)\nexcept OSError: 0"
    sees(kernel, probe)
    load = f"ctypes.CDLL({library!r}, os.RTLD_DEEPBIND).make()"
    sees(kernel, load, written=["deep.txt"], evidence="partial")
    assert "RTLD_DEEPBIND" in run(kernel, "pass").record["evidence_reason"]
    assert kernel.run("os._exit(1)").state == "worker_died"
    sees(kernel, "pass")


def test_dlopen_still_knows_its_caller(shared_workspace, shared_kernel):
    folder = shared_workspace.outside
    compile_c(folder / "inner.so", "", "-shared")
    source = '#include <dlfcn.h>\nint load(void) { return dlopen("inner.so", RTLD_NOW) != NULL; }'
    outer = compile_c(folder / "outer.so", source, "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN")
    assert sees(shared_kernel, f"import ctypes; ctypes.CDLL({outer!r}).load()").value == "1"


@pytest.mark.needs("unshare")
def test_a_child_in_a_network_of_its_own(shared_kernel):
    code = "import subprocess; subprocess.run(['unshare', '-rn', 'touch', 'apart'], check=True)"
    sees(shared_kernel, code, written=["apart"], evidence="partial")


def test_a_scribble_on_the_shared_memory_is_survived(workspace, kernel):
    code = """
        import ctypes
        line = next(line for line in open('/proc/self/maps') if 'cellgate-trace' in line)
        start, end = (int(number, 16) for number in line.split()[0].split('-'))
        ctypes.memset(start, 0x41, end - start)
    """
    assert run(kernel, code).record["evidence"] == "partial"
    assert kernel.run("import os; os._exit(1)").state == "worker_died"
    run(kernel, "pass")
    sees(kernel, "open('a', 'w').close()", written=["a"])


def test_the_users_preload_stays(workspace):
    library = compile_c(workspace.outside / "mine.so", "int mine(void) { return 7; }", "-shared")
    options = "verify_asan_link_order=0:" + workspace.env["ASAN_OPTIONS"]
    kernel = workspace.start(env={"LD_PRELOAD": library, "ASAN_OPTIONS": options})
    code = "import ctypes; open('a', 'w').close(); ctypes.CDLL(None).mine()"
    assert sees(kernel, code, written=["a"]).value == "7"


def test_a_kernel_inside_a_cell(workspace, kernel):
    workspace.cli("install", "--language", "python", "--python", sys.executable)
    code = """
        from jupyter_client.manager import KernelManager
        manager = KernelManager(kernel_name='cellgate-python')
        manager.start_kernel()
        client = manager.client()
        client.start_channels()
        client.wait_for_ready()
        reply = client.execute("open('inner', 'w').close()", reply=True)
        manager.shutdown_kernel()
        print(reply['metadata']['cellgate']['files_written'])
    """
    workspace.write("outer.py", textwrap.dedent(code))
    result = run(kernel, "import subprocess, sys; subprocess.run([sys.executable, 'outer.py'])")
    assert "['inner']" in result.stdout
    assert "another cellgate kernel" in result.record["evidence_reason"]


@pytest.mark.parametrize("ending", ["shutdown", "kill"])
def test_a_detached_job_outlives_the_kernel(workspace, kernel, ending):
    workspace.write("result", "old")
    workspace.execute("mkfifo", "go", "done")
    job = "echo > done; read x < go; echo new > result; cat result > copy; rm result; echo > done"
    code = f"""
        import subprocess
        subprocess.Popen(['sh', '-c', {job!r}], start_new_session=True, stderr=open('err', 'w'))
        open('done').read()
    """
    run(kernel, code)
    getattr(kernel, ending)()
    workspace.execute("sh", "-c", "echo > go; cat done")
    assert (workspace / "copy").read_text() == "new\n"
    assert not (workspace / "result").exists() and (workspace / "err").read_text() == ""


@pytest.fixture
def moved_prefix(installed_program, tmp_path):
    return Path(shutil.copytree(installed_program.parents[1], tmp_path / "with space"))


def test_a_prefix_with_a_space(moved_prefix):
    with Workspace(program=moved_prefix / "bin/cellgate") as workspace:
        result = sees(workspace.start(), "import os; os.system('echo > a')", written=["a"])
        assert result.stderr == ""


@pytest.mark.parametrize("damage", [os.remove, lambda path: path.write_text("not a library" * 99)])
def test_a_tracer_that_cannot_load(moved_prefix, damage):
    damage(next(moved_prefix.rglob("cellgate_trace?.so")))
    with Workspace(program=moved_prefix / "bin/cellgate") as workspace:
        kernel = workspace.start()
        result = sees(kernel, "open('a', 'w').close(); 6 * 7", evidence="none")
        assert result.value == "42" and "tracer did not load" in result.stderr
        assert sees(kernel, "pass", evidence="none").stderr == ""


RUNNER = """
import json, sys
print('{"type": "ready"}', flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "code" not in request:
        break
    done = {"type": "done", "id": request["id"], "exit_code": 0, "cancelled": False, "error": None}
    print(json.dumps({"type": "started", "id": request["id"], "count": 1}))
    exec(request["code"])
    print(json.dumps(done), flush=True)
"""


def start_outside_runner(workspace, **settings):
    workspace.write("runner.py", RUNNER)
    return workspace.start(runner=f"{sys.executable} runner.py", **settings)


def test_an_outside_runner_is_traced_and_may_report(workspace):
    workspace.write("seen", "x")
    kernel = start_outside_runner(workspace)
    code = "open('seen').read(); done['files_read'] = ['./seen', 'x/../told', '/data/far']"
    sees(kernel, code, read=["seen", "told", "/data/far"])


def test_a_remote_runner_has_only_its_word(workspace):
    kernel = start_outside_runner(workspace, remote=True)
    assert sees(kernel, "open('a', 'w').close()", evidence="none").stderr == ""
    sees(kernel, "done['files_read'] = ['é' * 1024]", read=["é" * 1024], evidence="partial")
    for invalid in (["a"] * 257, ["a" * 1025], [""], [1], "a", ["a\0b"]):
        result = kernel.run(f"done['files_read'] = {invalid!r}")
        assert (result.state, result.record["files_read"]) == ("capture_failed", [])
