"""`get_ipython().kernel`: what VS Code and libraries use of ipykernel's kernel object."""

from __future__ import annotations

import builtins
import functools
import getpass
import sys
from typing import Any, ClassVar

from ..base import parents
from ..base.engine import Engine
from ..base.importhooks import when_imported
from ..base.subshell import here
from ..transport.inbox import Inbox
from ..transport.link import Link
from .comms import Comm, CommManager, adapt_comm_package

END_OF_INPUT = "\x04"


class StdinNotImplementedError(NotImplementedError):
    """The frontend takes no input. With IPython, its class of this name is raised."""


class Session:
    """Takes what libraries send through kernel.session, all of which is for iopub."""

    session = username = ""

    def __init__(self, link: Link) -> None:
        self._link = link

    def msg(self, msg_type: str, content: Any = None, parent: Any = None, **rest: Any) -> Any:
        message = parents.new_message(msg_type, content or {})
        message["metadata"] = rest.get("metadata") or {}
        if parent:
            message["parent_header"] = parents.request_for(parent).header
        return message

    def send(
        self,
        stream: object,
        msg_or_type: Any,
        content: Any = None,
        parent: Any = None,
        ident: object = None,
        buffers: Any = None,
        **rest: Any,
    ) -> Any:
        message = msg_or_type
        if isinstance(message, str):
            message = self.msg(message, content, parent, **rest)
        msg_type, content = message["header"]["msg_type"], message["content"]
        request = parents.request_for(message["parent_header"])
        if msg_type == "stream":
            self._link.stream(content["name"], content["text"], request)
        elif msg_type in self._link.PUBLISHED_TYPES:
            buffers = buffers or message.get("buffers")
            self._link.publish(msg_type, content, message["metadata"], buffers, request)
        return message


class IPythonKernel:
    implementation = "cellgate"
    iopub_socket = eventloop = None
    engine: Engine
    _instance: ClassVar[IPythonKernel]

    def __init__(self, link: Link, inbox: Inbox, connection_file: str) -> None:
        IPythonKernel._instance = Comm.kernel = self
        self.link, self.loop, self.connection_file = link, inbox.loop, connection_file
        self._inbox = inbox
        self.shell: Any = None
        self.parent: Any = None
        self.leaving = False
        self.control_parent: dict[str, Any] = {}
        self.session = Session(link)
        self.comm_manager = CommManager(self)
        self.shell_handlers = {
            name: getattr(self.comm_manager, name)
            for name in ("comm_open", "comm_msg", "comm_close")
        }
        # jupyter_ui_poll replaces it to put off the cells that follow, which never come this early.
        self.shell_handlers["execute_request"] = self.do_one_iteration
        self.no_input_error: type[Exception] = StdinNotImplementedError
        self.forward_input(False)
        when_imported("comm", adapt_comm_package)

    def forward_input(self, allow_stdin: bool) -> None:
        """At each cell, as in ipykernel, so a replacement of input() lasts for its own cell."""
        self._allow_stdin = allow_stdin
        builtins.input = self.raw_input
        getpass.getpass = self.getpass

    @classmethod
    def instance(cls) -> IPythonKernel:
        return cls._instance

    @classmethod
    def initialized(cls) -> bool:
        return True

    @property
    def execution_count(self) -> int:
        return self.shell.execution_count

    @property
    def config(self) -> Any:
        return self.shell.config

    @property
    def log(self) -> Any:
        return self.shell.log

    @functools.cached_property
    def io_loop(self) -> Any:
        return self.loop.as_tornado_loop()

    @functools.cached_property
    def ident(self) -> str:
        import uuid

        return str(uuid.uuid4())

    def get_parent(self, channel: str | None = None) -> dict[str, Any]:
        """Of the requests on control, only the debugger's come this far."""
        return self.control_parent if channel == "control" else parents.current().message

    _parent_header = property(get_parent)

    @property
    def _parent_ident(self) -> dict[str, list[bytes]]:
        return {"shell": [parents.current().header.get("session", "").encode()]}

    def set_parent(self, ident: object, parent: dict[str, Any], channel: str = "shell") -> None:
        if channel == "control":
            self.control_parent = parent
        else:
            parents.chosen.set(parents.request_for(parent))

    def send_response(
        self, stream: object, msg_or_type: Any, content: Any = None, **rest: Any
    ) -> Any:
        return self.session.send(stream, msg_or_type, content, **rest)

    async def do_one_iteration(self) -> None:
        """Lets a cell that waits for a widget take one of its messages."""
        self._inbox.poll()

    def do_complete(self, code: str, cursor_pos: int | None = None) -> dict[str, Any]:
        return self.engine.complete(code, len(code) if cursor_pos is None else cursor_pos)

    def do_inspect(
        self, code: str, cursor_pos: int | None, detail_level: int = 0, omit_sections: Any = ()
    ) -> dict[str, Any]:
        position = len(code) if cursor_pos is None else cursor_pos
        data = self.engine.inspect(code, position, detail_level, omit_sections)
        return {"status": "ok", "found": bool(data), "data": data, "metadata": {}}

    def do_is_complete(self, code: str) -> dict[str, Any]:
        status, indent = self.engine.is_complete(code)
        if status == "incomplete":
            return {"status": status, "indent": " " * indent}
        return {"status": status}

    def do_shutdown(self, restart: bool = False) -> dict[str, Any]:
        self.leaving = True
        return {"status": "ok", "restart": restart}

    def raw_input(self, prompt: object = "") -> str:
        """Asks the frontend for a line of text."""
        return self._input_request(str(prompt), password=False)

    def getpass(self, prompt: object = "", stream: object = None, **ignored: object) -> str:
        """Asks the frontend for a password, which is neither shown nor recorded."""
        return self._input_request(str(prompt), password=True)

    def _input_request(self, prompt: str, *ignored: object, password: bool = False) -> str:
        asked = parents.current().frame.get("allow_stdin", True)
        if not (asked if here.subshell else self._allow_stdin):
            name = "getpass" if password else "raw_input"
            raise self.no_input_error(
                f"{name} was called, but this frontend does not support input requests."
            )
        sys.stdout.flush()
        text = self.link.call({"type": "input", "prompt": prompt, "password": password})
        if text == END_OF_INPUT:
            raise EOFError
        return text
