"""Which request an output belongs to.

A task keeps the request that made it, since it copies the context. A thread has a context of its
own, so it follows the latest cell unless something sets its parent.
"""

from __future__ import annotations

import os
from contextvars import ContextVar
from typing import Any

from .encoding import parse


class Request:
    """A frame from the gateway, and the Jupyter message in its parts, parsed only on demand."""

    __slots__ = ("_message", "frame", "parts")

    def __init__(self, frame: dict[str, Any], parts: list[bytes]) -> None:
        self.frame, self.parts = frame, parts
        self._message: dict[str, Any] | None = None

    @property
    def message(self) -> dict[str, Any]:
        if self._message is None:
            self._message = self._parse() if self.parts else {}
        return self._message

    @property
    def header(self) -> dict[str, Any]:
        return self.message.get("header", {})

    @property
    def metadata(self) -> dict[str, Any]:
        return parse(self.parts[1]) if self.parts and self.parts[1] != b"{}" else {}

    def _parse(self) -> dict[str, Any]:
        header = parse(self.parts[0])
        return {
            "header": header,
            "msg_id": header.get("msg_id"),
            "msg_type": header.get("msg_type"),
            "parent_header": {},
            "metadata": self.metadata,
            "content": parse(self.parts[2]),
            "buffers": [memoryview(part) for part in self.parts[3:]],
        }


chosen: ContextVar[Request] = ContextVar("cellgate_parent")
latest = Request({}, [])


def current() -> Request:
    return chosen.get(latest)


def begin_cell(request: Request) -> None:
    global latest
    latest = request
    chosen.set(request)


def request_for(message: dict[str, Any] | None) -> Request:
    """The request that a message, or a bare header, stands for."""
    if not message:
        return latest
    if "header" not in message:
        message = {"header": message}
    if message["header"].get("msg_id") == latest.header.get("msg_id"):
        return latest
    request = Request({}, [])
    request._message = message
    return request


def new_message(msg_type: str, content: dict[str, Any]) -> dict[str, Any]:
    """A message in the shape that output hooks expect. The gateway writes the real header."""
    header = {"msg_id": os.urandom(16).hex(), "msg_type": msg_type}
    return {
        **header,
        "header": header,
        "parent_header": current().header,
        "metadata": {},
        "content": content,
    }
