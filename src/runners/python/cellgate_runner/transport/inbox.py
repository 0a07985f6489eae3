"""Waits for the next request, while tasks and GUI toolkits run and chores fall due."""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Callable

from ..base.aio import EventLoop
from ..base.interrupts import interrupts
from ..base.parents import Request
from .descriptors import REQUESTS
from .frames import FrameReader

CHORE_DELAY = 1.0
MOST_FAILURES_A_SECOND = 200
# The gateway sends a message only once the one before is answered.
FOLLOWING_SECONDS = 0.005


def _is_request(request: Request) -> bool:
    return request.frame.get("type") == "request"


class Inbox:
    def __init__(
        self, while_awaiting: Callable[[Request], None], chores: Callable[[], None]
    ) -> None:
        self._reader = FrameReader(REQUESTS)
        self._waiting: deque[Request] = deque()
        self._while_awaiting, self._chores = while_awaiting, chores
        self._chores_due: float | None = None
        self._failures: deque[float] = deque(maxlen=MOST_FAILURES_A_SECOND)
        # A cell may poll from any thread.
        self._reading = threading.RLock()
        self._takes_polls = self._has_polled = self._expects_more = False
        self.loop = EventLoop(REQUESTS, self._receive_if_ready)
        # One of IPython's input hooks, which runs a toolkit until input_is_ready().
        self.gui_hook: Callable[[Inbox], None] | None = None

    def fileno(self) -> int:
        return REQUESTS

    def input_is_ready(self) -> bool:
        return self._reader.is_ready()

    def plan_chores(self) -> None:
        if self._chores_due is None:
            self._chores_due = time.monotonic() + CHORE_DELAY

    def take_polls(self, taken: bool) -> None:
        """While the main thread runs a cell, and so does not read."""
        with self._reading:
            self._takes_polls, self._has_polled = taken, False

    def poll(self) -> None:
        """Serves one comm message, if there is one."""
        with self._reading:
            if not self._takes_polls:
                return
            if not self._has_polled:
                self._has_polled = self._expects_more = True
                self.loop.on_awaiting()
            patience = FOLLOWING_SECONDS if self._expects_more else 0
            with interrupts.held():
                if not self._waiting and self._reader.is_ready(patience):
                    self._waiting.append(self._read())
            self._expects_more = bool(self._waiting) and _is_request(self._waiting[0])
            if self._expects_more:
                self._while_awaiting(self._waiting.popleft())

    def next(self) -> Request:
        while not self._waiting:
            try:
                self._wait()
            except BaseException:
                # A task, a toolkit's callback or a signal handler of the user's raised it. Without
                # a pause, it is the waiting itself that fails, as when a cell closes descriptors.
                self._failures.append(time.monotonic())
                is_full = len(self._failures) == self._failures.maxlen
                if is_full and self._failures[-1] - self._failures[0] < 1:
                    raise
                sys.__excepthook__(*sys.exc_info())
        if self.loop.exists:
            self.loop.make_current()
        return self._waiting.popleft()

    def _wait(self) -> None:
        timeout = None if self._chores_due is None else self._chores_due - time.monotonic()
        if timeout is not None and (timeout <= 0 or self.gui_hook):
            self._chores_due = None
            self._chores()
            return
        if self.gui_hook is not None:
            hook, self.gui_hook = self.gui_hook, None
            hook(self)
            # One that raised stays off, or it would raise without end.
            self.gui_hook = self.gui_hook or hook
        # A hook returns at once when its toolkit has no window.
        if self.loop.can_run:
            self.loop.idle(timeout)
        elif timeout is None or self._reader.is_ready(timeout):
            self._receive()

    def _receive_if_ready(self) -> None:
        """A loop that an exception has stopped may tell of the same input twice."""
        with self._reading:
            if self.input_is_ready():
                self._receive()

    def _read(self) -> Request:
        try:
            return Request(*self._reader.read())
        except EOFError:
            return Request({"type": "exit"}, [])

    def _receive(self) -> None:
        while True:
            request = self._read()
            if self.loop.is_awaiting and _is_request(request):
                self._while_awaiting(request)
            else:
                self._waiting.append(request)
            if not self._reader.has_buffered():
                return
