"""What snapshots ask of the dataflow, and what they tell it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .tracker import Tracker
from .values import renew, survey


def add_doubts(tracker: Tracker, names: dict[str, Any]) -> None:
    """Says where a snapshot must not go by the report alone."""
    views = {n: view for n in names.get("used", ()) if (view := tracker.surveys.get(n))}
    bound = {*names.get("defined", ()), *names.get("mutated", ())}
    perhaps = [name for name, view in views.items() if view.unseen and name not in bound]
    if perhaps:
        names["perhaps"] = perhaps
    if any(view.is_opaque or view.is_iterator for view in views.values()):
        names["opaque"] = True


def adopt(tracker: Tracker, touched: Iterable[str], made: Iterable[str]) -> None:
    """Variables were set or removed outside any cell. `made` has those that cells once bound."""
    namespace, libraries = tracker.namespace, tracker.libraries
    now = {name: survey(namespace[name], namespace) for name in touched if name in namespace}
    renew(
        tracker.surveys, now, {name for name in touched if name not in now} & set(tracker.surveys)
    )
    for name in touched:
        tracker.sources.pop(name, None)
    for name in made:
        if name.endswith(" generator>"):
            libraries.seeded.add(name[1:].partition(" ")[0])
        elif name.startswith("<"):
            libraries.configured.add(name)
    libraries.random_states.clear()
