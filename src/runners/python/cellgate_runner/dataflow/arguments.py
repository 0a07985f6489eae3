"""Whether the user's own functions change what they are handed, which a large value cannot show."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Callable, NamedTuple

from .effects import MAYBE, Claim, Effects

RECEIVER = 1
ARGUMENT = 2
PART = 4  # an item or attribute of an argument


class Handling(NamedTuple):
    """What one function does with its parameters."""

    changes: int
    passes: list[tuple[int, Claim]]  # what it hands to other functions


UNREADABLE = Handling(RECEIVER | ARGUMENT, [])


def handling_of(node: ast.AST, body: Effects) -> Handling:
    signature = getattr(node, "args", None)
    parameters = [n.arg for n in ast.walk(signature) if type(n) is ast.arg] if signature else []
    is_special = getattr(node, "name", "").startswith("__")
    changes, passes = 0, []
    for claim in body.claims:
        if claim.name not in parameters or claim.rebound:
            continue
        if claim.name in ("self", "cls") or (is_special and claim.name == parameters[0]):
            role = RECEIVER
        else:
            role = PART if claim.spares_tables else ARGUMENT
            role |= RECEIVER if claim.name == parameters[0] else 0
        if claim.strength > MAYBE:
            changes |= role
        else:
            passes.append((role, claim))
    return Handling(changes, passes)


class Callees:
    """The functions that one cell can reach, by the names under which they are called."""

    def __init__(self, find: Callable[[str], Iterable[Handling]]) -> None:
        self._find = find
        self._changes: dict[str, int] = {}

    def change(self, claim: Claim) -> int:
        """The roles in which a function that was handed the claim's value changes it."""
        roles = self._changes_of(claim.method) & RECEIVER if claim.method else 0
        for name in claim.functions:
            roles |= self._changes_of(name) & ~RECEIVER
        return roles

    def _changes_of(self, name: str) -> int:
        if name not in self._changes:
            self._changes[name] = 0  # for a function that calls itself
            for handling in self._find(name):
                self._changes[name] |= handling.changes
                for role, claim in handling.passes:
                    self._changes[name] |= role if self.change(claim) else 0
        return self._changes[name]
