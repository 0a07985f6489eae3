"""Runs the dataflow tracker so that no failure of it can fail a cell."""

from __future__ import annotations

import ast
import contextlib
import threading
from collections.abc import Iterable
from types import CodeType
from typing import Any


class _Watch:
    """One running cell. Its tracker is None once that has failed."""

    beside = ""
    disturbed: frozenset[str] = frozenset()

    def __init__(self, tracker: Any) -> None:
        self.tracker = tracker

    def tell(self, event: str, *arguments: object) -> Any:
        # It stays away if it fails or is interrupted, which makes the names unknown.
        tracker, self.tracker = self.tracker, None
        if tracker is None:
            return None
        try:
            result = getattr(tracker, event)(*arguments)
        except Exception:
            return None
        self.tracker = tracker
        return result


class _Here(threading.local):
    watch = _Watch(None)


class Flow:
    def __init__(self) -> None:
        self._tracker: Any = None
        self._here = _Here()
        self._running: list[_Watch] = []
        self._lock = threading.Lock()

    def track(self, namespace: dict[str, Any], hidden: dict[str, Any]) -> None:
        try:
            from .dataflow import overlaps, restored
            from .dataflow.tracker import Tracker
        except ImportError:
            return
        self._tracker = Tracker(namespace, hidden)
        self._overlaps, self._restored = overlaps, restored

    def begin(self) -> None:
        watch = self._here.watch = _Watch(self._tracker)
        with self._lock:
            if self._running and self._tracker is not None:
                watch.tracker = self._overlaps.branch(self._tracker)
                watch.beside = self._overlaps.OTHER_CELL
            self._running.append(watch)
        watch.tell("begin")

    def parsed(self, tree: ast.AST) -> None:
        watch = self._here.watch
        if watch.tracker not in (None, self._tracker):
            with contextlib.suppress(Exception):
                self._overlaps.look_afresh(watch.tracker, tree)
        watch.tell("parsed", tree)

    def compiled(self, code: CodeType) -> None:
        self._here.watch.tell("compiled", code)

    def note_callback(self) -> None:
        for watch in list(self._running):
            watch.beside = watch.beside or "a widget's callback"

    def finish(self, succeeded: bool) -> object:
        """The names that the cell used and changed; None when they are unknown."""
        watch = self._here.watch
        with self._lock:
            names = watch.tell("finish", succeeded)
            if names and "used" in names:
                self._restored.add_doubts(watch.tracker, names)
                if watch.beside:
                    names["beside"] = watch.beside
            if self._tracker and (watch.beside or watch.disturbed or len(self._running) > 1):
                self._settle_overlaps(watch, names)
            self._running.remove(watch)
        watch.tracker = None
        return names

    def _settle_overlaps(self, watch: _Watch, names: dict[str, Any] | None) -> None:
        changed = self._overlaps.changes(names)
        for earlier in self._running[: self._running.index(watch)]:
            earlier.disturbed |= changed
        if watch.tracker not in (None, self._tracker):
            self._overlaps.merge(self._tracker, watch.tracker, changed)
        if watch is not self._running[-1]:
            watch.disturbed |= self._overlaps.changes(None)
        if names and watch.disturbed:
            self._overlaps.doubt_if_disturbed(names, watch.disturbed)

    def adopt(self, touched: Iterable[str], made: Iterable[str]) -> None:
        """A snapshot has set or removed variables. `made` has the names that cells once bound."""
        if self._tracker is not None:
            with contextlib.suppress(Exception):
                self._restored.adopt(self._tracker, touched, made)
