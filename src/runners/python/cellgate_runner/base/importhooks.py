"""Adapts a module when it is first imported, so that start-up need not import it."""

from __future__ import annotations

import _frozen_importlib
import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Adapter = Callable[[Any], object]

_is_own_import = ContextVar("cellgate_own_import", default=False)


class _AdaptingLoader:
    def __init__(self, loader: Any, adapt: Adapter) -> None:
        self._loader, self._adapt = loader, adapt

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._adapt(module)


def _search(name: str, path: Any, target: Any) -> ModuleSpec | None:
    for finder in sys.meta_path:
        folders = path
        if path is None and finder is PathFinder and _is_own_import.get():
            folders = [folder for folder in sys.path if folder != ""]
        if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, folders, target)):
            return spec
    return None


class _Finder:
    def __init__(self) -> None:
        self.adapters: dict[str, Adapter] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # Another finder that delegates as this one does would lead back here.
        if not (name in self.adapters or _is_own_import.get()) or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = _search(name, path, target)
        finally:
            self._searching.discard(name)
        if name in self.adapters and spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _AdaptingLoader(spec.loader, self.adapters[name])  # type: ignore[assignment]
        return spec


_finder = _Finder()
sys.meta_path.insert(0, _finder)


def when_imported(name: str, adapt: Adapter) -> None:
    _finder.adapters[name] = adapt
    if name in sys.modules:
        adapt(sys.modules[name])


def excuse_library_imports(native: Any) -> None:
    """Tells the tracer that a process which a loading library starts is not the cell's doing."""
    standard_library = os.path.dirname(os.__file__) + os.sep

    def is_library(spec: ModuleSpec) -> bool:
        origin = str(spec.origin)
        return "-packages/" in origin or origin.startswith(standard_library)

    # The wrapper is in C, so it adds no frame to a traceback or to a warning's stack level.
    machinery = vars(_frozen_importlib)
    if "_load_unlocked" in machinery:
        machinery["_load_unlocked"] = native.quietly((is_library, machinery["_load_unlocked"]))


@contextlib.contextmanager
def own_imports() -> Iterator[None]:
    """While the runner imports late what it needs, a file in the user's folder cannot stand in.

    sys.path stays as it is, since another thread may be importing such a file.
    """
    token = _is_own_import.set(True)
    try:
        yield
    finally:
        _is_own_import.reset(token)
