"""A kill or a full disk at any step of the store's work leaves a ledger that `check` passes."""

import hashlib
import itertools
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from support.filing import compile_c, noise, run, settle, store_held, store_size
from support.places import SOURCE

KB = 1024

# A step is a call that changes a file of the store, but for a write that follows one to the same
# file. From step FAULT_STEP on there is no room, or with FAULT_KILLS the process dies there.
SHIM = r"""
#include <dlfcn.h>
static _Atomic int steps, last = -1;
static int fails(int fd, int takes_room, int is_write) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (strcmp(program_invocation_short_name, "cellgate") || readlink(link, path, 4095) < 0 ||
        !strstr(path, "/.cellgate/store")) return 0;
    steps += !is_write || fd != last;
    last = is_write ? fd : -1;
    if (steps < atoi(getenv("FAULT_STEP"))) return 0;
    close(open(getenv("FAULT_MARK"), O_CREAT | O_WRONLY, 0600));
    if (*getenv("FAULT_KILLS")) raise(SIGKILL);
    errno = ENOSPC;
    return takes_room;
}
#define WRAP(type, name, parameters, arguments, ...) type name parameters { \
    return fails(__VA_ARGS__) ? -1 : ((type (*) parameters)dlsym(RTLD_NEXT, #name)) arguments; }
WRAP(ssize_t, write, (int f, const void *b, size_t n), (f, b, n), f, 1, 1)
WRAP(ssize_t, pwrite64, (int f, const void *b, size_t n, off64_t at), (f, b, n, at), f, 1, 1)
WRAP(int, ftruncate, (int f, off_t n), (f, n), f, 0, 0)
WRAP(int, fdatasync, (int f), (f), f, 1, 0)
WRAP(int, unlinkat, (int f, const char *p, int x), (f, p, x), f, 0, 0)
WRAP(int, linkat, (int a, const char *p, int f, const char *q, int x), (a, p, f, q, x), f, 1, 0)
"""
# SQLite's commit is its last write, so a transaction's end must be a step too.
SHIM += r"""
int fcntl(int fd, int command, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, command);
    struct flock *lock = __builtin_va_arg(rest, void *);
    if (command == F_OFD_SETLK && lock->l_type == F_UNLCK) last = -1;
    return syscall(SYS_fcntl, fd, command, lock);
}
"""

faults = pytest.mark.parametrize("kills", [True, False], ids=["kill", "full disk"])


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("shim") / "faults.so", SHIM, "-shared", "-fPIC")


def faulty(workspace, shim, step, kills):
    (workspace.outside / "struck").unlink(missing_ok=True)
    return {
        "LD_PRELOAD": shim,
        "ASAN_OPTIONS": workspace.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        "FAULT_STEP": step,
        "FAULT_KILLS": "1" * kills,
        "FAULT_MARK": workspace.outside / "struck",
    }


def fail_each_step(workspace, shim, kills, *command):
    """Yields what `versions` says after each failure, from the same ledger each time."""
    ledger, saved = workspace / ".cellgate", workspace.outside / "saved"
    shutil.copytree(ledger, saved)
    for step in itertools.count(1):
        done = workspace.cli(*command, status=None, env=faulty(workspace, shim, step, kills))
        if not (workspace.outside / "struck").exists():
            assert done.returncode == 0 and step > 2
            return
        assert done.returncode in ([-signal.SIGKILL] if kills else [0, 1]), (step, done.stderr)
        workspace.cli("check")
        yield workspace.json("versions", ".")
        shutil.rmtree(ledger)
        shutil.copytree(saved, ledger)


@faults
def test_storing(workspace, shim, kills):
    kernel = workspace.start()
    workspace.write("removed", noise(1, 100 * KB))
    workspace.write("patched", noise(2, 300 * KB))
    workspace.write("read", noise(3, 2500 * KB))
    code = "import os; os.remove('removed'); os.pwrite(os.open('patched', os.O_RDWR), b'new', 9)"
    run(kernel, code)
    # So that work is left, however late the kill comes.
    with store_held(workspace):
        run(kernel, "open('read').close()")
        kernel.kill()
    contents = [noise(2, 300 * KB), (workspace / "patched").read_bytes()]
    contents += [noise(3, 2500 * KB), noise(1, 100 * KB)]
    hashes = [hashlib.sha256(content).hexdigest() for content in contents]
    for versions in fail_each_step(workspace, shim, kills, "gc", "--pending"):
        for version, expected in zip(versions, hashes):
            if kills or version["stored"]:
                assert (version["sha256"], version["stored"]) == (expected, True)
            else:
                assert "no room" in version["reason"]


@faults
def test_evicting_and_packing(workspace, shim, kills):
    kernel = workspace.start()
    for name in ("a", "b", "pinned", "c"):
        workspace.write(name, noise(name, 40 * KB if name != "c" else 5000 * KB))
        run(kernel, f"open({name!r}, 'w').close()", cellgate={"pin": name == "pinned"})
    settle(workspace)
    kernel.shutdown()
    for versions in fail_each_step(workspace, shim, kills, "gc", "--limit", "100K"):
        assert all(v["stored"] for v in versions if v["path"] in ("pinned", "b"))
        workspace.cli("gc", "--limit", "100K")
        assert store_size(workspace) <= 100 * KB


def make_old_ledger(workspace):
    """That of 0.1.0, with a folded log, an evicted content and a large file that was deleted."""
    archive = SOURCE / "tests/ledger/released/0.1.0.tar.gz"
    workspace.execute("tar", "-xzmf", archive, "--no-same-owner")
    log = noise(1, 9000)
    short, middle, whole = (hashlib.sha256(log[:n]).hexdigest() for n in (5000, 7000, 9000))
    evicted = "e" * 64
    files = {
        f"{short}.within": middle,
        f"{middle}.within": whole,
        whole: log,
        f"{evicted}.gone": "",
    }
    for name, content in files.items():
        workspace.write(f".cellgate/store/{name[:2]}/{name}", content)
    large = workspace.write(".cellgate/store/large/draft", noise(2, 5000))
    time = large.stat().st_mtime_ns
    large.rename(large.with_name(f"7-5000-{time}"))
    rows = [("log", 5000, short), ("log", 7000, middle), ("log", 9000, whole)]
    rows += [("evicted", 1, evicted), ("large", 5000, None)]
    with closing(sqlite3.connect(workspace / ".cellgate/ledger.db")) as db, db:
        insert = (
            f"INSERT INTO versions VALUES (NULL, ?, 1, NULL, 33188, ?, {time}, 1, 7, ?, 'stored')"
        )
        db.executemany(insert, rows)
    return log


@faults
def test_migrating(workspace, shim, kills):
    make_old_ledger(workspace)
    for versions in fail_each_step(workspace, shim, kills, "gc"):
        assert [v["path"] for v in versions if not v["stored"]] == ["evicted"]


def test_an_old_store_is_used_where_it_lies(workspace):
    log = make_old_ledger(workspace)
    workspace.cli("gc")
    assert store_size(workspace) == 0
    assert workspace.json("versions", "evicted")[0]["reason"] == "evicted from the store"
    wanted = [("large", 0, noise(2, 5000)), ("log", 0, log[:5000]), ("log", 1, log[:7000])]
    for path, position, content in wanted:
        version = workspace.json("versions", path)[position]["version"]
        workspace.cli("restore", path, "--version", version)
        assert (workspace / path).read_bytes() == content
    workspace.cli("gc", "--limit", "0")
    assert not list((workspace / ".cellgate/store").glob("??/*"))
    workspace.cli("check")


@faults
def test_one_kernel_fails_while_another_works(workspace, shim, kills):
    other = workspace.start(store_limit="3M")
    work = """
import os
for name, size in ('{0}-small', 900), ('{0}-large', 300_000):
    with open(name, 'wb') as f: f.write(os.urandom(size))
os.rename('{0}-large', '{0}-moved')
"""
    patch = "with open('{0}-moved', 'r+b') as f: f.write(os.urandom(9))"
    for step in range(1, 22, 3):
        victim = workspace.start(store_limit="3M", env=faulty(workspace, shim, step, kills))
        while not (workspace.outside / "struck").exists():
            for code in (work, patch):
                request = victim.submit(code.format("victim"))
                run(other, code.format("other"))
            if not kills:
                victim.finish(request).ok()
        victim.kill()
        workspace.cli("check")
        before = (workspace / "other-moved").read_bytes()
        run(other, patch.format("other"))
        workspace.cli("restore", "other-moved")
        assert (workspace / "other-moved").read_bytes() == before
