"""SIGINT: ignored while idle, held while the runner keeps its books, raised in the user's code."""

from __future__ import annotations

import _signal
import os
import time
from _thread import get_ident
from collections.abc import Callable
from types import FrameType
from typing import Any

from .subshell import Subshell, here

IGNORE, PREPARE, HOLD, RAISE = range(4)
# A client may signal both the runner and the gateway. The gateway passes its signal on unless the
# runner has counted one, so an echo can still come while that is under way.
SAME_INTERRUPT_SECONDS = 0.1


class Interrupts:
    def __init__(self) -> None:
        self.mode = IGNORE
        self.received = False
        # Given the interrupted frame, it may stop the cell in its own way and return true.
        self.divert: Callable[[FrameType | None], bool] | None = None
        # The ring, in which the gateway reads how many interrupts the request has had.
        self.native: Any = None
        self._pending = False
        self._received_at = 0.0
        self._main_thread = get_ident()
        self._handler = self._on_signal
        os.register_at_fork(after_in_child=self._in_forked_child)

    def install(self) -> None:
        """Takes the signal, or takes it back from a cell or a library that replaced the handler."""
        _signal.signal(_signal.SIGINT, self._handler)

    def expect(self) -> None:
        """Starts a request: from here on, no signal is lost."""
        self.received = self._pending = False
        if self.native:
            self.native.forget_interrupts()
        self.mode = HOLD

    def allow(self) -> None:
        if self.mode == PREPARE and get_ident() == self._main_thread:
            self.resume()

    def resume(self) -> None:
        self.mode = RAISE
        if self._pending:
            self._pending = False
            raise KeyboardInterrupt

    def guard(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Does the work, which calls allow(). Once this returns or raises, signals are ignored."""
        try:
            self.mode = PREPARE
            return work(*arguments)
        finally:
            self.mode = IGNORE

    def held(self) -> _Held:
        return _Held(self, get_ident() == self._main_thread and self.mode == RAISE)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        is_repeat = self.received and now - self._received_at < SAME_INTERRUPT_SECONDS
        if self.mode == IGNORE or is_repeat:
            return
        self.received, self._received_at = True, now
        if self.native:
            self.native.count_interrupt()
        if self._must_wait(frame):
            self._pending = True
        elif self.divert is None or not self.divert(frame):
            raise KeyboardInterrupt

    def _must_wait(self, frame: FrameType | None) -> bool:
        if self.mode == HOLD or (frame is not None and frame.f_code is Interrupts.guard.__code__):
            return True
        # A second interrupt gets out of a hook of the user's that hangs before the cell starts.
        return self.mode == PREPARE and not self._pending

    def _in_forked_child(self) -> None:
        self._main_thread = get_ident()
        self.mode, self.divert = RAISE, None


class _Held:
    """A stretch of code that an interrupt waits for."""

    def __init__(self, owner: Interrupts, needed: bool) -> None:
        self._owner, self._needed = owner, needed

    def __enter__(self) -> None:
        if self._needed:
            self._owner.mode = HOLD

    def __exit__(self, *error: object) -> None:
        if self._needed:
            self._owner.resume()


interrupts = Interrupts()


def this_threads() -> Interrupts | Subshell:
    return here.subshell or interrupts
