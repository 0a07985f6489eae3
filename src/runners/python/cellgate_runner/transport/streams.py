"""sys.stdout and sys.stderr. Nothing is buffered, so a crash loses nothing and flush is free."""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import io
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

from ..base import parents
from .link import Link

# IPython's %notebook exports what cells printed. The ledger has all of it, so a part is enough.
TRANSCRIPT_SIZE = 1 << 18
# High, so that the number of a closed copy does not go to the next file that a cell opens.
LOWEST_COPY = 100

Hook = Callable[[dict[str, Any]], Any]


class Routed:
    """The part of ipykernel's streams and publishers through which libraries redirect output."""

    _thread_hooks: Any = None

    @property
    def parent_header(self) -> dict[str, Any]:
        return parents.current().header

    @parent_header.setter
    def parent_header(self, header: dict[str, Any]) -> None:
        self.set_parent(header)

    def set_parent(self, parent: dict[str, Any]) -> None:
        self.set_thread_parent(parent)

    def set_thread_parent(self, parent: dict[str, Any]) -> Any:
        return parents.chosen.set(parents.request_for(parent))

    def reset_thread_parent(self, token: Any) -> None:
        parents.chosen.reset(token)

    @property
    def _hooks(self) -> list[Hook]:
        if self._thread_hooks is None:
            self._thread_hooks = threading.local()
        return vars(self._thread_hooks).setdefault("hooks", [])

    def register_hook(self, hook: Hook) -> None:
        """The hook gets this thread's messages, and returns each one, or None to keep it."""
        self._hooks.append(hook)

    def unregister_hook(self, hook: Hook) -> bool:
        if hook not in self._hooks:
            return False
        self._hooks.remove(hook)
        return True

    def after_hooks(self, msg_type: str, content: dict[str, Any]) -> dict[str, Any] | None:
        if self._thread_hooks is None:
            return content
        message = parents.new_message(msg_type, content)
        for hook in self._hooks:
            message = hook(message)
            if message is None:
                return None
        return message["content"]


class OutStream(Routed, io.TextIOBase):
    encoding = "UTF-8"
    errors = "replace"
    line_buffering = write_through = True
    _echo: Any = None

    def __init__(self, streams: Streams, name: str, descriptor: int) -> None:
        self.name = name
        self.buffer = _Bytes(self)
        self._streams, self._descriptor = streams, descriptor
        self._copy = self._copy_descriptor()
        if native := streams.native:
            vars(self).update(write=native.writer(descriptor == 2, self._write), flush=native.flush)

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, as a plain sys.stdout goes with dill. IPython itself keeps this one."""
        import pkgutil

        return pkgutil.resolve_name, (f"sys:{self.name}",)

    def _write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text)}")
        if self._echo is not None:
            with contextlib.suppress(OSError, ValueError):
                self._echo.write(text)
                self._echo.flush()
        content = text and self.after_hooks("stream", {"name": self.name, "text": text})
        if content:
            self._streams.link.stream(content["name"], content["text"])
            self._streams.transcribe(self._write, content["text"])
        return len(text)

    write = _write

    def _leave_native_write(self) -> None:
        if getattr(self.write, "__self__", None) == self._write:
            del vars(self)["write"]

    def register_hook(self, hook: Hook) -> None:
        self._leave_native_write()
        super().register_hook(hook)

    @property
    def echo(self) -> Any:
        """A file that gets a copy of what is written."""
        return self._echo

    @echo.setter
    def echo(self, file: Any) -> None:
        self._leave_native_write()
        self._echo = file

    def fileno(self) -> int:
        """A copy, as in ipykernel: wurlitzer insists on that, and os.fdopen may close it."""
        try:
            fcntl.fcntl(self._copy, fcntl.F_GETFD)
        except OSError:
            self._copy = self._copy_descriptor()
        return self._copy

    def _copy_descriptor(self) -> int:
        lowest = min(LOWEST_COPY, os.sysconf("SC_OPEN_MAX") // 2)
        return fcntl.fcntl(self._descriptor, fcntl.F_DUPFD_CLOEXEC, lowest)

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Stays open: a library that closes what it was handed must not silence the notebook."""

    def reconfigure(self, **settings: object) -> None:
        """Has nothing to change: the stream is always unbuffered UTF-8."""


class _Bytes(io.BufferedIOBase):
    def __init__(self, text: OutStream) -> None:
        self.name = text.name
        self._text = text
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: Any) -> int:
        view = memoryview(data)
        self._text.write(self._decoder.decode(bytes(view)))
        return view.nbytes

    def fileno(self) -> int:
        return self._text.fileno()

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Stays open, as its text stream does."""


class Streams:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.native = link.native
        self.keeps_transcript = False
        # Runs of text, each after the _write method of the stream that it went to.
        self._transcript: list[Any] = []
        self._room = 0
        self._originals = sys.stdout, sys.stderr
        for original in self._originals:
            original.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        self._own = OutStream(self, "stdout", 1), OutStream(self, "stderr", 2)
        sys.stdout, sys.stderr = self._own
        self.follow_latest()

    def follow_latest(self) -> None:
        """Tells the native write which parent needs no mention, and starts a new transcript."""
        self._transcript = []
        self._room = TRANSCRIPT_SIZE if self.keeps_transcript else 0
        if self.native:
            self.native.follow(parents.chosen, parents.latest, self._transcript, self._room)

    def transcribe(self, write: object, text: str) -> None:
        self._room -= len(text)
        if self._room >= 0:
            self._transcript += (write, text)

    def take_transcript(self) -> Iterator[tuple[str, str]]:
        """The name and text of each run that was printed since the last call."""
        if not self._transcript:
            return
        pieces = self._transcript
        self.follow_latest()
        for kind, run in itertools.groupby(pieces, type):
            if kind is MethodType:
                name = next(run).__self__.name
            else:
                yield name, "".join(run)

    def flush(self) -> None:
        """Empties the buffers of the original streams, and of any that a cell put in our place."""
        others = () if (sys.stdout, sys.stderr) == self._own else (sys.stdout, sys.stderr)
        for stream in (*others, *self._originals):
            try:
                stream.flush()
            except Exception:
                continue
