"""Looking at processes that the test did not start itself."""

import re
import time
from pathlib import Path

from .client import TIMEOUT


def process_state(pid):
    """The letter that ps shows, or None when there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def wait_until_gone(*pids, reaped=False):
    """Waits for each to end; with `reaped`, also for its parent to have noticed."""
    deadline = time.monotonic() + TIMEOUT
    for pid in pids:
        # Polled, since not every Python has pidfd_open.
        while process_state(pid) not in (None, None if reaped else "Z"):
            assert time.monotonic() < deadline, f"process {pid} lives on"
            time.sleep(0.005)


def peak_memory_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
