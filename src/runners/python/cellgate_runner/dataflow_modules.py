"""The user's own modules. Only the cell that loads one reads its file, so others hang on it."""

from __future__ import annotations

import os
import re
import sys
import types

from .dataflow_libraries import Libraries, Report, is_installed, state_name
from .dataflow_values import module_members

_NOT_THE_USERS = ("__main__", "__mp_main__", "cellgate_runner")
_SOURCE_CHARACTERS = 1 << 20


def _changed_at(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


def _imported_by(path: str) -> set[str]:
    """The words of its import statements. The cell has just read this file itself."""
    try:
        with open(path, encoding="utf-8", errors="replace") as source:
            text = source.read(_SOURCE_CHARACTERS)
    except OSError:
        return set()
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^[ \t]*(?:from|import) .*", text))))


class OwnModules:
    """Sees them load, whichever code asks: the cell, a function or another module."""

    def __init__(self, libraries: Libraries) -> None:
        self._libraries = libraries
        self._met = set(sys.modules)
        self._count = len(sys.modules)
        self._files: dict[str, tuple[str, int | None]] = {}  # each one's package, and its time
        self._reloaded: list[str] = []

    def begin(self) -> None:
        """%autoreload loads an edited file just before whichever cell comes next."""
        if self._files and "IPython.extensions.autoreload" in sys.modules:
            self._reloaded = [p for p, (_, at) in self._files.items() if _changed_at(p) != at]

    def have_news(self) -> bool:
        return bool(self._reloaded) or len(sys.modules) != self._count

    def note(self, report: Report) -> None:
        loaded = self._newly_loaded() | {path: self._files[path][0] for path in self._reloaded}
        if self._reloaded:
            self._libraries.note_uses({"IPython"}, report)
            self._reloaded = []
        earlier = {package for package, _ in self._files.values()}
        for path, package in loaded.items():
            name = state_name(package)
            (report.mutated if package in earlier else report.defined).add(name)
            self._libraries.configured.add(name)
            self._files[path] = (package, _changed_at(path))
            if earlier - {package}:
                self._libraries.note_uses(earlier & _imported_by(path), report)

    def _newly_loaded(self) -> dict[str, str]:
        """The package of each source file."""
        modules = dict(sys.modules)
        names = [name for name in modules.keys() - self._met if type(name) is str]
        self._met, self._count = set(modules), len(modules)
        packages = {name.partition(".")[0] for name in names}.difference(_NOT_THE_USERS)
        own = {package for package in packages if not is_installed(package)}
        found = {}
        for name in names:
            package = name.partition(".")[0]
            if package in own and issubclass(type(modules[name]), types.ModuleType):
                path = module_members(modules[name]).get("__file__")
                if type(path) is str and path.endswith(".py"):
                    found[path] = package
        return found
