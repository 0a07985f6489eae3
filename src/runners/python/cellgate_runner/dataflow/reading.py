"""What one cell read: its names, their values, and what the functions among those read."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from collections.abc import Set as AbstractSet
from itertools import islice
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from .arguments import PART, Callees, Handling
from .effects import LIKELY, Call, Claim, Effects
from .functions import summarize
from .libraries import (
    Callee,
    Report,
    home_of,
    is_installed,
    unpickles,
)
from .queries import LONGEST_QUERY, changes_database, is_query, names_in_query
from .values import Survey, survey

if TYPE_CHECKING:
    from .tracker import Tracker

_ABSENT: Any = object()
HISTORY = r"_{1,3}|_i{1,3}|_i?\d+|In|Out|_[iod]h"
_CALLED = ("__init__", "__call__", "forward")  # by calling a class or an instance


class Reading:
    # Most cells keep these.
    codes: AbstractSet[CodeType] = frozenset()  # of the cells' functions that it can reach
    own_packages: AbstractSet[str] = frozenset()  # and the user's modules
    callees: Callees | None = None

    def __init__(self, tracker: Tracker, effects: Effects) -> None:
        self.tracker = tracker
        self.namespace = tracker.namespace
        self.before = tracker.surveys
        self.effects = effects
        self.after: dict[str, Survey] = {}
        self.report = Report()
        self.local_imports: dict[str, str] = {}

    def is_users(self, name: str) -> bool:
        if name in self.before:
            return True
        if name not in self.namespace:
            return False
        if name[0] in "_IO" and re.fullmatch(HISTORY, name):
            if name not in self.effects.assigned:
                self.use_result(name)
            return False
        return name not in self.effects.assigned and not self.is_shells(name)

    def use_result(self, name: str) -> None:
        """The value that a cell showed may be any variable's, and have changed with it since."""
        self.effects.reads_anything = True
        if name[1:].isdigit():
            self.report.used.add(f"<Out {name[1:]}>")
        elif not name.strip("_"):
            earlier = (key for key in self.tracker.results() if key <= self.tracker.last_result)
            self.report.used.update(f"<Out {n}>" for n in islice(earlier, len(name) - 1, len(name)))

    def is_shells(self, name: str) -> bool:
        return name == "host" or self.tracker.hidden.get(name, _ABSENT) is self.namespace[name]

    def look(self, name: str) -> Survey | None:
        """The name's value now."""
        found = self.after.get(name)
        if found is None and name in self.namespace:
            is_known = name in self.before or name in self.effects.assigned
            if not is_known and self.is_shells(name):
                return None
            value = self.namespace[name]
            found = self.after[name] = survey(value, self.namespace)
            old = self.before.get(name)
            if old and old.is_of(value):
                found.ties = old.ties
        return found

    def views(self, name: str) -> list[Survey]:
        """The values that the cell may have met under a name."""
        old = self.before.get(name) if name in self.effects.used else None
        return [view for view in (old, self.look(name)) if view]

    def follow_reloads(self) -> None:
        """Reloading a module takes nothing from the version that it replaces."""
        for name, statement in self.effects.reloads.items():
            if issubclass(type(self.namespace.get(name)), ModuleType):
                self.report.used.update({name} - self.effects.bound.keys())
                package = self.source_of(name)[0]
                if is_installed(package):
                    self.configure(package)
            else:
                self.read([name], statement)

    def follow_functions(self, waiting: list[str]) -> None:
        """Adds what the functions that these names hold do, as if the cell had done so itself."""
        for name in waiting:
            for code in [code for view in self.views(name) for code in view.codes]:
                if code not in self.codes:
                    self.codes |= {code}
                    waiting += self.inline(code, self.effects.loaded[name])

    def read(self, names: Collection[str], statement: int) -> list[str]:
        """Returns those that the cell had not yet been seen to read."""
        effects = self.effects
        new = [name for name in names if name not in effects.loaded]
        for name in names:
            effects.loaded[name] = min(statement, effects.loaded.get(name, statement))
            if effects.bound.get(name, statement) >= statement:
                effects.used.setdefault(name, statement)
        return new

    def follow_hidden_reads(self) -> None:
        """Of the names in a query's text, and of the classes and functions in a pickle."""
        for call in list(self.effects.calls):
            callee = self.callee(call)
            names: set[str] = set()
            for text, local in self.texts(call) if is_query(callee) else ():
                names.update(set(names_in_query(callee, text)) - local)
                if changes_database(callee, text):
                    self.configure(callee.package)
            for view in filter(
                None, map(self.look, self.effects.assigned) if unpickles(callee) else ()
            ):
                names.update(view.classes, [code.co_name for code in view.codes])
            self.follow_functions(self.read(names & self.namespace.keys(), call.statement))

    def texts(self, call: Call) -> Iterator[tuple[str, set[str]]]:
        """The strings that may make up a query, each with the local names of its place."""
        values = [*self.effects.texts, *map(self.namespace.get, self.effects.loaded)]
        found = [(v, set[str]()) for v in values if type(v) is str and len(v) <= LONGEST_QUERY]
        for code in self.codes:
            local = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
            found += [(text, local) for body in summarize(code).bodies for text in body.texts]
        return (pair for pair in found if not call.text or pair[0] == call.text)

    def inline(self, code: CodeType, statement: int) -> list[str]:
        """Returns the names that the cell had not yet been seen to read."""
        effects, summary = self.effects, summarize(code)
        new = self.read(summary.reads, statement)
        for name in summary.writes:
            effects.assigned.setdefault(name, statement)
        effects.claims += [
            claim._replace(strength=min(claim.strength, LIKELY), rebound=False, statement=statement)
            for claim in summary.on_globals
        ]
        for body in summary.bodies:
            self.local_imports.update(body.imports)
            effects.settings += body.settings
            effects.altered += body.altered
            effects.calls += [
                call._replace(statement=statement, root=call.root if is_known else "")
                for call in body.calls
                for is_known in [call.root in summary.reads or call.root in body.imports]
            ]
            if body.uncertain:
                effects.give_up(body.uncertain, reads=body.reads_anything)
        return new

    def handlings_of(self, name: str) -> list[Handling]:
        """Of whatever a call by this name may run."""
        codes = {code for code in self.codes if code.co_name == name}
        for view in self.views(name) if name in self.effects.loaded else ():
            codes.update(c for c in view.codes if not view.classes or c.co_name in _CALLED)
        found = [handling for code in codes for handling in summarize(code).handlings]
        return found + self.tracker.modules.handlings_of(self.own_packages, name)

    def is_changed_by_callee(self, claim: Claim, view: Survey) -> bool:
        self.callees = self.callees or Callees(self.handlings_of)
        roles = self.callees.change(claim)
        # A row of an array is a view of it, and a selection from a frame is a copy.
        return bool(roles & ~PART if view.is_table and "pandas" in view.packages else roles)

    def configure(self, package: str) -> None:
        self.tracker.libraries.configure(package, self.report)

    def reach(self) -> dict[str, int]:
        """The packages of the cell's values, each with the first statement to use it."""
        found = dict.fromkeys((s.partition(".")[0] for s in self.local_imports.values()), 0)
        for name, statement in sorted(self.effects.loaded.items(), key=lambda pair: -pair[1]):
            found[self.tracker.sources.get(name, "").partition(".")[0]] = statement
            for view in self.views(name):
                found.update(dict.fromkeys(view.packages, statement))
        return found

    def source_of(self, name: str) -> tuple[str, ...]:
        """The dotted path of what a name was imported as, or () for any other name."""
        source = self.tracker.sources.get(name) or self.local_imports.get(name)
        if source:
            return tuple(source.split("."))
        home = home_of(self.namespace.get(name))
        return (*home, name) if home and home[0] != "__main__" else ()

    def callee(self, call: Call) -> Callee:
        source = self.source_of(call.root)
        if source:
            return Callee(source[0], source + call.attributes, call, "ax" in call.keywords)
        view = self.after.get(call.root)
        is_aimed = "ax" in call.keywords or bool(view and "matplotlib" in view.packages)
        return Callee("", (call.root, *call.attributes), call, is_aimed)
