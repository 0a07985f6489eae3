"""The user's own modules. Only the cell that loads one reads its file, so others hang on it.

A cell that uses a module of the package `helpers` reports these names:

    <module 3 helpers.py>  the text of one loading, which stands for that version of the file
    <loading of helpers>   the data that the loading may have read
    <helpers>              the package's variables

One that only imports it reports `<loaded helpers>`, which carries no data.
"""

from __future__ import annotations

import marshal
import os
import types
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from .arguments import UNREADABLE, Handling
from .effects import MAYBE, Call, Effects
from .libraries import Libraries, Report, configured_by, home_of, library_at, state_name
from .loads import Load, Loads, members_of
from .magics import words
from .outlines import Outline
from .values import Survey, class_members, is_scalar, module_members, name_of, package_of, survey

_MODULES_WATCHED = 50  # of one package
_MODULES_PARSED = 100  # in one cell
# Calls are followed by name alone, which in a whole library soon leads everywhere.
_CHARACTERS_FOLLOWED = 400_000
_LONGEST_PATH = 200  # bytes, so that a name is not too long to report
_LONGEST_NAME = 50
_GENERATORS = words("Generator Random RandomState")
_ABSENT: Any = object()


def _state_in(members: Iterable[tuple[str, object]]) -> Iterator[object]:
    """Variables, and the functions that keep something between calls."""
    for name, value in members:
        if type(value) is types.FunctionType:
            defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            if value.__closure__ or value.__dict__ or not all(map(is_scalar, defaults)):
                yield value
        elif not name.startswith(("__", "_abc_")) and not issubclass(
            type(value), (types.ModuleType, types.BuiltinFunctionType, type)
        ):
            yield value


def _is_current(held: object, now: object, *, is_automatic: bool) -> bool:
    """Whether a value that was imported from a module is as good as the one there now."""
    if held is now or (is_automatic and issubclass(type(held), (types.FunctionType, type))):
        return True
    if type(held) is type(now) and package_of(type(held)) == "pathlib":
        return str(held) == str(now)
    try:
        # Unlike ==, this runs no code of the user's.
        return marshal.dumps(held, 2) == marshal.dumps(now, 2)  # type: ignore[arg-type]
    except ValueError:
        return False


def _value_at(source: str) -> object:
    module, _, name = source.rpartition(".")
    return members_of(module).get(name, _ABSENT) if module else _ABSENT


def _can_follow(outlines: dict[str, Outline]) -> bool:
    return sum(len(outline.text) for outline in outlines.values()) <= _CHARACTERS_FOLLOWED


def _smallest_packages(loads: list[Load]) -> set[str]:
    """Whole libraries on PYTHONPATH would take seconds to parse; a helper beside them must be."""
    counts = Counter(load.module.partition(".")[0] for load in loads)
    ordered = sorted(counts, key=counts.__getitem__)
    totals = accumulate(counts[package] for package in ordered)
    return {package for package, total in zip(ordered, totals) if total <= _MODULES_PARSED}


class _Module:
    def __init__(self, outline: Outline, text_name: str, data_name: str) -> None:
        self.outline = outline
        self.text_name = text_name
        self.data_name = data_name
        self.outdated: set[str] = set()  # the names of earlier loadings that it took values from

    def names(self) -> set[str]:
        return {self.text_name, self.data_name, *self.outdated} - {""}


class _Package:
    def __init__(self, name: str) -> None:
        self.name = name
        self.modules: dict[str, _Module] = {}
        self.imports: set[str] = set()
        self.state: Survey | None = None  # of its variables, when a cell last used it

    def names(self) -> set[str]:
        return {state_name(self.name)}.union(*(m.names() for m in self.modules.values()))

    def variables(self) -> tuple[object, ...]:
        watched = list(self.modules)[:_MODULES_WATCHED]
        members = [pair for module in watched for pair in list(members_of(module).items())]
        classes = [v for _, v in members if issubclass(type(v), type)]
        for cls in classes:
            members += class_members(cls).items() if package_of(cls) == self.name else ()
        return tuple(_state_in(members))

    def holds_state(self) -> bool:
        rebinds = any("global " in module.outline.text for module in self.modules.values())
        return rebinds or bool(self.state and self.state.parts)


class OwnModules:
    def __init__(
        self, libraries: Libraries, namespace: dict[str, object], hidden: dict[str, object]
    ) -> None:
        self._namespace = namespace
        self._libraries = libraries
        self._packages: dict[str, _Package] = {}
        self._loads = Loads(hidden)
        self._news: list[Load] = []
        self._skimmed: list[str] = []
        self._serial = 0
        self.outdated: dict[str, set[str]] = {}  # for a variable, the loadings that it came from

    def __bool__(self) -> bool:
        return bool(self._packages or self._news)

    def have_news(self, effects: Effects) -> bool:
        """Once for each cell, at its end."""
        self._news = self._loads.take(has_run_code=bool(effects.calls or effects.assigned))
        self._skimmed = self._loads.skimmed()
        return bool(self._news or self._skimmed)

    def name_text(self, path: str, depth: int, report: Report) -> str:
        """Defines a name for the version of the file that this cell has read; "" if it cannot."""
        end = "/".join(os.path.realpath(path).split("/")[-depth:])
        if not end.isprintable() or len(end.encode()) > _LONGEST_PATH:
            return ""
        self._serial += 1
        name = f"<module {self._serial} {end}>"
        report.defined.add(name)
        return name

    def settle(
        self, effects: Effects, reach: dict[str, int], sources: dict[str, str], report: Report
    ) -> set[str]:
        """`reach` has the statement that first uses each package. Returns the user's own."""
        reloading = min(effects.reloads.values(), default=0)
        self._use(self.reached_from(p for p, at in reach.items() if at < reloading), report)
        loaded = {load.module.partition(".")[0] for load in self._news}
        earlier = set(self._packages)
        small = _smallest_packages(self._news)
        replaced = [(load, old) for load in self._news if (old := self._add(load, small, report))]
        for load, old in replaced:
            self._mark_outdated(load, old.names(), sources)
        for module in self._skimmed:
            report.imported.add(self._name_module(module, self._loads.path_of(module), report))
        asked = {source.partition(".")[0] for source in effects.imports.values()}
        asked.update(effects.starred, (load.module.partition(".")[0] for load, _ in replaced))
        imported = self.reached_from(asked)
        # A library loads a module for what is in it, as pickle does for a class.
        used = self.reached_from(reach.keys() | (loaded - imported))
        for package in loaded:
            self._renew(self._packages[package], report, is_used=package in used)
        for load in self._news:
            self._note_side_effects(load.module)
        report.used.update(f"<loaded {package}>" for package in imported & earlier)
        if any(load.is_automatic for load in self._news):
            self._libraries.note_uses({"IPython"}, report)
        self._use(used, report)
        report.imported.discard("")
        return used

    def _name_module(self, module: str, path: str, report: Report) -> str:
        depth = module.count(".") + 1 + path.endswith("/__init__.py")
        return self.name_text(path, depth, report)

    def _use(self, packages: set[str], report: Report) -> None:
        for package in packages:
            own = self._packages[package]
            # What this very cell loaded owes nothing to an earlier loading.
            report.used |= own.names() - (report.defined - self._text_names(own))

    @staticmethod
    def _text_names(package: _Package) -> set[str]:
        return {module.text_name for module in package.modules.values()}

    def _add(self, load: Load, small: set[str], report: Report) -> _Module | None:
        """Returns the loading that it replaces."""
        name = load.module.partition(".")[0]
        package = self._packages.setdefault(name, _Package(name))
        old = package.modules.get(load.module)
        is_watched = load.path.endswith(".py") and (
            old is not None or (name in small and len(package.modules) < _MODULES_WATCHED)
        )
        outline = Outline(load.path if load.path.endswith(".py") else "", is_parsed=is_watched)
        text_name = self._name_module(load.module, load.path, report) if is_watched else ""
        new = package.modules[load.module] = _Module(outline, text_name, "")
        package.imports |= outline.imports
        if not text_name:
            new.data_name = f"<files of {name}>"
            report.mutated.add(new.data_name)
        elif old and not load.has_run:
            new.data_name, new.outdated = old.data_name, old.outdated
        elif outline.computes:
            new.data_name = f"<loading of {load.module}>"
            report.defined.add(new.data_name)
        if not outline.computes:
            report.imported.add(text_name)
        if load.has_run and (not old or len(package.modules) == 1):
            is_alone = len(package.modules) == 1 or state_name(name) in report.defined
            for state in (state_name(name), f"<loaded {name}>"):
                (report.defined if is_alone else report.mutated).add(state)
                report.imported.add(state)
        return old

    def _note_side_effects(self, name: str) -> None:
        """Loading a module may change a library's state, or register it with another module."""
        package = self._packages[name.partition(".")[0]]
        module = package.modules[name]
        effects = module.outline.effects
        changed = configured_by(effects, members_of(name))
        for claim in effects.claims:
            other = self._packages.get(effects.imports.get(claim.name, "").partition(".")[0])
            is_decorator = claim.strength == MAYBE and not (claim.method or claim.functions)
            may_register = is_decorator or "register" in claim.method
            if other and (claim.target is not None or (may_register and other.holds_state())):
                changed.add(other.name)
        for state in changed - {package.name}:
            self._libraries.back(state, name, module.names())

    def _renew(self, package: _Package, report: Report, *, is_used: bool) -> None:
        name = state_name(package.name)
        if name in report.defined or name in report.mutated:
            package.state = survey(package.variables(), self._namespace)
            report.surveyed.append(package.state)
            if is_used and package.holds_state():
                report.imported.discard(name)

    def _mark_outdated(self, load: Load, names: set[str], sources: dict[str, str]) -> None:
        """Notes what still holds values from the earlier loading, which has these names."""
        package, last = load.module.partition(".")[0], load.module.rpartition(".")[2]
        for name, source in sources.items():
            held = self._namespace.get(name)
            if source.partition(".")[0] == package and name not in self.outdated:
                if issubclass(type(held), types.ModuleType):
                    is_current = module_members(held) is members_of(".".join(home_of(held)))
                else:
                    now = _value_at(source)
                    is_current = _is_current(held, now, is_automatic=load.is_automatic)
                if not is_current:
                    self.outdated[name] = names
        new = members_of(load.module)
        for holder, module in (p for own in self._packages.values() for p in own.modules.items()):
            members = members_of(holder)
            for source, name, alias in module.outline.taken:
                public = (
                    [(n, n) for n in new if n[0] != "_" and n in members] if name == "*" else []
                )
                if source == last and not all(
                    _is_current(members.get(a), new.get(n), is_automatic=load.is_automatic)
                    for n, a in public or [(name, alias)]
                ):
                    module.outdated |= names

    def reached_from(self, packages: Iterable[str]) -> set[str]:
        """The user's among these, and those that they import."""
        reached = list(self._packages.keys() & packages)
        for package in reached:
            reached += (self._packages[package].imports & self._packages.keys()) - set(reached)
        return set(reached)

    def everything(self) -> Iterable[str]:
        return self._packages

    def _homes(self, packages: Iterable[str], function: str) -> dict[str, Outline]:
        return {
            name: module.outline
            for package in packages
            for name, module in self._packages[package].modules.items()
            if function in module.outline.function_names
        }

    def handlings_of(self, packages: Iterable[str], function: str) -> list[Handling]:
        homes = self._homes(packages, function)
        if not _can_follow(homes):
            return [UNREADABLE]
        return [handling for home in homes.values() for handling, _ in home.functions(function)]

    def note_call(self, packages: Iterable[str], name: str, call: Call, report: Report) -> None:
        """The state of libraries that calling a function by this name may use and change."""
        called = [name]
        configured: set[str] = set()
        followed: dict[str, Outline] = {}
        for function in called:
            homes = self._homes(packages, function)
            followed.update(homes)
            if not _can_follow(followed):
                imports = set().union(*(self._packages[package].imports for package in packages))
                self._libraries.note_uses(imports, report)
                break
            bodies = [
                (m, body) for m, home in homes.items() for _, body in home.functions(function)
            ]
            for module, body in bodies:
                members = members_of(module)
                configured |= configured_by(body, members)
                used = {library_at(variable, body, members) for variable in body.loaded}
                self._libraries.note_uses(used, report)
                own = self._packages[module.partition(".")[0]]
                # Only the text can tell that an item of a large variable was replaced.
                claimed = (members.get(c.name) for c in body.claims if c.strength > MAYBE)
                if own.state and not own.state.unseen.isdisjoint(map(id, claimed)):
                    report.change(state_name(own.name))
                called += {(c.root, *c.attributes)[-1] for c in body.calls}.difference(called)
            if function[:1].isupper() and "__init__" not in called:
                called.append("__init__")
        if configured:
            # The same call again, as after an edit, takes the place of the earlier one.
            spelling = hash((call.arguments, call.positional, call.keywords, call.text))
            setting = f"<setting by {name[:_LONGEST_NAME]} {spelling & 0xFFFF:04x}>"
            report.defined.add(setting)
            for package in configured:
                self._libraries.back(package, setting, {setting})

    def compare(self, packages: Iterable[str], report: Report, *, has_called: bool) -> set[int]:
        """Returns the ids of the objects in their variables that have changed."""
        changed: set[int] = set()
        for package in packages:
            own = self._packages[package]
            variables = own.variables()
            old, new = own.state, survey(variables, self._namespace)
            own.state = new
            report.surveyed.append(new)
            may_draw = has_called and any(name_of(type(v)) in _GENERATORS for v in variables)
            if old and (may_draw or old.token != new.token):
                report.change(state_name(package))
            changed |= old.differences(new) if old else set()
        return changed

    def holding(self, objects: set[int]) -> list[str]:
        states = ((package, own.state) for package, own in self._packages.items())
        return [
            state_name(p) for p, state in states if state and not objects.isdisjoint(state.parts)
        ]
