"""The names of cells that run side by side, in subshells.

The ledger orders cells by their start. So a later cell finds what an earlier one set, but an
earlier one that may have met a later one's changes must depend on, and stand for, every variable.
"""

from __future__ import annotations

import ast
import copy
import re
from typing import Any

from .libraries import EVERYTHING
from .reading import HISTORY
from .tracker import Tracker
from .values import renew, survey

OTHER_CELL = "a cell of another shell"


def branch(tracker: Tracker) -> Tracker:
    """For a later cell, which must leave the earlier one's changes for that one to find."""
    view = copy.copy(tracker)
    view.surveys = dict(tracker.surveys)
    return view


def look_afresh(view: Tracker, tree: ast.AST) -> None:
    """What the earlier cell has done so far to the values that this one names is not its doing."""
    for name in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}:
        value = view.namespace.get(name, view)
        is_shells = view.hidden.get(name, view) is value or re.fullmatch(HISTORY, name)
        if value is not view and name != "host" and not is_shells:
            view.surveys[name] = survey(value, view.namespace)


def changes(names: dict[str, Any] | None) -> set[str]:
    if names is None:
        return {EVERYTHING}
    return {name for member in ("defined", "mutated", "deleted") for name in names.get(member, ())}


def merge(tracker: Tracker, view: Tracker, changed: set[str]) -> None:
    gone = (changed - view.surveys.keys()) & tracker.surveys.keys()
    renew(
        tracker.surveys, {name: view.surveys[name] for name in changed & view.surveys.keys()}, gone
    )


def doubt_if_disturbed(names: dict[str, Any], disturbed: frozenset[str]) -> None:
    """`disturbed` has what later cells changed while this one ran."""
    touched = changes(names).union(names.get("used", ()))
    if touched & disturbed or (touched and EVERYTHING in disturbed | touched):
        names["uncertain"] = names["beside"] = OTHER_CELL
        for member in ("used", "mutated"):
            names[member] = sorted({*names.get(member, ()), EVERYTHING})
