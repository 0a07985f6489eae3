"""Reads frames: a line of JSON, then the parts that it announces."""

from __future__ import annotations

import os
import select
from typing import Any

from ..base.encoding import parse

READ_SIZE = 1 << 16


class FrameReader:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        # The text of the last frame read.
        self.line = b""
        self._buffer = bytearray()

    def has_buffered(self) -> bool:
        return bool(self._buffer)

    def is_ready(self, timeout: float = 0) -> bool:
        return bool(self._buffer or select.select([self.descriptor], [], [], timeout)[0])

    def read(self) -> tuple[dict[str, Any], list[bytes]]:
        """Waits for a whole frame. Raises EOFError when the other side is gone."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            self._fill()
        self.line = self._take(end + 1)
        frame = {"type": ""} if self.line.isspace() else parse(self.line)
        return frame, list(map(self._take, frame.get("parts", ())))

    def _take(self, size: int) -> bytes:
        while len(self._buffer) < size:
            self._fill()
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    def _fill(self) -> None:
        try:
            data = os.read(self.descriptor, READ_SIZE)
        except BlockingIOError:
            select.select([self.descriptor], [], [])
            return
        except OSError:
            data = b""
        if not data:
            raise EOFError
        self._buffer += data
