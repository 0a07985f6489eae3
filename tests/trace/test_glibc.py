"""The tracer sees every call of glibc's on files, and goes along with any glibc from 2.28 on."""

import fnmatch
import re
import subprocess
from pathlib import Path

import glibc_calls as calls
import pytest

from support import PROGRAM, needs, places
from support.filing import compile_c, run, sees

pytestmark = pytest.mark.debian

KINDS = ("READS", "WRITES", "CREATES", "DELETES", "TESTS", "LISTS")
ROWS = {
    name: (kind, code)
    for kind in KINDS
    for names, code in getattr(calls, kind).items()
    for name in names.split()
}
ABOUT_FILES = re.compile(
    r"open|creat(64)?$|link|rename|dir|stat(at|x|v?fs)?(64)?$|access|trunc|mk[sdofn]|exec[lv]|spawn"
    r"|(?<!th)read(?!er)|write|scanf|glob|ftw|fallocate|chmod|chown|utime|xattr|tmpfile|sendfile"
)
PROGRAM_START = """
#include <aio.h>
#include <dlfcn.h>
#include <fts.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/uio.h>
static int nothing() { return 0; }
static void await(const struct aiocb *request) { aio_suspend(&request, 1, NULL); }
int main(int count, char **words) {
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    long (*unseen_putc)() = dlsym(libc, "putc"), (*unseen_opendir)() = dlsym(libc, "opendir");
    long (*f)() = dlsym(RTLD_DEFAULT, words[1]);
    static char b[8192] __attribute__((aligned(16)));
    int ends[2], fd = open("old", O_RDWR);
    FILE *s = fdopen(fd, "r+");
    struct iovec piece = {b, 1};
    struct aiocb request = {fd, LIO_WRITE, .aio_buf = b, .aio_nbytes = 1};
    pipe(ends);
"""


def symbols(library, defined=True):
    """The functions that a library defines or needs, each with its version or ''."""
    option = "--defined-only" if defined else "--undefined-only"
    lines = subprocess.check_output(["nm", "-D", option, library], text=True).splitlines()
    names = [line.split()[-1] for line in lines if line.split()[-2] in "TWUi"]
    return [(name.partition("@")[0], name.partition("@")[2].lstrip("@")) for name in names]


@pytest.fixture(scope="module")
def tracer():
    return next(PROGRAM.parent.glob(".libs/cellgate_trace?.so"))


@pytest.fixture(scope="module")
def caller(shared_workspace):
    cases = (f'if (!strcmp(words[1], "{n}")) {{ {code}; }}' for n, (_, code) in ROWS.items())
    return compile_c(shared_workspace.outside / "call.so", PROGRAM_START + "\n".join(cases) + "}")


@pytest.mark.parametrize("kind", KINDS)
def test_each_call_is_recorded(shared_workspace, shared_kernel, caller, kind):
    missed = []
    for name in (name for name, row in ROWS.items() if row[0] == kind):
        shared_workspace.write(f"{name}/old", "old")
        shared_workspace.write(f"{name}/in/file", "")
        code = (
            f"import subprocess; subprocess.run([{caller!r}, {name!r}], cwd={name!r}, check=True)"
        )
        record = run(shared_kernel, code).record
        seen = {
            "READS": record["files_read"] == [f"{name}/old"],
            "WRITES": record["files_written"] == [f"{name}/old"],
            "CREATES": [path[: len(name) + 4] for path in record["files_written"]]
            == [f"{name}/new"],
            "DELETES": record["files_deleted"] == [f"{name}/old"],
            "TESTS": {"path": f"{name}/absent", "found": "nothing"} in record["paths_tested"],
            "LISTS": record["folders_listed"] == [f"{name}/in"],
        }
        if not seen[kind] or record["evidence"] != "complete":
            missed.append(name)
        elif kind in ("WRITES", "DELETES"):
            shared_workspace.cli("restore", f"{name}/old")
            assert (shared_workspace / name / "old").read_text() == "old", name
    assert missed == []


def test_the_list_has_every_wrapper_and_every_call_on_files(tracer):
    listed = set(ROWS) | set(" ".join(calls.FOLLOWED.values()).split())
    own = re.compile("cellgate_|__asan_|__gmon_")
    assert {name for name, _ in symbols(tracer) if not own.match(name)} == listed
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    public = {name for name, version in symbols(libc) if version != "GLIBC_PRIVATE"}
    unlisted = {name for name in public - listed if ABOUT_FILES.search(name)}
    for pattern in " ".join(calls.LEFT_ALONE.values()).split():
        unlisted -= set(fnmatch.filter(unlisted, pattern))
    assert not unlisted, " ".join(sorted(unlisted))


def test_it_needs_nothing_newer_than_glibc_2_28(tracer):
    headers = subprocess.check_output(["objdump", "-p", tracer], text=True)
    assert re.findall(r"NEEDED +(?!ld)(\w\S+)", headers) == ["libc.so.6"]
    versions = re.findall(r"GLIBC_(\S+)", headers.partition("Version References")[2])
    assert versions and all(int(version.split(".")[1]) <= 28 for version in versions)


@pytest.fixture(scope="module")
def old_glibc():
    """The flags that build a program for glibc 2.28, which then runs with that glibc."""
    root = next(places.CACHE.glob("envs/glibc228/*/sysroot"), None)
    needs.require(root, "glibc 2.28")
    loader = next(root.glob("lib64/ld-linux*"))
    linking = f"-Wl,--dynamic-linker={loader},-rpath,{root}/lib64"
    return [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", linking]


SPAWNS_A_SCRIPT = """
    pid_t child;
    int error = posix_spawn(&child, "./no-first-line", NULL, NULL, (char *[]){"x", NULL}, environ);
    wait(NULL);
"""


def test_a_program_with_an_older_glibc_of_its_own(workspace, kernel, old_glibc):
    source = f"""#include <gnu/libc-version.h>
    #include <sys/stat.h>
    int main(void) {{
        {SPAWNS_A_SCRIPT}
        printf("%s %d", gnu_get_libc_version(), error == ENOEXEC);
        stat("absent", &(struct stat){{0}});
        free(realpath(".", NULL) ?: (abort(), NULL));
        return fputc(fgetc(fopen("in", "r")), fopen("out", "w")) != 'x';
    }}"""
    program = compile_c(workspace.outside / "old.so", source, *old_glibc)
    workspace.write("in", "x")
    workspace.write("no-first-line", "true").chmod(0o755)
    code = f"import subprocess; subprocess.run([{program!r}], check=True)"
    result = sees(kernel, code, read=["no-first-line", "in"], written=["out"])
    assert (result.stdout, result.stderr) == ("2.28 1", "")
    assert {"path": "absent", "found": "nothing"} in result.record["paths_tested"]


def test_a_build_against_glibc_2_28_has_every_wrapper(tmp_path, tracer, old_glibc):
    folder = places.SOURCE / "src/trace"
    flags = ["-std=c11", "-D_GNU_SOURCE", "-Og", "-foptimize-sibling-calls", "-shared", "-fPIC"]
    flags += ["-fvisibility=hidden", f"-Wl,--version-script={folder}/versions.map,-z,defs"]
    flags += ["-Werror=implicit-function-declaration", "-pthread", f"-I{folder.parent}", *old_glibc]
    subprocess.run(["gcc", *flags, *folder.glob("*.c"), "-o", tmp_path / "built"], check=True)
    assert set(symbols(tmp_path / "built")) >= set(symbols(tracer))


@pytest.mark.skipif(not Path("/lib64/ld-linux-x86-64.so.2").exists(), reason="x86-64's versions")
@pytest.mark.parametrize(("version", "runs"), [("2.2.5", "1"), ("2.15", "0")])
def test_a_program_keeps_the_version_that_it_was_linked_to(workspace, kernel, version, runs):
    source = f"""__asm__(".symver posix_spawn, posix_spawn@GLIBC_{version}");
    int main(void) {{ {SPAWNS_A_SCRIPT} printf("%d", error == 0); }}"""
    program = compile_c(workspace.outside / "spawn.so", source)
    workspace.write("no-first-line", "true").chmod(0o755)
    code = f"import subprocess; _ = subprocess.run([{program!r}])"
    assert sees(kernel, code, read=["no-first-line"]).stdout == runs
