"""A first pass over each value, which writes nothing: can it be saved, and with which others?"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from ..dataflow.magics import words
from .pickling import Pickler, Unsavable, is_definition, lineage_of

_SCALARS = frozenset({str, int, float, bool, bytes, complex, type(None), tuple, frozenset})
# Nobody can tell one of these from its copy, so two values that hold it are not tied by it.
_CONSTANTS = words(
    """builtins.code builtins.module builtins.range builtins.slice builtins.ellipsis
    builtins.NotImplementedType builtins.method_descriptor datetime.date datetime.time
    datetime.timedelta datetime.tzinfo decimal.Decimal enum.Enum fractions.Fraction logging.Logger
    pathlib.PurePath re.Pattern typing._Final uuid.UUID numpy.dtype numpy.generic numpy.ufunc
    numpy._ArrayFunctionDispatcher pandas.Index pandas.ExtensionDtype pandas.NAType torch.dtype
    pyarrow.DataType polars.DataType cellgate_runner.Host cellgate_runner.OutStream
    IPython.InteractiveShell"""
)


@functools.cache
def _is_constant(kind: type) -> bool:
    return not _CONSTANTS.isdisjoint(lineage_of(kind))


class _Counter:
    def __init__(self, limit: int, note_progress: Callable[[], object]) -> None:
        self.size, self._limit, self._note_progress = 0, limit, note_progress

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes
        self._note_progress()
        if self.size > self._limit:
            raise Unsavable("it is larger than snapshot_limit")


class _Surveyor(Pickler):
    def __init__(self, counter: _Counter, value: object, limit: int) -> None:
        super().__init__(counter, counter.write, [value], limit)
        self.met: dict[int, object] = {}
        self._namespace = vars(sys.modules["__main__"])

    def persistent_id(self, value: object) -> int | None:
        """Anything but None keeps pickle from looking inside."""
        kind: Any = type(value)
        if kind in _SCALARS:
            return None
        if kind is not list and kind is not dict:
            is_others_class = id(value) in self.tokens and id(value) not in self.named
            if _is_constant(kind) or is_others_class or is_definition(value):
                return None if id(value) in self.named and _is_constant(kind) else 0
        elif value is self._namespace:
            raise Unsavable("it holds every variable")
        self.met[id(value)] = value
        return None


class Sharing:
    """Sorts names into groups, such that no mutable object is reached from two of them."""

    def __init__(self, limit: int, note_progress: Callable[[], object]) -> None:
        self._limit, self._note_progress = limit, note_progress
        self._holders: dict[int, tuple[str, object]] = {}
        self._groups: dict[str, list[str]] = {}

    def add(self, name: str, value: object) -> int:
        """Returns its size. Raises whatever pickling it does."""
        counter = _Counter(self._limit, self._note_progress)
        surveyor = _Surveyor(counter, value, self._limit)
        surveyor.dump(value)
        met = surveyor.met
        surveyor.clear_memo()
        self._groups[name] = [name]
        alone = _count_references({0: []}, 0)
        # Holders come before what they hold, so all that pickling itself made goes in one pass.
        for address in list(met):
            if _count_references(met, address) > alone:
                self._join(name, self._holders.setdefault(address, (name, met[address]))[0])
            del met[address]
        return counter.size

    def _join(self, one: str, other: str) -> None:
        kept, joining = self._groups[other], self._groups[one]
        if kept is not joining:
            kept += joining
            self._groups.update(dict.fromkeys(joining, kept))

    def groups(self) -> list[list[str]]:
        return [sorted(group) for group in {id(g): g for g in self._groups.values()}.values()]


def _count_references(holder: dict[int, Any], key: int) -> int:
    return sys.getrefcount(holder[key])
