"""Runs the dataflow tracker so that no failure of it can fail a cell."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable
from types import CodeType
from typing import Any


class Flow:
    def __init__(self) -> None:
        self._tracker: Any = None
        self._watching = False

    def track(self, namespace: dict[str, Any], hidden: dict[str, Any]) -> None:
        try:
            from .dataflow import restored
            from .dataflow.tracker import Tracker
        except ImportError:
            return
        self._tracker, self._restored = Tracker(namespace, hidden), restored

    def begin(self) -> None:
        self._watching = self._tracker is not None
        self._tell("begin")

    def parsed(self, tree: ast.AST) -> None:
        self._tell("parsed", tree)

    def compiled(self, code: CodeType) -> None:
        self._tell("compiled", code)

    def finish(self, succeeded: bool) -> object:
        """The names that the cell used and changed; None when they are unknown."""
        names = self._tell("finish", succeeded)
        self._watching = False
        if isinstance(names, dict) and "used" in names:
            self._restored.add_doubts(self._tracker, names)
        return names

    def adopt(self, touched: Iterable[str], made: Iterable[str]) -> None:
        """A snapshot has set or removed variables. `made` has the names that cells once bound."""
        if self._tracker is not None:
            with contextlib.suppress(Exception):
                self._restored.adopt(self._tracker, touched, made)

    def _tell(self, event: str, *arguments: object) -> object:
        if not self._watching:
            return None
        # Stays false if the tracker fails or is interrupted, which makes the names unknown.
        self._watching = False
        try:
            result = getattr(self._tracker, event)(*arguments)
        except Exception:
            return None
        self._watching = True
        return result
