"""What the copy of the runner does: sorts the variables into groups, and sends each."""

from __future__ import annotations

import gc
import pickle
import time
from typing import Any

from ..base.encoding import encode, parse, safe_text
from . import FORMAT, state
from .pickling import ComparablePickler, Pickler, Unsavable, is_handle
from .sharing import Sharing

# Smaller buffers stay inside the pickle, and the pickle goes out in runs of about this size.
SMALLEST_BUFFER = 1 << 16
RUN_SIZE = 1 << 21
LONGEST_REASON = 160
_TEXTS = (str, bytes, dict, list, tuple)


class _Sink:
    """Sends a pickle, and then its buffers. `layout` has the size of each."""

    def __init__(self, native: Any) -> None:
        self._native = native
        self._run = bytearray()
        self._buffers: list[memoryview] = []
        self.layout = [0]

    def write(self, data: Any) -> None:
        view = data.raw() if type(data) is pickle.PickleBuffer else memoryview(data)
        self.layout[0] += view.nbytes
        self._native.note_progress()
        if view.nbytes < RUN_SIZE:
            self._run += view
        if view.nbytes >= RUN_SIZE or len(self._run) >= RUN_SIZE:
            self._flush()
        if view.nbytes >= RUN_SIZE:
            self._native.add_bytes(view)

    def add_buffer(self, buffer: pickle.PickleBuffer) -> bool:
        """True leaves it to the pickle."""
        view = buffer.raw()
        if view.nbytes >= SMALLEST_BUFFER:
            self._buffers.append(view)
        return view.nbytes < SMALLEST_BUFFER

    def _flush(self) -> None:
        self._native.add_bytes(self._run)
        self._run.clear()

    def finish(self) -> None:
        self._flush()
        for view in self._buffers:
            self.layout.append(view.nbytes)
            self._native.add_bytes(view)


class Saver:
    def __init__(self, native: Any, values: dict[str, Any], pickler: type[Pickler]) -> None:
        self._native, self._values, self._pickler = native, values, pickler
        self._sizes: dict[str, int] = {}
        self._seconds: dict[str, float] = {}
        self._limit = 0

    def _tell(self, frame: str, **members: Any) -> None:
        self._native.tell(encode({"type": frame, **members}))

    def _describe(self, names: list[str]) -> list[dict[str, Any]]:
        kinds = {name: type(self._values[name]).__name__ for name in names}
        return [{"name": n, "type": kinds[n], "size": self._sizes.get(n)} for n in names]

    def _refuse(self, names: list[str], error: BaseException, seconds: float = 0) -> None:
        reason = safe_text(error)[:LONGEST_REASON]
        if not isinstance(error, Unsavable):
            reason = f"pickling it raises {type(error).__name__}: {reason}"
        kind = error.kind if isinstance(error, Unsavable) else ""
        kind = kind or ("handle" if is_handle(self._values[names[0]]) else "")
        self._tell("group", names=self._describe(names), reason=reason, kind=kind, seconds=seconds)

    def _is_culprit(self, names: list[str]) -> bool:
        offence = self._native.turn_to(names[0])
        if offence is not None:
            # So costly that it is tried again only once a cell has touched it.
            self._refuse(names, Unsavable(offence), seconds=1)
        return offence is not None

    def _survey(self, sharing: Sharing, name: str) -> None:
        if self._is_culprit([name]):
            return
        began = time.process_time()
        try:
            self._sizes[name] = sharing.add(name, self._values[name])
        except BaseException as error:
            self._refuse([name], error, time.process_time() - began)
        self._seconds[name] = time.process_time() - began

    def _send(self, names: list[str]) -> None:
        if self._is_culprit(names):
            return
        began = time.process_time() - sum(self._seconds[name] for name in names)
        values = {name: self._values[name] for name in names}
        texts = [{"name": name, "is_text": isinstance(values[name], _TEXTS)} for name in names]
        self._tell("names", names=texts)
        sink = _Sink(self._native)
        pickler = self._pickler(sink, sink.add_buffer, list(values.values()), self._limit)
        try:
            pickler.dump(values)
        except BaseException as error:
            self._refuse(names, error, time.process_time() - began)
            return
        sink.finish()
        facts = {"layout": sink.layout, "needs": sorted(pickler.needs), "remark": pickler.remark}
        seconds = time.process_time() - began
        self._tell("group", names=self._describe(names), seconds=seconds, **facts)

    def run(self) -> None:
        orders = parse(self._native.ask(encode({"type": "begin", "format": FORMAT})))
        self._limit = orders["limit"]
        for names in orders["untouched"]:
            if all(name in self._values and name.isidentifier() for name in names):
                self._tell("keep", name=names[0])
                for name in names:
                    del self._values[name]
        sharing = Sharing(self._limit, self._native.note_progress)
        for name in self._values:
            self._survey(sharing, name)
        for names in sharing.groups():
            self._send(names)
        self._tell("end")


def save(
    native: Any, variables: dict[str, Any], early_state: dict[str, Any], *, for_cache: bool
) -> None:
    # A collection would touch every object, and each page that is touched has to be copied.
    gc.disable()
    parts = {**state.read(variables), **early_state}
    values = {**{n: part for n, part in parts.items() if part is not None}, **variables}
    Saver(native, values, ComparablePickler if for_cache else Pickler).run()
