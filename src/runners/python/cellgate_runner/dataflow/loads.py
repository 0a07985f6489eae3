"""Sees the user's modules load, and load again, whichever code asks for it."""

from __future__ import annotations

import os
import sys
import types
from typing import Any, NamedTuple

from .libraries import is_installed
from .values import attributes, module_members

_NOT_THE_USERS = ("__main__", "__mp_main__", "cellgate_runner")
_WATCHED = 200  # modules


class Load(NamedTuple):
    module: str
    path: str
    has_run: bool  # or else its functions were only patched
    is_automatic: bool  # %autoreload, which also brings old functions and classes up to date


def members_of(module: str) -> dict[str, Any]:
    found = sys.modules.get(module)
    return module_members(found) if issubclass(type(found), types.ModuleType) else {}


def _changed_at(path: str) -> float | None:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return None


def stamp_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


# Of each watched module's file as it was loaded. By the time of a save it may have been edited.
stamps: dict[str, tuple[int, int] | None] = {}


class _Seen:
    def __init__(self, path: str, spec: object, time: float | None) -> None:
        self.path = path
        self.spec = spec  # each run of a module's code has a new one
        self.time = time  # of the file, as %autoreload last saw it
        self.is_skimmed = False


class Loads:
    def __init__(self, hidden: dict[str, Any]) -> None:
        self._hidden = hidden
        self._met = set(sys.modules)
        self._count = len(sys.modules)
        self._seen: dict[str, _Seen] = {}

    def _reloader(self) -> dict[str, Any]:
        """The attributes of %autoreload's; empty when there is none."""
        if "IPython.extensions.autoreload" not in sys.modules or "get_ipython" not in self._hidden:
            return {}
        magics = self._hidden["get_ipython"]().magics_manager.registry.get("AutoreloadMagics")
        return attributes(attributes(magics).get("_reloader"))

    def take(self, *, has_run_code: bool) -> list[Load]:
        """Those since the last call."""
        reloader = self._reloader() if self._seen or len(sys.modules) != self._count else {}
        loads = self._again(reloader) if has_run_code or reloader else []
        if len(sys.modules) != self._count:
            for module, path in self._new_files():
                loads.append(Load(module, path, has_run=True, is_automatic=False))
                if len(self._seen) < _WATCHED:
                    stamps.setdefault(module, stamp_of(path))
                    time = _changed_at(path) if reloader else None
                    self._seen[module] = _Seen(path, members_of(module).get("__spec__"), time)
        return loads

    def skimmed(self) -> list[str]:
        """%autoreload reads each new module once more, for itself, before some later cell."""
        reloader = self._reloader() if self._seen else {}
        if not reloader:
            return []
        texts = attributes(reloader.get("deduper_reloader")).get("source_by_modname", ())
        modules = [
            name for name, seen in self._seen.items() if name in texts and not seen.is_skimmed
        ]
        for name in modules:
            self._seen[name].is_skimmed = True
        return modules

    def path_of(self, module: str) -> str:
        return self._seen[module].path

    def _again(self, reloader: dict[str, Any]) -> list[Load]:
        loads = []
        times, failed = reloader.get("modules_mtimes", {}), reloader.get("failed", {})
        for module, seen in self._seen.items():
            spec, time = members_of(module).get("__spec__", seen.spec), times.get(module, seen.time)
            is_automatic = seen.time is not None and time != seen.time
            if (is_automatic or spec is not seen.spec) and failed.get(seen.path, ()) != time:
                loads.append(Load(module, seen.path, spec is not seen.spec, is_automatic))
                stamps[module] = stamp_of(seen.path)
            seen.spec, seen.time = spec, time
        return loads

    def _new_files(self) -> list[tuple[str, str]]:
        modules = set(sys.modules)
        names = [name for name in modules - self._met if type(name) is str]
        self._met, self._count = modules, len(modules)
        packages = {name.partition(".")[0] for name in names}.difference(_NOT_THE_USERS)
        own = {package for package in packages if not is_installed(package)}
        names = [n for n in names if n.partition(".")[0] in own and n not in self._seen]
        files = [(name, members_of(name).get("__file__")) for name in sorted(names)]
        return [(name, path) for name, path in files if type(path) is str]
