"""The order of start-up. Until hello is sent, only what Python has already loaded is imported."""

from __future__ import annotations

import gc
import os
import sys

from .base import greeting
from .transport import descriptors


def start(
    library: str,
    connection_file: str,
    for_agent: bool,
    remote: bool = False,
    options: list[str] | None = None,
) -> None:
    # Start-up makes many objects and no garbage.
    gc.disable()
    transport = descriptors.open_transport(library)
    with_ipython = greeting.is_installed("IPython")
    debugger = not (for_agent or remote) and greeting.is_installed("debugpy")
    hello = greeting.hello(with_ipython, debugger)
    if not remote:
        transport.send((hello,), True)

    # Programs tell a notebook from a script by these, and pass over the -f.
    sys.argv = [os.path.join(os.path.dirname(__file__), "ipykernel_launcher.py")]
    sys.argv += ["-f", connection_file, *(options or [])]

    # A pool's workers outlive the cell, so what they print must not wait in their buffers.
    os.environ.setdefault("PYTHONUNBUFFERED", "1")

    from .runner import Runner

    runner = Runner(transport, connection_file, with_ipython, debugger)
    # This ages them all without a collection. Left frozen, gc.get_referrers would miss them.
    gc.freeze()
    gc.unfreeze()
    gc.enable()
    runner.say_ready(hello if remote else None)
    runner.serve()
