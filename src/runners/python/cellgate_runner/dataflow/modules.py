"""The user's own modules. Only the cell that loads one reads its file, so others hang on it."""

from __future__ import annotations

import ast
import os
import re
import sys
import types
from collections.abc import Iterable

from .arguments import Handling, handling_of
from .libraries import Libraries, Report, is_installed, state_name
from .magics import parse_again, words
from .scan import scan_function
from .values import Survey, module_members, name_of, survey

_NOT_THE_USERS = ("__main__", "__mp_main__", "cellgate_runner")
_SOURCE_CHARACTERS = 1 << 20
_MODULES_WATCHED = 50  # of one package
_CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, type)
_GENERATORS = words("Generator Random RandomState")


def _changed_at(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


def _text_of(path: str) -> str:
    """The cell has just read this file itself."""
    try:
        with open(path, encoding="utf-8", errors="replace") as source:
            return source.read(_SOURCE_CHARACTERS)
    except OSError:
        return ""


def _imported_by(text: str) -> set[str]:
    """The words of its import statements."""
    return set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^[ \t]*(?:from|import) .*", text))))


class _Package:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}  # by module
        self.imports: set[str] = set()
        self.handlings: dict[str, list[Handling]] = {}
        self.state: Survey | None = None  # of its variables, when a cell last used it

    def add(self, module: str, text: str) -> None:
        self.texts[module] = text
        self.imports |= _imported_by(text)
        self.handlings.clear()

    def variables(self) -> tuple[object, ...]:
        modules = [sys.modules.get(name) for name in list(self.texts)[:_MODULES_WATCHED]]
        return tuple(
            value
            for module in modules
            if issubclass(type(module), types.ModuleType)
            for name, value in list(module_members(module).items())
            if not issubclass(type(value), _CODE) and not name.startswith("__")
        )

    def handlings_of(self, function: str) -> list[Handling]:
        if function not in self.handlings:
            self.handlings[function] = [
                handling_of(node, scan_function(node))
                for text in self.texts.values()
                if f"def {function}(" in text
                for node in _nodes_of(text)
                if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
                and node.name == function
            ]
        return self.handlings[function]


def _nodes_of(text: str) -> Iterable[ast.AST]:
    try:
        return ast.walk(parse_again(text.lstrip("\ufeff")))
    except (SyntaxError, ValueError):
        return ()


class OwnModules:
    """Sees them load, whichever code asks: the cell, a function or another module."""

    def __init__(self, libraries: Libraries, namespace: dict[str, object]) -> None:
        self._namespace = namespace
        self._packages: dict[str, _Package] = {}
        self._libraries = libraries
        self._met = set(sys.modules)
        self._count = len(sys.modules)
        self._files: dict[str, tuple[str, int | None]] = {}  # each one's module, and its time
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
        earlier = set(self._packages)
        for path, module in loaded.items():
            package = module.partition(".")[0]
            name = state_name(package)
            (report.mutated if package in earlier else report.defined).add(name)
            self._libraries.configured.add(name)
            self._files[path] = (module, _changed_at(path))
            self._packages.setdefault(package, _Package()).add(module, _text_of(path))
        packages = {module.partition(".")[0] for module in loaded.values()}
        self._libraries.note_uses(earlier & self.reached_from(packages), report)
        for package in packages:
            own = self._packages[package]
            own.state = survey(own.variables(), self._namespace)

    def reached_from(self, packages: set[str]) -> set[str]:
        """The user's among these, and those that they import."""
        reached = list(packages & self._packages.keys())
        for package in reached:
            reached += (self._packages[package].imports & self._packages.keys()) - set(reached)
        return set(reached)

    def handlings_of(self, packages: Iterable[str], function: str) -> list[Handling]:
        return [found for p in packages for found in self._packages[p].handlings_of(function)]

    def compare(self, packages: Iterable[str], report: Report, *, has_called: bool) -> set[int]:
        """Returns the ids of the objects in their variables that have changed."""
        changed: set[int] = set()
        for package in packages:
            own = self._packages[package]
            variables = own.variables()
            old, new = own.state, survey(variables, self._namespace)
            own.state = new
            may_draw = has_called and any(name_of(type(v)) in _GENERATORS for v in variables)
            if old and (may_draw or old.token != new.token):
                report.mutated.add(state_name(package))
            changed |= old.differences(new) if old else set()
        return changed

    def holding(self, objects: set[int]) -> list[str]:
        states = ((package, own.state) for package, own in self._packages.items())
        return [
            state_name(p) for p, state in states if state and not objects.isdisjoint(state.parts)
        ]

    def _newly_loaded(self) -> dict[str, str]:
        """The module of each source file."""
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
                    found[path] = name
        return found
