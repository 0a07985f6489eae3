"""The kernel's asyncio loop, which exists once something has imported asyncio.

It runs between cells and during a cell that awaits. In any other cell it stands still, so that
asyncio.run and run_until_complete work there. Notebooks written for ipykernel expect a running
loop in those cells too, so get_running_loop, and with it create_task, gives them this one.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from _thread import get_ident
from collections.abc import Callable, Coroutine, Iterator
from contextvars import Context, copy_context
from types import FrameType, ModuleType
from typing import Any

from .engine import is_own
from .importhooks import when_imported
from .interrupts import interrupts, this_threads
from .subshell import here


async def _noting_context(cell: Coroutine[Any, Any, Any], contexts: list[Context]) -> Any:
    try:
        return await cell
    finally:
        contexts.append(copy_context())


def _replace(home: ModuleType, function: Callable[..., Any]) -> None:
    """Puts a function under both of its names, so that it is still pickled by name."""
    function.__module__ = home.__name__
    for module in (home, sys.modules["asyncio"]):
        setattr(module, function.__name__, function)


class EventLoop:
    def __init__(self, requests: int, on_readable: Callable[[], None]) -> None:
        # Called as a cell starts to await.
        self.on_awaiting: Callable[[], None] = lambda: None
        self._requests, self._on_readable = requests, on_readable
        self._asyncio: Any = None
        self._loop: Any = None
        self._cell: Any = None
        self._idle = False
        self._thread: int | None = get_ident()
        when_imported("asyncio", self._adapt)
        os.register_at_fork(after_in_child=self._in_forked_child)

    @property
    def exists(self) -> bool:
        return self._asyncio is not None

    @property
    def can_run(self) -> bool:
        """Not while a loop is suspended in a greenlet of this thread, as Playwright leaves one."""
        return self._asyncio is not None and self._asyncio._get_running_loop() is None

    @property
    def is_awaiting(self) -> bool:
        return self._cell is not None

    def get(self) -> Any:
        if self._loop is None or self._loop.is_closed():
            self._loop = self._asyncio.SelectorEventLoop()
            self._loop.add_reader(self._requests, self._readable, self._loop)
        return self._loop

    def _get_to_run(self) -> Any:
        # A cell may have handed the loop to a thread of its own, which then keeps it.
        if self._loop is not None and self._loop.is_running():
            self._loop = None
        return self.get()

    def make_current(self) -> None:
        if get_ident() == self._thread:
            self._asyncio.set_event_loop(self.get())

    def as_tornado_loop(self) -> Any:
        from tornado.ioloop import IOLoop
        from tornado.platform.asyncio import BaseAsyncIOLoop

        known = IOLoop._ioloop_for_asyncio.get(self.get())
        return known or BaseAsyncIOLoop(self.get(), make_current=False)

    def idle(self, timeout: float | None) -> None:
        """Runs tasks until a request arrives or the time is up."""
        loop = self._get_to_run()
        timer = None if timeout is None else loop.call_later(timeout, loop.stop)
        self._idle = True
        try:
            loop.run_forever()
        finally:
            self._idle = False
            if timer is not None:
                timer.cancel()

    def _readable(self, loop: Any) -> None:
        if get_ident() == self._thread and loop is self._loop:
            self._on_readable()
            if self._idle:
                loop.stop()
        elif self._thread is not None:
            loop.remove_reader(self._requests)
            if loop is self._loop:
                self._loop = None

    def __str__(self) -> str:
        return "asyncio"

    def __call__(self, cell: Coroutine[Any, Any, Any]) -> Any:
        """Runs a cell that awaits."""
        if here.subshell is not None:
            return here.subshell.run(cell)
        with interrupts.held():
            import asyncio

            if asyncio._get_running_loop() is not None:
                cell.close()
                raise RuntimeError("a cell that awaits cannot be run from inside an event loop")
            loop, contexts = self._get_to_run(), list[Context]()
            task = self._cell = loop.create_task(_noting_context(cell, contexts))
            task.add_done_callback(lambda _: self._cell is task and loop.stop())
            interrupts.divert = self._cancel_if_waiting
            self.on_awaiting()
        try:
            while not task.done():
                try:
                    loop.run_forever()
                except KeyboardInterrupt:
                    # It struck another task or a callback, but was meant for the cell.
                    task.cancel()
                except SystemExit:
                    # The task that raised it has ended, which is no reason to end this one.
                    continue
            return task.result()
        finally:
            self._cell = interrupts.divert = None
            if task.done():
                cell.close()
            # What a cell sets in context variables, such as numpy's print options, must last.
            for variable, value in contexts[0].items() if contexts else ():
                variable.set(value)

    def wake(self) -> None:
        """From another thread, which may have settled a future of this loop's."""
        if self._loop is not None:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(lambda: None)

    def cancel_cell(self) -> None:
        self._loop.call_soon_threadsafe(self._cell.cancel)

    def as_interrupt(self, error: BaseException) -> BaseException:
        """An await is interrupted by cancelling it, but the user should see an interrupt."""
        was_interrupted = self.exists and this_threads().received
        if was_interrupted and isinstance(error, self._asyncio.CancelledError):
            return KeyboardInterrupt().with_traceback(error.__traceback__)
        return error

    def _cancel_if_waiting(self, frame: FrameType | None) -> bool:
        """An exception inside the loop's own machinery could lose a callback."""
        while frame is not None and frame.f_code is not EventLoop.__call__.__code__:
            package = frame.f_globals.get("__name__", "").partition(".")[0]
            if package not in ("asyncio", "selectors", "nest_asyncio") and not is_own(frame.f_code):
                return False
            frame = frame.f_back
        self.cancel_cell()
        return True

    def _adapt(self, asyncio: Any) -> None:
        self._asyncio = asyncio
        really_running, really_run = asyncio._get_running_loop, asyncio.run

        @functools.wraps(asyncio.get_running_loop)
        def get_running_loop() -> Any:
            loop = really_running()
            if loop is None and here.subshell is not None:
                return here.subshell.get_loop()
            if loop is None and get_ident() != self._thread:
                raise RuntimeError("no running event loop")
            return loop or self.get()

        @functools.wraps(really_run)
        def run(main: Any, **options: Any) -> Any:
            if get_ident() != self._thread:
                return really_run(main, **options)
            with self._set_aside():
                return really_run(main, **options)

        def about_this_loop(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
            return functools.wraps(function)(lambda loop=None: function(loop or get_running_loop()))

        _replace(asyncio.events, get_running_loop)
        _replace(asyncio.runners, run)
        for function in (asyncio.current_task, asyncio.all_tasks):
            _replace(asyncio.tasks, about_this_loop(function))
        if hasattr(asyncio, "set_event_loop_policy"):
            _replace(asyncio.events, self._keeping_current(asyncio.set_event_loop_policy))
        self.make_current()

    def _keeping_current(self, set_policy: Callable[[Any], None]) -> Callable[[Any], None]:
        """A new policy, such as uvloop's, knows of no loop."""

        @functools.wraps(set_policy)
        def set_event_loop_policy(policy: Any) -> None:
            set_policy(policy)
            self.make_current()

        return set_event_loop_policy

    @contextlib.contextmanager
    def _set_aside(self) -> Iterator[None]:
        """Makes room for another loop, even in a cell that awaits, and brings ours back."""
        asyncio, loop = self._asyncio, self._loop
        running = loop is not None and asyncio._get_running_loop() is loop
        task = asyncio.current_task() if running else None
        if task is not None:
            asyncio._leave_task(loop, task)
        if running:
            asyncio._set_running_loop(None)
        try:
            yield
        finally:
            if running:
                asyncio._set_running_loop(loop)
            if task is not None:
                asyncio._enter_task(loop, task)
            self.make_current()

    def _in_forked_child(self) -> None:
        """The child shares the loop's descriptors with the runner, so it must leave it alone."""
        self._thread = None
        if self._loop is not None and sys.version_info < (3, 12):
            self._asyncio.set_event_loop_policy(None)
