"""What the runner sends to the gateway, and the control channel on which answers come back."""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import threading
from _queue import Empty, SimpleQueue
from collections.abc import Callable, Iterable
from os import getpid
from typing import Any, NoReturn

from ..base import parents
from ..base.encoding import encode, encode_display
from ..base.parents import Request
from ..base.subshell import here
from .descriptors import CONTROL
from .frames import FrameReader

LONG_TEXT = 1 << 14
LONGEST_STREAM_FRAME = 1 << 20
INTERRUPT_CHECK_SECONDS = 0.1
IMAGE_TYPES = frozenset(("image/png", "image/jpeg", "image/svg+xml", "image/gif", "image/webp"))
DISPLAY_TYPES = frozenset(("display_data", "update_display_data", "execute_result"))


class GatewayError(RuntimeError):
    """The gateway refused a call."""


def start_thread(name: str, work: Callable[[], object]) -> None:
    """Starts a thread of the runner's own, which a debugger neither shows nor stops."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    vars(thread).update(pydev_do_not_trace=True, is_pydev_daemon_thread=True)
    thread.start()


def _as_bytes(buffer: Any) -> bytes:
    return buffer if type(buffer) is bytes else bytes(memoryview(buffer))


def _wait_for(answers: SimpleQueue[dict[str, Any]]) -> dict[str, Any]:
    """No signal ends a subshell's wait, so it comes up to be interrupted."""
    while here.subshell is not None:
        with contextlib.suppress(Empty):
            return answers.get(timeout=INTERRUPT_CHECK_SECONDS)
    return answers.get()


class Link:
    PUBLISHED_TYPES = DISPLAY_TYPES | {
        "error",
        "clear_output",
        "comm_open",
        "comm_msg",
        "comm_close",
    }

    def __init__(self, transport: Any) -> None:
        self.transport = transport
        self.native = transport if hasattr(transport, "writer") else None
        self._process = getpid()
        self._call_numbers = itertools.count(1)
        self._calls: dict[int, SimpleQueue[dict[str, Any]]] = {}

    def is_forked(self) -> bool:
        return getpid() != self._process

    def send(self, frame: dict[str, Any], *parts: bytes, urgent: bool = True) -> None:
        if parts:
            frame["parts"] = [len(part) for part in parts]
        self.transport.send((encode(frame) + b"\n", *parts), urgent)

    def stream(self, name: str, text: str, parent: Request | None = None) -> None:
        frame = {"type": "stream", "stream": name}
        if not parents.latest.parts:
            frame["id"] = parents.latest.frame.get("id", "")
        for start in range(0, len(text), LONGEST_STREAM_FRAME):
            piece = text[start : start + LONGEST_STREAM_FRAME]
            self._send_output({**frame, "data": piece}, parent or parents.current())

    def publish(
        self,
        msg_type: str,
        content: dict[str, Any],
        metadata: dict[str, Any] | None = None,
        buffers: Iterable[Any] | None = None,
        parent: Request | None = None,
    ) -> None:
        parent = parent or parents.current()
        if "code" in parent.frame and not parent.parts:
            self._publish_as_text(msg_type, content, parent)
            return
        frame: dict[str, Any] = {"type": "publish", "msg_type": msg_type}
        bundle = content.get("data", {}) if msg_type in DISPLAY_TYPES else {}
        if not IMAGE_TYPES.isdisjoint(bundle):
            frame["figure"] = True
        if self.native and any(type(v) is str and len(v) > LONG_TEXT for v in bundle.values()):
            pieces = encode_display(content, self.native.has_control_byte)
        else:
            pieces = [encode(content)]
        more = (
            [encode(metadata or {}), *map(_as_bytes, buffers or ())] if metadata or buffers else []
        )
        frame["parts"] = [sum(map(len, pieces)), *map(len, more)]
        self._send_output(frame, parent, *pieces, *more)

    def _publish_as_text(self, msg_type: str, content: dict[str, Any], cell: Request) -> None:
        """A cell that came as a base frame is answered in base frames."""
        if msg_type in DISPLAY_TYPES and "text/plain" in content["data"]:
            text = content["data"]["text/plain"]
            self.send({"type": "display", "id": cell.frame["id"], "data": text})

    def _send_output(self, frame: dict[str, Any], parent: Request, *pieces: bytes) -> None:
        if parent is not parents.latest and parent.header:
            frame["parent"] = parent.header
        self.transport.send((encode(frame) + b"\n", *pieces), False)

    def call(self, frame: dict[str, Any], *parts: bytes) -> Any:
        """Sends a frame that the gateway answers, and waits. An interrupt ends the wait."""
        if self.is_forked():
            raise GatewayError("a forked process cannot call the kernel: do it in the parent")
        if here.subshell is not None:
            frame = {**frame, "subshell": here.subshell.name}
        elif not parents.latest.parts:
            raise GatewayError("this needs a cell sent by cellgate, not a base frame")
        number = next(self._call_numbers)
        answers = self._calls[number] = SimpleQueue()
        try:
            self.send({**frame, "call": number}, *parts)
            answer = _wait_for(answers)
        finally:
            del self._calls[number]
        if answer.get("error"):
            raise GatewayError(answer["error"])
        return answer.get("value")

    def listen(self, on_request: Callable[[Request], None]) -> None:
        start_thread("cellgate control", lambda: self._listen(on_request))

    def _listen(self, on_request: Callable[[Request], None]) -> NoReturn:
        reader = FrameReader(CONTROL)
        try:
            while True:
                frame, parts = reader.read()
                if frame.get("type") == "request" or "subshell" in frame:
                    on_request(Request(frame, parts))
                elif (answers := self._calls.get(frame.get("call", 0))) is not None:
                    answers.put(frame)
        except EOFError:
            self._follow_gateway()

    def _follow_gateway(self) -> NoReturn:
        """Neither the runner nor its group outlives the gateway."""
        if os.getpgrp() == self._process:
            os.killpg(self._process, signal.SIGKILL)
        os._exit(1)
