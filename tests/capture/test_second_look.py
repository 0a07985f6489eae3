"""What goes round libc: the gateway looks again, and claims no more than it knows."""

import threading

import pytest

from support.filing import compile_c, run, sees

# `raw` is libc's own syscall, which no wrapper sees.
START = """#include <dlfcn.h>
int main(void) {
    long (*raw)() = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
"""
EMPTY_AND_WRITE = (
    'write(raw(SYS_openat, AT_FDCWD, "f", O_WRONLY | O_CREAT | O_TRUNC, 0600), "new", 3);'
)
READ = 'open("f", O_RDONLY);'
REPLACE = """write(creat("temporary", 0600), "new", 3);
    raw(SYS_renameat2, AT_FDCWD, "temporary", AT_FDCWD, "f", 0);"""


def call(workspace, body):
    program = compile_c(workspace.outside / "program.so", START + body + "}")
    return f"import subprocess; subprocess.run([{program!r}], check=True)"


@pytest.mark.parametrize("body", [EMPTY_AND_WRITE, REPLACE])
def test_old_bytes_that_were_never_seen_are_refused(workspace, kernel, body):
    workspace.write("f", "old")
    sees(kernel, call(workspace, body), written=["f"], evidence="partial")
    workspace.cli("restore", "f", status=1)
    assert (workspace / "f").read_text() == "new"


@pytest.mark.parametrize(
    ("body", "evidence"), [(EMPTY_AND_WRITE, "partial"), (REPLACE, "complete")]
)
def test_old_bytes_that_were_read_come_back(workspace, kernel, body, evidence):
    workspace.write("f", "old")
    # A held call gives the gateway the time to store what was read.
    code = call(workspace, READ + 'mkdir("d", 0700); rmdir("d");' + body)
    sees(kernel, code, read=["f"], written=["f"], evidence=evidence)
    workspace.cli("restore", "f")
    assert (workspace / "f").read_text() == "old"


def test_a_file_that_was_made_unseen_had_no_old_version(workspace, kernel):
    sees(kernel, call(workspace, "usleep(20000);" + EMPTY_AND_WRITE), written=["f"])
    workspace.cli("restore", "f")
    assert not (workspace / "f").exists()


def test_an_empty_file_is_an_old_version_like_any_other(workspace, kernel):
    run(kernel, "import os; open('f', 'w').close()")
    sees(kernel, "os.utime('f'); print('x', file=open('f', 'a'), flush=True)", written=["f"])
    workspace.cli("restore", "f")
    assert (workspace / "f").read_text() == ""


@pytest.mark.parametrize(("text", "evidence"), [("edited", "partial"), ("old", "complete")])
def test_an_edit_from_outside_after_a_read_is_no_write(workspace, kernel, text, evidence):
    workspace.write("f", "old")
    run(kernel, "open('f').read()")
    workspace.execute("mkfifo", "pipe")

    def edit():
        with open(workspace / "pipe", "w"):
            workspace.write("f", text)

    editor = threading.Thread(target=edit)
    editor.start()
    sees(kernel, "open('f').read(); open('pipe').read()", read=["f"], evidence=evidence)
    editor.join()
