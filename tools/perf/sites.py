"""Scratch workspaces, and the kernels that are started in them."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from client import Kernel

SOURCE = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("_CELLGATE_BIN") or SOURCE / "build" / "cellgate").resolve()
ENVIRONMENT = Path(sys.executable).parent
FILE = "{connection_file}"


class Site:
    """An empty workspace, with a home of its own and none of the caller's settings."""

    def __init__(self, root):
        self.folder = root / "project"
        self.home = root / "home"
        self.folder.mkdir()
        self.home.mkdir()
        self.env = {"HOME": str(self.home), "LANG": "C.UTF-8", "PATH": os.environ["PATH"]}

    def start(self, argv):
        return Kernel(argv, self)

    def await_stillness(self):
        """Saving and storing go on after a kernel has ended, and would slow the next."""
        while any(
            each.info["cwd"] == str(self.folder) and each.info["name"].startswith("cellgate")
            for each in psutil.process_iter(["cwd", "name"])
        ):
            time.sleep(0.02)

    def command(self, *arguments):
        """What `cellgate ARGUMENTS` prints here."""
        return subprocess.check_output(
            [PROGRAM, *arguments], cwd=self.folder, env=self.env, text=True
        )


@contextlib.contextmanager
def scratch_site():
    # A run that is told to stop still unwinds, since a site can hold gigabytes.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="cellgate-perf-") as root:
        site = Site(Path(root))
        yield site
        site.await_stillness()


def cellgate(*settings, language="python"):
    argv = [PROGRAM, "kernel", "-f", FILE, "--language", language, "--python", sys.executable]
    for setting in ("live_output_limit=0", *settings):
        argv += ["--set", setting]
    return argv


# Every Python kernel runs on this interpreter, and every R kernel on the R that PATH gives.
KERNELS = {
    "cellgate": cellgate(),
    "untraced": cellgate("trace=false"),
    "no snapshots": cellgate("snapshots=false"),
    "linger": cellgate("linger=600"),
    "sandboxed": cellgate("sandbox=enforce", "network=deny"),
    "ipykernel": [sys.executable, "-m", "ipykernel_launcher", "-f", FILE],
    "xeus-python": [ENVIRONMENT / "xpython", "-f", FILE],
    "cellgate-r": cellgate(language="r"),
    "IRkernel": ["R", "--slave", "-e", "IRkernel::main()", "--args", FILE],
    "Ark": [ENVIRONMENT / "ark", "--connection_file", FILE, "--session-mode", "notebook"],
}
