"""Requests other than cells."""

from __future__ import annotations

import os
from _queue import SimpleQueue
from typing import Any

from .base.encoding import encode, safe_text
from .base.importhooks import own_imports
from .base.interrupts import interrupts
from .base.parents import Request
from .compat.kernel import IPythonKernel
from .transport.link import start_thread


def answer(kernel: IPythonKernel, request: Request) -> dict[str, Any] | None:
    """The content of the reply; None for a comm message."""
    interrupts.allow()
    if request.frame["msg_type"] == "values_request":
        return {"status": "ok", "values": _words(kernel.engine.namespace, request.frame["names"])}
    msg_type, content = request.frame["msg_type"], request.message["content"]
    if msg_type == "complete_request":
        return kernel.do_complete(content["code"], content.get("cursor_pos"))
    if msg_type == "inspect_request":
        options = content.get("detail_level", 0), content.get("omit_sections", ())
        return kernel.do_inspect(content["code"], content.get("cursor_pos"), *options)
    if msg_type == "is_complete_request":
        return kernel.do_is_complete(content["code"])
    if msg_type == "history_request":
        return {**content, "history": [_translate(kernel, *entry) for entry in content["history"]]}
    if msg_type == "comm_info_request":
        return {"status": "ok", "comms": kernel.comm_manager.describe(content.get("target_name"))}
    kernel.shell_handlers[msg_type](None, [], request.message)
    return None


def _translate(kernel: IPythonKernel, session: int, line: int, entry: Any) -> list[Any]:
    """An entry of history is its code, or its code and its result."""
    if isinstance(entry, str):
        return [session, line, kernel.engine.translate(entry)]
    return [session, line, [kernel.engine.translate(entry[0]), entry[1]]]


def _words(namespace: dict[str, Any], names: list[str]) -> dict[str, str]:
    """The variables that can be a word of a %cellgate line."""
    values = {name: namespace.get(name) for name in names}
    return {
        name: os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
        for name, value in values.items()
        if isinstance(value, (str, int, os.PathLike))
    }


class DebugRequests:
    """Hands debug requests to the debugger on a thread of their own, since they may block."""

    def __init__(self, kernel: IPythonKernel) -> None:
        self._kernel = kernel
        self._queue: SimpleQueue[Request] | None = None
        self._debugger: Any = None

    def submit(self, request: Request) -> None:
        if self._queue is None:
            queue = self._queue = SimpleQueue()
            start_thread("cellgate debugger", lambda: self._serve(queue))
        self._queue.put(request)

    def attach(self) -> None:
        if self._debugger is not None:
            self._debugger.attach()

    def detach(self) -> bool:
        """True when the person changed variables at a breakpoint."""
        return self._debugger is not None and self._debugger.detach()

    def _serve(self, queue: SimpleQueue[Request]) -> None:
        while True:
            request = queue.get()
            self._kernel.control_parent = request.message
            content = request.message["content"]
            try:
                reply = self._load().handle(content)
            except Exception as error:
                reply = {"type": "response", "success": False, "message": safe_text(error, repr)}
                reply.update(request_seq=content.get("seq"), command=content.get("command"))
            self._kernel.link.send({"type": "reply", "id": request.frame["id"]}, encode(reply))

    def _load(self) -> Any:
        if self._debugger is None:
            with own_imports():
                from .debugger.adapter import Debugger

            kernel = self._kernel
            self._debugger = Debugger(kernel.link, kernel.engine.namespace, kernel.shell)
        return self._debugger
