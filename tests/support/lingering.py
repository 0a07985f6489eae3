"""Losing a client, for kernels with `linger`."""

import contextlib
import os
import signal
import time
from pathlib import Path

from .client import TIMEOUT


def descendants(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                yield child
                yield from descendants(child)


def vanish(kernel, number=signal.SIGKILL):
    """Signals the process that was launched and all its descendants."""
    for pid in [*descendants(kernel.process.pid), kernel.process.pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
    kernel.process.wait(TIMEOUT)


def wait_for_state(workspace, session, *states):
    """The kernel's line of `cellgate kernels`, once it has one of these states; None for gone."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        listed = {line["session_id"]: line for line in workspace.json("kernels")}.get(session)
        if (listed and listed["state"]) in states:
            return listed
        assert time.monotonic() < deadline, listed
        time.sleep(0.02)
