"""What the tests of files share."""

import contextlib
import fcntl
import os
import random
import sqlite3
import subprocess
import textwrap
import time

from .client import TIMEOUT


def touched(result):
    """The files that a cell read, wrote and deleted."""
    record = result.record
    return record["files_read"], record["files_written"], record["files_deleted"]


def run(kernel, code, **options):
    return kernel.run(textwrap.dedent(code), **options).ok()


def sees(kernel, code, read=(), written=(), deleted=(), evidence="complete"):
    """Runs a cell and checks its exact lists of files, in order."""
    result = run(kernel, code)
    assert touched(result) == (list(read), list(written), list(deleted)), touched(result)
    assert result.record["evidence"] == evidence, result.record["evidence_reason"]
    return result


def compile_c(output, source, *flags):
    headers = "errno fcntl signal spawn stdio stdlib string unistd sys/syscall sys/time sys/wait"
    includes = "".join(f"#include <{name}.h>\n" for name in headers.split())
    command = ["gcc", "-D_GNU_SOURCE", "-w", "-x", "c", "-", "-o", output, *flags]
    subprocess.run(command, input=includes + source, text=True, check=True)
    return str(output)


def stored_files(workspace):
    """Packs and whole files, and not the index or a cell's journal."""
    store = workspace / ".cellgate/store"
    return [path for part in ("packs", "whole") for path in (store / part).glob("*")]


def pending(workspace):
    """How many versions are yet to be copied or hashed. A command would do that work itself."""
    with contextlib.closing(sqlite3.connect(workspace / ".cellgate/ledger.db", timeout=30)) as db:
        return db.execute("SELECT count(*) FROM versions WHERE keeping = 'pending'").fetchone()[0]


def settle(workspace):
    """Waits until kernels have worked off the backlog."""
    eventually(lambda: pending(workspace) == 0)


@contextlib.contextmanager
def store_held(workspace):
    """Takes the store's write lock, so that nothing is stored meanwhile. It must exist."""
    with open(workspace / ".cellgate/store/lock", "r+b") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        yield


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def eventually(holds):
    """For what the upkeep does, of which no event tells."""
    deadline = time.monotonic() + TIMEOUT
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def store_size(workspace):
    return sum(path.stat().st_size for path in stored_files(workspace))


def tree(folder):
    """Every name below a folder, with its mode and its bytes or target."""
    found = {}
    for parent, folders, files in os.walk(os.fsencode(folder)):
        folders[:] = [name for name in folders if name != b".cellgate"]
        for path in (os.path.join(parent, name) for name in folders + files):
            if os.path.islink(path):
                found[path] = os.readlink(path)
            elif os.path.isdir(path):
                found[path] = os.stat(path).st_mode
            else:
                with open(path, "rb") as file:
                    found[path] = (os.stat(path).st_mode, file.read())
    return found
