"""Gives each subshell's frames to a thread of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .base.importhooks import own_imports
from .base.parents import Request
from .base.subshell import Subshell
from .transport.link import start_thread

# The owner of what is no cell's work. The gateway records it as background.
NO_CELL = "c-1"


def _ctypes() -> Any:
    with own_imports():
        import ctypes
    return ctypes


def _raise_in(thread: int, error: type | None) -> None:
    ctypes = _ctypes()
    kind = ctypes.py_object(error) if error else None
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), kind)


def work_for(cell_id: str | None) -> None:
    """Tells the tracer whose files this thread touches; with None, the running cell's."""
    ctypes = _ctypes()
    if hasattr(ctypes.pythonapi, "cellgate_trace_work_for"):
        owner = int(cell_id[2:], 16) if cell_id else 0
        ctypes.pythonapi.cellgate_trace_work_for(ctypes.c_uint64(owner))


class Subshells:
    def __init__(self, work: Callable[[Request], None]) -> None:
        self._work = work
        self._by_name: dict[str, Subshell] = {}

    def take(self, request: Request) -> None:
        name, kind = request.frame["subshell"], request.frame.get("type")
        subshell = self._by_name.get(name)
        if kind == "exit":
            if subshell is not None:
                self._by_name.pop(name).submit(None)
        elif kind != "interrupt":
            (subshell or self._start(name)).submit(request)
        elif subshell is not None:
            subshell.interrupt()

    def _start(self, name: str) -> Subshell:
        subshell = self._by_name[name] = Subshell(name, _raise_in)
        start_thread(f"subshell-{name}", lambda: subshell.serve(self._work))
        return subshell

    def wake(self) -> None:
        for subshell in list(self._by_name.values()):
            subshell.wake()
