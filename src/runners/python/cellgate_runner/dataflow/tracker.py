"""Which global names a cell used, defined, mutated and deleted: the `names` of its done frame.

The cell's text says what may have happened, and a bounded look at the values afterwards settles
it. Where neither can tell, the answer errs toward a dependency. docs/lineage.md has the format.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Collection, Iterator
from collections.abc import Set as AbstractSet
from itertools import islice
from types import CodeType
from typing import Any

from .arguments import PART, Callees, Handling
from .effects import LIKELY, MAYBE, SURE, Call, Claim, Effects
from .functions import summarize
from .libraries import (
    EVERYTHING,
    Callee,
    Libraries,
    Report,
    home_of,
    is_data,
    is_installed,
    is_unrepeatable,
    state_name,
    unpickles,
)
from .modules import OwnModules
from .queries import LONGEST_QUERY, changes_database, is_query, names_in_query
from .scan import scan_cell
from .values import Survey, renew, survey

_ABSENT: Any = object()
_HISTORY = r"_{1,3}|_i{1,3}|_i?\d+|In|Out|_[iod]h"
_CALLED = ("__init__", "__call__", "forward")  # by calling a class or an instance
_SIMPLE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Delete)


class Tracker:
    """One for a namespace."""

    def __init__(self, namespace: dict[str, Any], hidden: dict[str, Any]) -> None:
        self.namespace = namespace
        self.hidden = hidden
        self.surveys: dict[str, Survey] = {}  # as each name was when a cell last touched it
        self.sources: dict[str, str] = {}  # the dotted path of each name that an import bound
        self.libraries = Libraries()
        self.modules = OwnModules(self.libraries, namespace)
        self._tree: ast.Module | None = None
        self._file = ""
        self._statements_begun = 0
        self._intruder = ""
        self.last_result = 0  # the latest key of IPython's Out when the cell began

    def give_up(self, reason: str) -> None:
        """From any thread: something changed variables in this cell, or before the next."""
        self._intruder = reason

    def begin(self) -> None:
        self._tree = None
        self._statements_begun = 0
        self.last_result = next(self.results(), 0)
        self.modules.begin()

    def results(self) -> Iterator[int]:
        """The keys of Out, latest first."""
        shown = self.hidden.get("_oh")
        return (key for key in reversed(shown if type(shown) is dict else {}) if type(key) is int)

    def parsed(self, tree: ast.Module) -> None:
        """Later trees are the bodies of magics, which are read from the cell's own."""
        if self._tree is None:
            self._tree = tree

    def compiled(self, code: CodeType) -> None:
        if not self._statements_begun:
            self._file = code.co_filename
        if code.co_filename == self._file:
            self._statements_begun += 1

    def finish(self, ok: bool) -> dict[str, object]:
        tree, self._tree = self._tree, None
        if tree is None:
            return {}
        effects, certain = (scan_cell(tree), len(tree.body)) if ok else self._scan_failed(tree.body)
        if self._intruder:
            effects.give_up(self._intruder, reads=True)
            self._intruder = ""
        if effects.is_empty() and not self.modules.have_news():
            return {}
        return _Cell(self, effects, certain).names()

    def _scan_failed(self, body: list[ast.stmt]) -> tuple[Effects, int]:
        """Also returns how many statements are known to have run to their end."""
        if not self.hidden:
            return scan_cell(ast.Module(body, [])), 0
        # IPython compiles each statement just before it runs it.
        body = body[: self._statements_begun]
        certain = max(len(body) - 1, 0)
        last = body[certain] if body else None
        error = getattr(sys, "last_value", None)
        if isinstance(last, ast.Expr) and type(error).__name__ == "UsageError":
            body = body[:certain]  # a mistyped magic, which did nothing
        effects = scan_cell(ast.Module(body, []))
        if isinstance(last, _SIMPLE_STATEMENTS):
            # It failed before its assignment, which comes last.
            effects.claims = [
                claim
                for claim in effects.claims
                if claim.statement < certain or claim.strength <= MAYBE
            ]
        return effects, certain


def _references(holder: dict[str, Any], name: str) -> int:
    return sys.getrefcount(holder[name])


class _Cell:
    """Settles one cell's effects against the namespace that it left."""

    # Most cells keep these.
    codes: AbstractSet[CodeType] = frozenset()  # of the cells' functions that it can reach
    own_packages: AbstractSet[str] = frozenset()  # and the user's modules
    callees: Callees | None = None
    unrepeatable = ""

    def __init__(self, tracker: Tracker, effects: Effects, certain: int) -> None:
        self.tracker = tracker
        self.namespace = tracker.namespace
        self.before = tracker.surveys
        self.effects = effects
        self.certain = certain  # the statements before this one ran to their end
        self.after: dict[str, Survey] = {}
        self.changed: set[int] = set()  # the ids of objects that were changed in place
        self.report = Report()
        self.local_imports: dict[str, str] = {}

    def names(self) -> dict[str, object]:
        effects, report = self.effects, self.report
        if effects.loaded:
            self.follow_functions(list(effects.loaded))
            if effects.calls:
                self.follow_hidden_reads()
            report.used.update(name for name in effects.used if self.is_users(name))
        self.settle_bindings()
        if effects.imports or effects.settings:
            self.settle_imports()
        if self.tracker.modules.have_news():
            self.tracker.modules.note(report)
        if effects.loaded or effects.calls:
            self.settle_libraries()
            self.settle_mutations()
        renew(self.before, self.after, report.deleted)
        if effects.reads_anything:
            report.used.add(EVERYTHING)
        if effects.uncertain:
            report.mutated.add(EVERYTHING)
        if report.mutated:
            report.mutated -= report.defined | report.deleted
            report.used |= report.mutated - {EVERYTHING}
        names: dict[str, object] = {
            member: sorted(found)
            for member in Report.__slots__
            if (found := getattr(report, member))
        }
        if effects.uncertain:
            names["uncertain"] = effects.uncertain
        if effects.clears:
            names["clears"] = True
        if self.unrepeatable:
            names["unrepeatable"] = self.unrepeatable + "()"
        # The tracer sees such a write only when it is flushed, perhaps many cells later.
        for name, view in self.after.items():
            if view.writes_file and (name in report.defined or name in report.mutated):
                names["buffered"] = True
        return names

    def is_users(self, name: str) -> bool:
        if name in self.before:
            return True
        if name not in self.namespace:
            return False
        if name[0] in "_IO" and re.fullmatch(_HISTORY, name):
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

    def settle_bindings(self) -> None:
        effects, report = self.effects, self.report
        names = list(effects.assigned)
        if effects.rebinds_anything:
            names += self.rebound_names()
        for name in names:
            old = self.before.get(name)
            if name not in self.namespace:
                if old:
                    report.deleted.add(name)
                continue
            effects.assigned.setdefault(name, 0)
            new = self.look(name)
            is_certain = effects.bound.get(name, self.certain) < self.certain
            if is_certain or not old or not new or self.is_replaced(name, old, new):
                report.defined.add(name)
            elif old.reference is None and (
                # A new list can have the address of the one that it replaced.
                old.parts != new.parts
                or (effects.assigned[name] < self.certain and not new.is_seen_whole())
            ):
                report.mutated.add(name)
        if self.tracker.sources:
            for name in report.defined | report.deleted:
                self.tracker.sources.pop(name, None)

    def is_replaced(self, name: str, old: Survey, new: Survey) -> bool:
        return not old.is_of(self.namespace[name]) or old.token != new.token

    def rebound_names(self) -> list[str]:
        names = [name for name in self.before if name not in self.namespace]
        for name, value in list(self.namespace.items()):
            if name in self.before:
                if not self.before[name].is_of(value):
                    names.append(name)
            elif type(name) is str and not (
                name.startswith("__") or self.is_shells(name) or re.fullmatch(_HISTORY, name)
            ):
                names.append(name)
        return names

    def settle_imports(self) -> None:
        libraries, report = self.tracker.libraries, self.report
        for name, source in self.effects.imports.items():
            package = source.partition(".")[0]
            if name in report.defined:
                self.tracker.sources[name] = source
                if is_installed(package):
                    report.imported.add(name)
            libraries.note_import(package, report)
        for package in self.effects.submodules:
            if state_name(package) != EVERYTHING and is_installed(package):
                libraries.configure(package, report)
                report.imported.add(state_name(package))
        for package in self.effects.settings:
            self.configure(package)

    def configure(self, package: str) -> None:
        self.tracker.libraries.configure(package, self.report)
        self.report.imported.discard(state_name(package))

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

    def settle_libraries(self) -> None:
        libraries, effects = self.tracker.libraries, self.effects
        if libraries.configured:
            packages = {p for name in effects.loaded for v in self.views(name) for p in v.packages}
            sources = [self.tracker.sources.get(name, "") for name in effects.loaded]
            sources += self.local_imports.values()
            packages.update(source.partition(".")[0] for source in sources)
            self.own_packages = self.tracker.modules.reached_from(packages)
            libraries.note_uses(packages | self.own_packages, self.report)
        if not effects.calls:
            return
        calls = sorted(effects.calls, key=lambda call: call.statement)
        callees = [self.callee(call) for call in calls]
        libraries.note_calls(callees, self.report)
        self.unrepeatable = next((c.path[-1] for c in callees if is_unrepeatable(c)), "")
        for callee in callees:
            if callee.package == "importlib" and callee.path[-1] == "reload":
                for source in filter(None, map(self.source_of, callee.call.arguments)):
                    self.configure(source[0])
        if "matplotlib" in sys.modules:
            self.changed |= libraries.note_figures(callees, self.report)

    def settle_mutations(self) -> None:
        report, modules = self.report, self.tracker.modules
        if self.own_packages:
            has_called = bool(self.effects.calls)
            self.changed |= modules.compare(self.own_packages, report, has_called=has_called)
        for name in self.effects.loaded:
            self.compare(name)
        self.tie_unexplained()
        for claim in self.effects.claims:
            self.weigh(claim)
        for first, second in self.effects.ties:
            self.tie(first, second)
        for handle, owner in self.effects.handles:
            self.tie_handle(handle, owner)
        if not self.changed:
            return
        report.mutated.update(modules.holding(self.changed))
        for name, old in self.before.items():
            if name not in report.defined and (
                not self.changed.isdisjoint(old.parts) or not self.changed.isdisjoint(old.ties)
            ):
                report.mutated.add(name)
                self.look(name)
        figures = self.tracker.libraries.figures
        report.mutated.update(figures[key] for key in self.changed.intersection(figures))

    def compare(self, name: str) -> None:
        old, new = self.before.get(name), self.look(name)
        if not old or name not in self.effects.used:
            return
        if old.is_iterator:
            self.changed |= old.unseen
        if new and old.is_of(self.namespace[name]):
            differences = old.differences(new)
            if differences:
                self.changed |= differences | old.ties
        elif old.parts:
            self.compare_holders(name, old)
            if new and name not in self.effects.assigned:
                self.report.mutated.add(name)

    def compare_holders(self, name: str, gone: Survey) -> None:
        """The cell let go of a value, which it may have changed first."""
        for other, old in self.before.items():
            if other != name and not old.parts.keys().isdisjoint(gone.parts):
                new = self.look(other)
                if new and old.is_of(self.namespace[other]):
                    self.changed |= old.differences(new)

    def weigh(self, claim: Claim) -> None:
        name, strength = claim.name, claim.strength
        source = self.source_of(name)
        if source and claim.target is not None and is_data(self.namespace.get(name), claim.target):
            self.configure(source[0])
        if claim.statement >= self.certain:
            strength = min(strength, LIKELY)
        old = None if claim.rebound else self.before.get(name)
        for view in filter(None, [old, self.look(name)]):
            if claim.spares_tables and view.is_table:
                continue
            is_canvas = claim.functions and not claim.method and view.holds_figure
            if (
                strength == SURE
                or (view.is_opaque and (strength >= MAYBE or is_canvas))
                or (view.unseen and (strength == LIKELY or self.is_changed_by_callee(claim, view)))
            ):
                self.changed |= view.unseen | view.ties
                if view.identity in view.parts:
                    self.changed.add(view.identity)

    def tie(self, first: str, second: str) -> None:
        """What a large container holds is known only from the text that put it there."""
        one, other = self.after.get(first), self.after.get(second)
        if one and other and one is not other:
            for holder, held in ((one, other), (other, one)):
                if holder.is_cut and held.parts:
                    held.ties = held.ties | holder.unseen

    def tie_unexplained(self) -> None:
        """A function may have picked a new value out of a large container, or copied its items."""
        large = [(n, v) for n, v in self.after.items() if v.is_cut and n in self.effects.loaded]
        for name in self.report.defined & self.after.keys() if large else ():
            view = self.after[name]
            if view.is_table or view.is_opaque:
                continue
            is_held = _references(self.namespace, name) > _references({name: []}, name)
            for other, holder in large:
                shares = view.is_cut and not view.parts.keys().isdisjoint(holder.parts)
                if (is_held or shares) and not holder.is_table:
                    self.tie(name, other)

    def tie_handle(self, handle: str, owner: str) -> None:
        """A cursor acts on its connection, though C code may hide that it holds it."""
        one, other = self.after.get(handle), self.after.get(owner)
        if one and other and one.is_opaque and other.is_opaque and other.identity in other.unseen:
            one.ties = one.ties | {other.identity}
