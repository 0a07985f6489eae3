"""The variable tree that a debugger shows while nothing is stopped at a breakpoint."""

from __future__ import annotations

import itertools
import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from .engine import DebugError, Message

CHILD_LIMIT = 500
VALUE_LIMIT = 4096

# Far above the engine's own numbers, and within the protocol's 31 bits.
FIRST_REFERENCE = 1 << 30

SHELL_NAMES = re.compile(r"In|Out|exit|quit|get_ipython|_{1,3}|_[iod]h|_i{1,3}|_i?\d+|__\w+__")
LEAVES = (type(None), bool, int, float, complex, str, bytes)
SEQUENCES = (list, tuple, deque)


def is_shell_name(name: str) -> bool:
    return SHELL_NAMES.fullmatch(name) is not None


def _text(value: object) -> str:
    try:
        text = repr(value)
    except Exception as error:
        return f"<repr raised {type(error).__name__}>"
    return text if len(text) <= VALUE_LIMIT else text[:VALUE_LIMIT] + "..."


def _attributes(value: object) -> Iterator[tuple[str, str | None, object]]:
    for name in dir(value):
        if name.startswith("__"):
            continue
        try:
            member = getattr(value, name)
        except Exception as error:
            member = error
        if not callable(member):
            yield name, f".{name}", member


def _children(value: object) -> Iterator[tuple[str, str | None, object]]:
    """Each child's label, what to append to its parent's expression to reach it, and itself."""
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield _text(key), f"[{key!r}]" if type(key) in LEAVES else None, member
    elif isinstance(value, (*SEQUENCES, set, frozenset)):
        for position, member in enumerate(value):
            yield str(position), f"[{position}]" if isinstance(value, SEQUENCES) else None, member
    else:
        yield from _attributes(value)


class VariableTree:
    """Holds on to what it has shown, until `forget`, so that the client can open it."""

    def __init__(self) -> None:
        self._references = itertools.count(FIRST_REFERENCE)
        self._shown: dict[int, tuple[str | None, object]] = {}

    def forget(self) -> None:
        self._shown = {}

    def roots(self, namespace: dict[str, Any], hidden: dict[str, Any]) -> list[Message]:
        """The user's variables: not those that still have their value in `hidden`."""
        self.forget()
        return [
            self.describe(name, name, value)
            for name, value in namespace.copy().items()
            if isinstance(name, str)
            and not is_shell_name(name)
            and not (name in hidden and hidden[name] is value)
        ]

    def children(self, reference: int, start: int, count: int) -> list[Message]:
        if reference not in self._shown:
            raise DebugError("this variable may have changed; list the variables again")
        path, value = self._shown[reference]
        rest = itertools.islice(_children(value), start, None)
        page = [
            self.describe(label, path + step if path and step else None, member)
            for label, step, member in list(itertools.islice(rest, count or CHILD_LIMIT))
        ]
        if not count and next(rest, None):
            note = f"only the first {CHILD_LIMIT} are shown"
            page.append({"name": "...", "value": note, "type": "", "variablesReference": 0})
        return page

    def describe(self, label: str, path: str | None, value: object) -> Message:
        reference = 0
        if not isinstance(value, LEAVES):
            reference = next(self._references)
            self._shown[reference] = (path, value)
        variable = {
            "name": label,
            "value": _text(value),
            "type": type(value).__name__,
            "variablesReference": reference,
        }
        return {**variable, "evaluateName": path} if path else variable
