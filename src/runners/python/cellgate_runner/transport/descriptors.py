"""The runner's descriptors, and the choice between the ring and a pipe for what it sends."""

from __future__ import annotations

import _imp
import os
import sys
from _frozen_importlib import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# As enum runner_fd in channel/ring.h.
REQUESTS, FRAMES, CONTROL, RING, UNREAD, LAST_WORDS, SNAPSHOTS = range(3, 10)


def open_transport(library: str) -> Any:
    """The native module, or else a PipeTransport. Both have send(pieces, urgent)."""
    native = _load(library)
    if native is not None and native.open():
        return native

    from .pipe import PipeTransport

    for descriptor in range(REQUESTS, SNAPSHOTS + 1):
        if is_open(descriptor):
            os.set_inheritable(descriptor, False)
    return PipeTransport()


def is_open(descriptor: int) -> bool:
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True


def _load(library: str) -> Any:
    # A free-threaded build lays objects out differently, and has no GIL to guard the module.
    if not library or sys.implementation.name != "cpython" or "t" in sys.abiflags:
        return None
    try:
        return _imp.create_dynamic(ModuleSpec("cellgate_native", None, origin=library))
    except ImportError:
        return None
