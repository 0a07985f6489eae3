"""debugpy's engine, pydevd, started inside this process and spoken to over a socket pair.

debugpy.listen would start an adapter process and open a port that asks for no password, through
which any user of the machine could run code here. The engine speaks the Debug Adapter Protocol
itself, so neither is needed.
"""

from __future__ import annotations

import importlib
import itertools
import json
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Callable

from ..transport.link import start_thread

Message = dict[str, Any]

# The engine leaves some requests unanswered, such as one for a thread that has just resumed.
PATIENCE_SECONDS = 10

# Read once, while the engine is imported.
ENGINE_SETTINGS = {
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",  # no warning about frozen modules in a cell's output
    "PYDEVD_IPYTHON_COMPATIBLE_DEBUGGING": "1",  # IPython runs each statement in a new frame
}


class DebugError(Exception):
    """A request that cannot be met. The client shows the text."""


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _read_message(stream: BinaryIO) -> Message | None:
    size = None
    while header := stream.readline().strip():
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length":
            size = int(value)
    return None if size is None else json.loads(stream.read(size))


class Engine:
    """Lives as long as the process. `on_event` is called on a thread of the engine's own."""

    def __init__(self, on_event: Callable[[Message], None], untraced: list[str]) -> None:
        self._on_event = on_event
        self._numbers = itertools.count(1)
        self._responses: dict[int, Message | None] = {}
        self._arrived = threading.Condition()
        self._open = True
        self._socket, far_end = socket.socketpair()
        self._socket.settimeout(None)
        far_end.settimeout(None)
        self._start(far_end, untraced)
        start_thread("cellgate debug events", self._read)

    def _start(self, connection: socket.socket, untraced: list[str]) -> None:
        usual_hook = sys.breakpointhook
        with _environment(ENGINE_SETTINGS):
            importlib.import_module("debugpy.server")  # puts its own pydevd on the path
        self.breakpoint_hook, sys.breakpointhook = sys.breakpointhook, usual_hook
        debugpy = importlib.import_module("debugpy")
        pydevd: Any = importlib.import_module("pydevd")
        connect, pydevd.start_client = pydevd.start_client, lambda *_: connection
        try:
            pydevd.settrace(
                host="127.0.0.1",
                port=0,
                suspend=False,
                wait_for_ready_to_run=False,
                notify_stdin=False,
                dont_trace_start_patterns=(*untraced, *debugpy.__path__),
            )
        finally:
            pydevd.start_client = connect
        # pydevd scolds anyone else who sets a trace function, and %debug does.
        importlib.import_module("pydevd_tracing").restore_sys_set_trace_func()
        self._pydb = pydevd.get_global_debugger()
        self._threads = importlib.import_module("_pydevd_bundle.pydevd_thread_lifecycle")
        self._constants = importlib.import_module("_pydevd_bundle.pydevd_constants")
        self._suspend, self._pydb.do_wait_suspend = self._pydb.do_wait_suspend, self._wait_stopped
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def _wait_stopped(self, *arguments: Any, **options: Any) -> None:
        """An interrupt ends the wait, but would leave every thread marked to stop again."""
        try:
            self._suspend(*arguments, **options)
        except KeyboardInterrupt:
            self._threads.resume_threads("*")
            raise KeyboardInterrupt from None

    def _leave_to_parent(self) -> None:
        """A forked worker has nobody to resume it, so it must never stop."""
        self._pydb.pydb_disposed = True
        sys.settrace(None)

    def trace_this_thread(self, wanted: bool) -> None:
        if wanted:
            self._pydb.enable_tracing()
        elif sys.gettrace() is not None:
            self._pydb.disable_tracing()

    def stop_stepping(self) -> None:
        """Forgets a step that the calling thread has not finished."""
        thread = self._constants.get_current_thread_id(threading.current_thread())
        self._threads.resume_threads(thread)

    def ask(self, command: str, arguments: Message, patient: Callable[[], bool] = bool) -> Message:
        """The body of the response. Waits past the usual limit for as long as `patient` holds."""
        number = next(self._numbers)
        request = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        data = json.dumps(request).encode()
        with self._arrived:
            self._responses[number] = None
        self._socket.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
        response = self._await(number, patient)
        if response is None:
            raise DebugError(f"debugpy did not answer the {command} request")
        body: Message = response.get("body") or {}
        if not response["success"]:
            raise DebugError(response.get("message") or body.get("result") or f"{command} failed")
        return body

    def _await(self, number: int, patient: Callable[[], bool]) -> Message | None:
        def settled() -> bool:
            return self._responses[number] is not None or not self._open

        with self._arrived:
            while not self._arrived.wait_for(settled, PATIENCE_SECONDS) and patient():
                pass
            return self._responses.pop(number)

    def _read(self) -> None:
        try:
            with self._socket.makefile("rb") as stream:
                while (message := _read_message(stream)) is not None:
                    self._deliver(message)
        except (OSError, ValueError):
            pass  # the engine is shutting down with the process
        finally:
            with self._arrived:
                self._open = False
                self._arrived.notify_all()

    def _deliver(self, message: Message) -> None:
        if message["type"] == "event":
            self._on_event(message)
            return
        with self._arrived:
            if message.get("request_seq") in self._responses:
                self._responses[message["request_seq"]] = message
                self._arrived.notify_all()
