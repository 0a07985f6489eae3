"""What the runner adds under cache=true, so that two runners' snapshots can be compared."""

from __future__ import annotations

import builtins
import io
import pickle
import sys
import threading
from typing import Any

from .base.engine import Engine
from .base.importhooks import own_imports, when_imported

_GENERATORS = {
    "<random generator>": "random",
    "<numpy generator>": "numpy.random",
    "<torch generator>": "torch",
}


class _Apart:
    """Is saved as a copy of its value, so that it ties no variable to itself."""

    def __init__(self, value: object) -> None:
        self._value = value
        self._file = io.BytesIO()

    def __reduce__(self) -> Any:
        from .snapshot.pickling import Pickler

        if not self._file.tell():
            Pickler(self._file, None, [], 0).dump(self._value)
        return pickle.loads, (self._file.getvalue(),)


def _read_logging() -> object:
    logging = sys.modules.get("logging")
    if logging is None:
        return None
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return logging.root.manager.disable, {
        logger.name: (
            logger.level,
            logger.disabled,
            logger.propagate,
            len(logger.filters),
            handlers,
        )
        for logger in loggers
        if isinstance(logger, logging.Logger)
        for handlers in [[(id(h), h.level, id(h.formatter)) for h in logger.handlers]]
    }


def _has_set_logging(before: Any, now: Any) -> bool:
    """A library that is imported sets up a logger of its own name, and would do so again."""
    if before is None:
        return False
    return before[0] != now[0] or any(
        before[1][name] != facts
        if name in before[1]
        else facts != (0, False, True, 0, []) and name.partition(".")[0] not in sys.modules
        for name, facts in now[1].items()
    )


def _read_process() -> object:
    """What no snapshot has, and a cell can change by calling any function."""
    users = (t for t in threading.enumerate() if not hasattr(t, "is_pydev_daemon_thread"))
    threads = {t.ident for t in users if type(t).__name__ != "TMonitor"}
    hooks = sys.stdout, sys.stderr, builtins.print, builtins.open
    return threads, [id(hook) for hook in hooks]


class Caching:
    def __init__(self, engine: Engine) -> None:
        with own_imports():
            from .snapshot import rebuilding, state

        self._engine, self._state, self._rebuilding = engine, state, rebuilding
        self._unseeded: dict[str, bytes] = {}
        self._count = 0
        for name, module in _GENERATORS.items():
            when_imported(module, lambda _, name=name: self._note_unseeded(name))  # type: ignore[misc]

    def _note_unseeded(self, name: str) -> None:
        self._unseeded[name] = pickle.dumps(self._state.read_one(name))

    def begin(self, code: str, count: int) -> Any:
        """Returns what `finish` is to compare with."""
        self._rebuilding.latest_code, self._count = code, count
        return _read_logging(), _read_process()

    def finish(self, names: Any, before: Any) -> None:
        """Adds to the cell's report, so that such a cell runs and later ones depend on it."""
        logging, process = before
        changed = {"<logging>"} if _has_set_logging(logging, _read_logging()) else set()
        changed |= {"<threads>"} if process != _read_process() else set()
        if changed and isinstance(names, dict):
            names["mutated"] = sorted(changed.union(names.get("mutated", ())))
            names["imported"] = [name for name in names.get("imported", ()) if name not in changed]

    def early_state(self, variables: dict[str, Any]) -> dict[str, Any]:
        """None leaves a part out: one generator that nothing has touched is as good as another."""
        found: dict[str, Any] = {
            name: None
            for name, first in self._unseeded.items()
            if pickle.dumps(self._state.read_one(name)) == first
        }
        result = self._engine.result(self._count)
        holder = next((name for name, value in variables.items() if value is result), None)
        is_apart = result is not None and holder is None
        # A hit always has this to load, and so always reaches `stand_in`.
        found[self._state.RESULT] = (
            None if result is None else holder,
            _Apart(result) if is_apart else None,
        )
        return found

    def stand_in(self, code: str, count: int) -> None:
        """The loads that were just kept stand for this cell."""
        holder, value = self._state.results.pop()
        self._rebuilding.latest_code, self._count = code, count
        self._engine.remember(code, count, self._engine.namespace[holder] if holder else value)
