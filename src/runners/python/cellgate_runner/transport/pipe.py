"""Frames on a pipe, for a far machine and for an interpreter that cannot load the native module."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import sys
import termios
import threading
import time
from collections import deque
from collections.abc import Callable

from ..base.interrupts import interrupts
from .descriptors import FRAMES

# A child that floods a pipe must not hold the runner's own output back for ever.
LONGEST_WAIT_FOR_PIPES = 0.25
LINE_BUFFERED = 1


def unread_bytes(descriptor: int) -> int:
    try:
        return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)
    except OSError:
        return 0


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def _c_stdout_flusher() -> Callable[[], object]:
    """Makes C's stdout line-buffered, and returns what flushes it."""
    try:
        import ctypes

        libc = ctypes.CDLL(None)
        stream = ctypes.c_void_p.in_dll(libc, "stdout")
    except (ImportError, OSError, ValueError):
        return lambda: None
    libc.setvbuf(stream, None, LINE_BUFFERED, ctypes.c_size_t(0))

    def flush() -> None:
        # The lock's holder may be waiting for this very thread to empty a pipe on descriptor 1.
        if libc.ftrylockfile(stream) == 0:
            libc.fflush(stream)
            libc.funlockfile(stream)

    return flush


class PipeTransport:
    def __init__(self) -> None:
        self._flush_c_stdout = _c_stdout_flusher()
        # Copies, since a cell may point descriptors 1 and 2 at pipes that nobody reads yet.
        self._pipes = [os.dup(1), os.dup(2)]
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._waiting: deque[bytes] = deque()
        self._writing = False

    def send(self, pieces: tuple[bytes, ...], urgent: bool) -> None:
        with interrupts.held(), self._lock:
            self._waiting.append(b"".join(pieces))
            # A signal handler or a finalizer that prints in mid-frame only joins the queue.
            if self._writing:
                return
            self._writing = True
            try:
                self._wait_for_pipes()
                self._write_waiting()
            finally:
                self._writing = False

    def _wait_for_pipes(self) -> None:
        """Lets what was written to descriptors 1 and 2 go first."""
        self._flush_c_stdout()
        deadline = time.monotonic() + LONGEST_WAIT_FOR_PIPES
        while any(map(unread_bytes, self._pipes)) and time.monotonic() < deadline:
            time.sleep(0.0001)

    def _write_waiting(self) -> None:
        # Forked children share the pipe. Some systems have no locks on pipes.
        with contextlib.suppress(OSError):
            fcntl.lockf(FRAMES, fcntl.LOCK_EX)
        try:
            while self._waiting:
                write_all(FRAMES, self._waiting.popleft())
        except OSError:
            # The gateway is gone, and a detached child goes on without it.
            self._waiting.clear()
        finally:
            with contextlib.suppress(OSError):
                fcntl.lockf(FRAMES, fcntl.LOCK_UN)
