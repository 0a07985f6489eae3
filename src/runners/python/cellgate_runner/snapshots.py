"""The runner's part in snapshots: it answers `save`, `load` and `abandon`."""

from __future__ import annotations

import _imp
import os
import sys
from typing import TYPE_CHECKING, Any

from .base.engine import Engine
from .base.importhooks import own_imports
from .base.interrupts import interrupts
from .flow import Flow
from .snapshot.origin import origin

if TYPE_CHECKING:
    from .caching import Caching
    from .snapshot.loading import Stage


class Snapshots:
    def __init__(self, native: Any, engine: Engine, flow: Flow, shell: Any) -> None:
        self._native, self._engine, self._flow = native, engine, flow
        self._stage: Stage | None = None
        self.caching: Caching | None = None
        origin.note(shell)

    def serve_cache(self) -> None:
        with own_imports():
            from .caching import Caching

        self.caching = Caching(self._engine)

    def _variables(self) -> dict[str, Any]:
        hidden = self._engine.hidden
        return {
            name: value
            for name, value in list(self._engine.namespace.items())
            if hidden.get(name, self) is not value and type(name) is str and name != "host"
            if name.isidentifier() and not (name.startswith("__") and name.endswith("__"))
        }

    def save(self) -> None:
        """All that takes time happens in the copy."""
        from .snapshot.rebuilding import register_classes

        variables = self._variables()
        register_classes(variables.values())
        # Python seeds this anew in a copy.
        early = (
            {"<random generator>": sys.modules["random"].getstate()}
            if "random" in sys.modules
            else {}
        )
        if self.caching:
            early.update(self.caching.early_state(variables))
        _imp.acquire_lock()
        if not self._native.fork_saver():
            _imp.release_lock()
            return
        try:
            with own_imports():
                from .snapshot.saving import save

            save(self._native, variables, early, for_cache=self.caching is not None)
        finally:
            self._native.finish_saver()

    def note_cell(self) -> None:
        if self._stage is not None:
            self._stage.has_replayed = True

    def load(self) -> None:
        socket = self._native.take_socket()
        try:
            with own_imports():
                from .snapshot.loading import Stage, serve

            if self._stage is None:
                self._stage = Stage(self._engine.namespace, self._variables())
            interrupts.allow()
            serve(os.dup(socket), self._stage, self._close)
        finally:
            os.close(socket)

    def abandon(self) -> None:
        self._close({})

    def _close(self, frame: dict[str, Any]) -> dict[str, Any]:
        if self._stage is None:
            return {}
        keep, drop = set(frame.get("keep", ())), set(frame.get("drop", ()))
        same = self._stage.find_same(keep, set(frame.get("doubted", ())))
        with interrupts.held():
            stage, self._stage = self._stage, None
            touched = stage.close(self._variables(), keep - same, drop)
            self._flow.adopt(touched, frame.get("made", ()))
            if self.caching and "cell" in frame:
                self.caching.stand_in(**frame["cell"])
        return {"same": dict.fromkeys(same, True)}
