"""Caches whose contents cannot be seen: functools' in memory, and joblib's on disk.

A cell that fills one defines a name of its own, and a cell that gets an answer from it uses all
those names. Clearing it ends them, so that what was read before no longer counts.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

from .effects import Call
from .libraries import Report
from .values import attributes

_MOST_FILLS = 32  # names for one cache, after which each filling hangs on the one before
_LONGEST_NAME = 50


class _Cache:
    def __init__(self, reference: weakref.ref[Any], serial: int) -> None:
        self.reference = reference
        name = attributes(reference()).get("__name__")
        self.function = name[:_LONGEST_NAME] if type(name) is str else "a function"
        self.name = f"<cache {serial} of {self.function}>"  # defined by clearing it
        self.fills: list[str] = []
        self.hits = self.misses = 0

    def note(self, calls: list[Call], report: Report) -> None:
        wrapper: Any = self.reference()
        hits, misses = type(wrapper).cache_info(wrapper)[:2]
        paths = [(call.root, *call.attributes) for call in calls]
        clears = [path[-2:] == (self.function, "cache_clear") for path in paths]
        is_cleared = hits < self.hits or misses < self.misses
        is_cleared |= any(clear and call.is_certain for clear, call in zip(clears, calls))
        if not (is_cleared or any(clears)) and (hits, misses) == (self.hits, self.misses):
            return
        if is_cleared or any(clears):
            # Clearing wipes the count of hits, so any call before it may have had one.
            before = paths[: clears.index(True)] if any(clears) else paths
            if not is_cleared or any(path[-1] not in ("cache_clear", "reload") for path in before):
                report.used.update(self.fills)
            self.fills = [] if is_cleared else self.fills
            self.misses = 0
            report.defined.add(self.name)
            report.imported.add(self.name)
        else:
            report.used.update([self.name, *self.fills] if hits > self.hits else [self.name])
        if misses > self.misses and len(self.fills) == _MOST_FILLS:
            report.mutated.add(self.fills[-1])
        elif misses > self.misses:
            self.fills.append(f"{self.name[:-1]}, part {len(self.fills) + 1}>")
            report.defined.add(self.fills[-1])
        self.hits, self.misses = hits, misses


class Caches:
    def __init__(self) -> None:
        self._caches: list[_Cache] = []
        self._serial = 0

    def note(self, calls: list[Call], report: Report) -> None:
        """Every cache that was ever seen is asked, since a library may be the one to call it."""
        for reference in (r for view in report.surveyed for r in view.caches):
            if reference() is not None and all(c.reference is not reference for c in self._caches):
                self._serial += 1
                self._caches.append(_Cache(reference, self._serial))
        if self._caches:
            self._caches = [cache for cache in self._caches if cache.reference() is not None]
            for cache in self._caches:
                cache.note(calls, report)


def unrecorded_cache(folders: Iterable[str]) -> str:
    """joblib's files carry the lineage, but not in a hidden folder, where they may not count."""
    return next((f for f in sorted(folders) if "/." in "/" + f.replace("./", "")), "")
