"""A subshell's thread: its queue, its asyncio loop, and how it is interrupted without a signal."""

from __future__ import annotations

import contextlib
import sys
import threading
from _queue import SimpleQueue
from collections.abc import Callable, Coroutine
from typing import Any

from .parents import Request


class _Here(threading.local):
    subshell: Subshell | None = None
    # The execution count of the cell that this thread is running, if it takes one.
    count = 0


here = _Here()


class Subshell:
    """Has the members of Interrupts that a request needs."""

    # From then on, IPython's own count may be that of another thread's cell.
    has_run_cell = False

    def __init__(self, name: str, raise_in: Callable[[int, type | None], object]) -> None:
        self.name, self._raise_in = name, raise_in
        self.received = False
        self._requests: SimpleQueue[Request | None] = SimpleQueue()
        self._lock = threading.Lock()
        # The thread's id, while an interrupt may be raised in it.
        self._exposed: int | None = None
        self._loop: Any = None
        self._is_idle = False

    def submit(self, request: Request | None) -> None:
        """None ends the thread."""
        self._requests.put(request)
        self.wake()

    def serve(self, work: Callable[[Request], None]) -> None:
        here.subshell = self
        while (request := self._next()) is not None:
            if "asyncio" in sys.modules:
                self.get_loop()
            work(request)
        if self._loop is not None:
            self._loop.close()

    def _next(self) -> Request | None:
        self._is_idle = True
        while self._loop is not None and not self._loop.is_closed() and self._requests.empty():
            with contextlib.suppress(KeyboardInterrupt, SystemExit):
                self._loop.run_forever()
        self._is_idle = False
        return self._requests.get()

    def get_loop(self) -> Any:
        import asyncio

        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.SelectorEventLoop()
        asyncio.set_event_loop(self._loop)
        return self._loop

    def wake(self) -> None:
        """From any thread: has the loop notice what that thread did."""
        if self._loop is not None:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(lambda: self._is_idle and self._loop.stop())

    def run(self, cell: Coroutine[Any, Any, Any]) -> Any:
        loop = self.get_loop()
        task = loop.create_task(cell)
        while not task.done():
            try:
                loop.run_until_complete(task)
            except KeyboardInterrupt:
                task.cancel()
        return task.result()

    def expect(self) -> None:
        self.received = False

    def interrupt(self) -> None:
        """It strikes at the next line of Python, so a call that blocks must return first."""
        with self._lock:
            self.received = True
            if self._exposed is not None:
                self._raise_in(self._exposed, KeyboardInterrupt)
        self.wake()

    def guard(self, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            self._exposed = threading.get_ident()
            if self.received:
                raise KeyboardInterrupt
            return work(*arguments)
        finally:
            while self._exposed is not None:
                try:
                    with self._lock:
                        self._raise_in(self._exposed, None)
                        self._exposed = None
                except KeyboardInterrupt:
                    continue
