"""Comms, with the interface of the `comm` package, which need not be installed."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any, ClassVar

from ..base.subshell import here

Message = dict[str, Any]


def _report(what: str) -> None:
    import traceback

    print(f"Exception in {what}\n{traceback.format_exc()}", end="", file=sys.stderr)


class Comm:
    """One end of a conversation with the frontend."""

    kernel: Any = None

    def __init__(
        self,
        target_name: str = "comm",
        data: Any = None,
        metadata: Any = None,
        buffers: Any = None,
        comm_id: str | None = None,
        primary: bool = True,
        target_module: str | None = None,
        **ignored: object,
    ) -> None:
        self.comm_id = comm_id or os.urandom(16).hex()
        self.target_name, self.target_module, self.primary = target_name, target_module, primary
        self.topic = f"comm-{self.comm_id}".encode()
        self._msg_callback: Callable[[Message], None] | None = None
        self._close_callback: Callable[[Message], None] | None = None
        self._closed = primary
        if primary:
            self.open(data, metadata, buffers)

    def publish_msg(
        self,
        msg_type: str,
        data: Any = None,
        metadata: Any = None,
        buffers: Any = None,
        **keys: Any,
    ) -> None:
        content = {"data": {} if data is None else data, "comm_id": self.comm_id, **keys}
        Comm.kernel.link.publish(msg_type, content, metadata, buffers)

    def open(self, data: Any = None, metadata: Any = None, buffers: Any = None) -> None:
        target = {"target_name": self.target_name, "target_module": self.target_module}
        # Known before it is announced, since another thread may get the answer at once.
        Comm.kernel.comm_manager.register_comm(self)
        try:
            self.publish_msg("comm_open", data=data, metadata=metadata, buffers=buffers, **target)
        except Exception:
            Comm.kernel.comm_manager.unregister_comm(self)
            raise
        self._closed = False

    def send(self, data: Any = None, metadata: Any = None, buffers: Any = None) -> None:
        self.publish_msg("comm_msg", data=data, metadata=metadata, buffers=buffers)

    def close(
        self, data: Any = None, metadata: Any = None, buffers: Any = None, deleting: bool = False
    ) -> None:
        if not self._closed:
            self._closed = True
            Comm.kernel.comm_manager.unregister_comm(self)
            self.publish_msg("comm_close", data=data, metadata=metadata, buffers=buffers)

    def on_msg(self, callback: Callable[[Message], None] | None) -> None:
        self._msg_callback = callback

    def on_close(self, callback: Callable[[Message], None] | None) -> None:
        self._close_callback = callback

    def handle_msg(self, msg: Message) -> None:
        if self._msg_callback is None:
            return
        # These events are what makes matplotlib show the figures that a callback drew. Beside a
        # cell, they would show that cell's figures half drawn.
        shell = None if here.subshell else Comm.kernel.shell
        if shell is not None:
            shell.events.trigger("pre_execute")
        self._msg_callback(msg)
        if shell is not None:
            shell.events.trigger("post_execute")

    def handle_close(self, msg: Message) -> None:
        if self._close_callback is not None:
            self._close_callback(msg)


class CommManager:
    """Every instance shares the kernel's one set of comms."""

    comms: ClassVar[dict[str, Any]] = {}
    targets: ClassVar[dict[str, Callable[[Any, Message], None]]] = {}

    def __init__(self, kernel: Any = None, **ignored: object) -> None:
        self.kernel = kernel or Comm.kernel

    def register_target(self, target_name: str, f: Any) -> None:
        if isinstance(f, str):
            import pkgutil

            f = pkgutil.resolve_name(f)
        self.targets[target_name] = f

    def unregister_target(self, target_name: str, f: object = None) -> Any:
        return self.targets.pop(target_name)

    def register_comm(self, comm: Any) -> str:
        self.comms[comm.comm_id] = comm
        return comm.comm_id

    def unregister_comm(self, comm: Any) -> None:
        self.comms.pop(comm.comm_id, None)

    def get_comm(self, comm_id: str) -> Any:
        return self.comms.get(comm_id)

    def describe(self, target_name: str | None) -> dict[str, Any]:
        return {
            comm_id: {"target_name": comm.target_name}
            for comm_id, comm in list(self.comms.items())
            if target_name in (None, comm.target_name)
        }

    def comm_open(self, stream: object, ident: object, msg: Message) -> None:
        name = msg["content"]["target_name"]
        comm = Comm(name, comm_id=msg["content"]["comm_id"], primary=False)
        self.register_comm(comm)
        if name in self.targets:
            try:
                self.targets[name](comm, msg)
                return
            except Exception:
                _report(f"opening a comm with target {name}")
        comm.close()

    def comm_msg(self, stream: object, ident: object, msg: Message) -> None:
        comm = self.get_comm(msg["content"]["comm_id"])
        try:
            if comm is not None:
                comm.handle_msg(msg)
        except Exception:
            _report(f"comm_msg for {comm.comm_id}")

    def comm_close(self, stream: object, ident: object, msg: Message) -> None:
        comm = self.comms.pop(msg["content"]["comm_id"], None)
        try:
            if comm is not None:
                comm._closed = True
                comm.handle_close(msg)
        except Exception:
            _report(f"comm_close for {comm.comm_id}")


def adapt_comm_package(package: Any) -> None:
    # A module of the user's may have the same name.
    with contextlib.suppress(AttributeError):
        if package.create_comm and package.get_comm_manager:
            package.create_comm = Comm
            package.get_comm_manager = lambda: Comm.kernel.comm_manager
