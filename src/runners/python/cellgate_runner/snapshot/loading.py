"""Loads saved values into the runner, in such a way that all of it can still be taken back."""

from __future__ import annotations

import contextlib
import gc
import io
import mmap
import os
import pickle
from typing import Any

from ..base.encoding import encode, parse, safe_text
from . import FORMAT, rebuilding, state

# From this size on, memory comes from the system untouched, and in large pages.
LARGE = 1 << 21
LONGEST_REASON = 160


def _allocate(size: int) -> Any:
    if size < LARGE:
        return bytearray(size)
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, value: object) -> object:
        """`ComparablePickler` names a value by the value itself."""
        return value


def is_state(name: str) -> bool:
    return name == state.PROCESS or name.startswith("<")


class Stage:
    """From the first load until it is closed. Cells that replay meanwhile belong to it too."""

    def __init__(self, namespace: dict[str, Any], variables: dict[str, Any]) -> None:
        self._namespace = namespace
        self._variables_before = variables
        self._state_before = {name: state.read_one(name) for name in state.names()}
        self._groups: dict[int, dict[str, Any]] = {}
        self._class_changes: dict[int, list[Any]] = {}
        self._kept_changes: list[Any] = []
        self._state_set: set[str] = set()
        self.has_replayed = False

    def load(self, frame: dict[str, Any], source: Any) -> dict[str, Any]:
        parts = [_allocate(size) for size in frame["layout"]]
        for part in parts:
            if source.readinto(part) != len(part):
                raise EOFError
        if frame["format"] != FORMAT:
            return {"error": f"it was saved by {frame['format']}, and this is {FORMAT}"}
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            file: Any = parts[0] if isinstance(parts[0], mmap.mmap) else io.BytesIO(parts[0])
            self._groups[frame["group"]] = _Unpickler(file, buffers=parts[1:]).load()
        except (Exception, SystemExit) as error:
            reason = safe_text(error)[:LONGEST_REASON]
            return {"error": f"loading it raises {type(error).__name__}: {reason}"}
        finally:
            self._class_changes[frame["group"]] = rebuilding.class_changes[:]
            rebuilding.class_changes.clear()
            if was_collecting:
                gc.enable()
        return {}

    def bind(self, frame: dict[str, Any]) -> dict[str, Any]:
        name = frame["name"]
        if frame["group"]:
            value = self._groups[frame["group"]][name]
        elif name in self._variables_before or name in self._state_before:
            value = {**self._state_before, **self._variables_before}[name]
        else:
            return {}
        self._kept_changes += self._class_changes.pop(frame["group"], ())
        if not is_state(name):
            self._namespace[name] = value
            return {}
        self._state_set.add(name)
        try:
            return {"notices": state.put(name, value)}
        except Exception as error:
            return {"error": f"setting it raises {type(error).__name__}: {safe_text(error)}"}

    def find_same(self, keep: set[str], doubted: set[str]) -> set[str]:
        """Those that have their wanted values already, as have all that they share objects with."""
        before, now = self._variables_before, self._namespace
        same = {
            name
            for name in doubted & before.keys() & now.keys()
            if state.is_alike(before[name], now[name])
        }
        for group in self._groups.values():
            names = [name for name in group if name in keep and not is_state(name)]
            if len(names) > 1 and not state.is_alike(
                [before.get(name) for name in names], [now.get(name) for name in names]
            ):
                same.difference_update(names)
        return same

    def close(self, variables: dict[str, Any], keep: set[str], drop: set[str]) -> set[str]:
        """Puts back all but those names, and returns the variables that may have been touched."""
        before = self._variables_before
        names = before.keys() | variables.keys()
        touched = {n for n in names if variables.get(n, self) is not before.get(n, self)}
        for name in (touched | drop) - keep:
            if name in before and name not in drop:
                self._namespace[name] = before[name]
            else:
                self._namespace.pop(name, None)
        for change in self._kept_changes if keep else ():
            change()
        if state.PROCESS in keep:
            keep = keep | {state.ENVIRONMENT}
        for name, value in self._state_before.items():
            may_differ = name in self._state_set or (self.has_replayed and value is not None)
            if name in drop or (may_differ and name not in keep):
                with contextlib.suppress(Exception):
                    state.put(name, None if name in drop else value)
        return touched | drop


def serve(socket: int, stage: Stage, close: Any) -> None:
    """Answers frames until the other side hangs up."""
    with open(socket, "rb") as source, contextlib.suppress(EOFError, ConnectionError):
        for line in source:
            frame = parse(line)
            if frame["type"] == "load":
                answer = stage.load(frame, source)
            else:
                answer = stage.bind(frame) if frame["type"] == "bind" else close(frame)
            os.write(socket, encode(answer) + b"\n")
