"""Which global names a cell used, defined, mutated and deleted: the `names` of its done frame.

The cell's text says what may have happened, and a bounded look at the values afterwards settles
it. Where neither can tell, the answer errs toward a dependency. docs/lineage.md has the format.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from .caches import Caches, unrecorded_cache
from .effects import LIKELY, MAYBE, SURE, Claim, Effects
from .functions import summarize
from .libraries import (
    EVERYTHING,
    Libraries,
    Report,
    is_data,
    is_installed,
    is_unrepeatable,
    state_name,
)
from .loads import members_of
from .modules import OwnModules
from .reading import HISTORY, Reading
from .scan import scan_cell
from .values import Survey, renew

_SIMPLE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Delete)


class Tracker:
    """One for a namespace."""

    def __init__(self, namespace: dict[str, Any], hidden: dict[str, Any]) -> None:
        self.namespace = namespace
        self.hidden = hidden
        self.surveys: dict[str, Survey] = {}  # as each name was when a cell last touched it
        self.sources: dict[str, str] = {}  # the dotted path of each name that an import bound
        self.libraries = Libraries()
        self.modules = OwnModules(self.libraries, namespace, hidden)
        self.caches = Caches()
        self._tree: ast.Module | None = None
        self._file = ""
        self._statements_begun = 0
        self.last_result = 0  # the latest key of IPython's Out when the cell began

    def begin(self) -> None:
        self._tree = None
        self._statements_begun = 0
        self.last_result = next(self.results(), 0)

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
        if not self.modules.have_news(effects) and effects.is_empty():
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


class _Cell(Reading):
    """Settles one cell's effects against the namespace that it left."""

    unrepeatable = ""
    unseen = ""

    def __init__(self, tracker: Tracker, effects: Effects, certain: int) -> None:
        super().__init__(tracker, effects)
        self.certain = certain  # the statements before this one ran to their end
        self.changed: set[int] = set()  # the ids of objects that were changed in place

    def names(self) -> dict[str, object]:
        effects, report = self.effects, self.report
        if effects.reloads:
            self.follow_reloads()
        if effects.loaded:
            self.follow_functions(list(effects.loaded))
            if effects.calls:
                self.follow_hidden_reads()
            report.used.update(name for name in effects.used if self.is_users(name))
        self.settle_bindings()
        if effects.imports or effects.settings or effects.starred or effects.borrowed:
            self.settle_imports()
        if self.tracker.modules or effects.scripts:
            self.settle_modules()
        if effects.loaded or effects.calls:
            self.settle_libraries()
            self.settle_mutations()
        if self.after or report.surveyed:
            self.settle_caches()
        self.tracker.libraries.note_backers(report)
        renew(self.before, self.after, report.deleted)
        if effects.reads_anything:
            report.used.add(EVERYTHING)
        if effects.uncertain:
            report.mutated.add(EVERYTHING)
        if report.mutated:
            report.mutated -= report.defined | report.deleted
            report.used |= report.mutated - {EVERYTHING}
        names: dict[str, object] = {
            member: sorted(found) for member in Report.MEMBERS if (found := getattr(report, member))
        }
        if effects.uncertain:
            names["uncertain"] = effects.uncertain
        if self.unseen:
            names["unseen"] = self.unseen
        if effects.clears:
            names["clears"] = True
        if self.unrepeatable:
            names["unrepeatable"] = self.unrepeatable + "()"
        # The tracer sees such a write only when it is flushed, perhaps many cells later.
        for name, view in self.after.items():
            if view.writes_file and (name in report.defined or name in report.mutated):
                names["buffered"] = True
        return names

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
        if self.tracker.sources or self.tracker.modules.outdated:
            outdated = self.tracker.modules.outdated
            for name in outdated.keys() & effects.used.keys():
                report.used |= outdated[name]
            for name in report.defined | report.deleted:
                self.tracker.sources.pop(name, None)
                outdated.pop(name, None)

    def is_replaced(self, name: str, old: Survey, new: Survey) -> bool:
        return not old.is_of(self.namespace[name]) or old.token != new.token

    def rebound_names(self) -> list[str]:
        names = [name for name in self.before if name not in self.namespace]
        for name, value in list(self.namespace.items()):
            if name in self.before:
                if not self.before[name].is_of(value):
                    names.append(name)
            elif type(name) is str and not (
                name.startswith("__") or self.is_shells(name) or re.fullmatch(HISTORY, name)
            ):
                names.append(name)
        return names

    def settle_imports(self) -> None:
        effects, report, sources = self.effects, self.report, self.tracker.sources
        imports = dict(effects.imports)
        for module in effects.starred:
            members = members_of(module)
            taken = report.defined & members.keys() - effects.bound.keys()
            imports.update((n, f"{module}.{n}") for n in taken if members[n] is self.namespace[n])
        for name in imports.keys() & report.defined:
            sources[name] = imports[name]
            report.imported.add(name)
        for name, path in effects.borrowed.items():
            if name in report.defined and self.source_of(path[0]):
                sources[name] = ".".join(self.source_of(path[0]) + path[1:])
        for package in effects.submodules:
            name = state_name(package)
            if name != EVERYTHING and is_installed(package) and name not in report.mutated:
                self.configure(package)
                report.imported.add(name)
        for package in effects.settings:
            self.configure(package)

    def settle_modules(self) -> None:
        effects, report, modules = self.effects, self.report, self.tracker.modules
        variables = [name for name in report.defined if name[0] != "<"]
        reach = self.reach()
        if effects.reads_anything:
            reach.update(dict.fromkeys(modules.everything(), 0))
            report.used.update(*modules.outdated.values())
        self.own_packages = modules.settle(effects, reach, self.tracker.sources, report)
        for script in effects.scripts:
            if name := modules.name_text(script, 1, report):
                self.tracker.libraries.back("sys", script, {name})
                modules.outdated.update((variable, {name}) for variable in variables)
                report.used.update([name] if effects.loaded else [])

    def settle_caches(self) -> None:
        effects, report = self.effects, self.report
        folders = [f for name in effects.loaded for v in self.views(name) for f in v.cache_folders]
        folders += [folder for view in report.surveyed for folder in view.cache_folders]
        if folders and effects.calls and (folder := unrecorded_cache(folders)):
            self.unseen = f"joblib's cache in {folder}"
            report.change("<joblib's caches>")
        report.surveyed += self.after.values()
        self.tracker.caches.note(effects.calls, report)
        for call in effects.calls:
            value = self.namespace.get(call.root)
            is_clearing = call.attributes == ("clear",) and call.is_certain
            if is_clearing and type(value) in (dict, list, set) and not value:
                # An empty container owes nothing to what it held.
                report.used.update({call.root} & effects.used.keys())
                report.defined.add(call.root)
                report.imported.add(call.root)

    def settle_libraries(self) -> None:
        libraries, effects = self.tracker.libraries, self.effects
        if libraries.configured:
            libraries.note_uses(self.reach().keys() - self.own_packages, self.report)
        if not effects.calls:
            return
        calls = sorted(effects.calls, key=lambda call: call.statement)
        callees = [self.callee(call) for call in calls]
        libraries.note_calls(callees, self.report)
        self.unrepeatable = next((c.path[-1] for c in callees if is_unrepeatable(c)), "")
        for callee in callees if self.own_packages else ():
            if not callee.package or callee.package in self.own_packages:
                name = callee.path[-1]
                self.tracker.modules.note_call(self.own_packages, name, callee.call, self.report)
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
        for path, is_through_name in self.effects.altered:
            self.weigh_result(path[0], is_through_name=is_through_name)
        for claim in self.effects.claims:
            self.weigh(claim)
        for first, second in self.effects.ties:
            self.tie(first, second)
        for handle, owner in self.effects.handles:
            self.tie_handle(handle, owner)
        if not self.changed:
            return
        for name in modules.holding(self.changed):
            report.change(name)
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

    def weigh_result(self, name: str, *, is_through_name: bool) -> None:
        """The cell changed what a function returned, which the function may still hold."""
        if source := self.source_of(name):
            self.configure(source[0])
        elif not is_through_name and name in self.effects.loaded:
            reads = [n for v in self.views(name) for code in v.codes for n in summarize(code).reads]
            self.effects.claims += [Claim(n, LIKELY, False, True, 0) for n in [name, *reads]]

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
