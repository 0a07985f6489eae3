"""What the tests of files share."""

import os
import subprocess
import textwrap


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
    """A cell's journal is no content, and goes a moment after the reply."""
    everything = (workspace / ".cellgate/store").rglob("*")
    return [path for path in everything if path.parent.name != "journals" and path.is_file()]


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
