"""One frontend's connection to a kernel. jupyter_client signs, sends and checks every message."""

import time
from collections import defaultdict

import zmq
from jupyter_client.session import Session

TIMEOUT = 60
CHANNELS = ("shell", "iopub", "stdin", "control")


def parent_id(message):
    return message["parent_header"].get("msg_id")


class Result:
    """What one request brought: its reply, and what was published from busy to idle."""

    def __init__(self, message, iopub):
        self.message = message
        self.iopub = iopub
        self.reply = message["content"]
        self.status = self.reply.get("status")
        self.record = message["metadata"].get("cellgate")
        self.outputs = [m for m in iopub if m["msg_type"] not in ("status", "execute_input")]

    def contents(self, msg_type):
        return [m["content"] for m in self.iopub if m["msg_type"] == msg_type]

    def _stream(self, name):
        return "".join(c["text"] for c in self.contents("stream") if c["name"] == name)

    @property
    def stdout(self):
        return self._stream("stdout")

    @property
    def stderr(self):
        return self._stream("stderr")

    @property
    def value(self):
        """The plain text of the last execute_result, or None."""
        results = self.contents("execute_result")
        return results[-1]["data"].get("text/plain") if results else None

    @property
    def displays(self):
        """The MIME bundle of each display_data."""
        return [content["data"] for content in self.contents("display_data")]

    @property
    def error(self):
        """The content of the last error output, or None."""
        errors = self.contents("error")
        return errors[-1] if errors else None

    @property
    def state(self):
        return self.record["state"] if self.record else None

    @property
    def printed(self):
        """All that a user would read below the cell, in order."""
        parts = []
        for content in (message["content"] for message in self.outputs):
            shown = content.get("data", {}).get("text/plain")
            lines = [shown] if shown else content.get("traceback", [])
            parts += [content.get("text", ""), *(f"{line}\n" for line in lines)]
        return "".join(parts)

    def ok(self):
        assert self.status == "ok", f"{self}\nThe cell printed:\n{self.printed}"
        return self

    def __repr__(self):
        outputs = [(m["msg_type"], m["content"]) for m in self.outputs]
        return f"Result(reply={self.reply}, record={self.record}, outputs={outputs})"[:4000]


class Client:
    """
    Keeps every message that arrives in `messages`, each with its "channel" added. Sockets are
    read only during a call that waits.
    """

    def __init__(self, manager, trouble):
        """`trouble` returns why the kernel cannot answer any more, or None."""
        self.session = Session(
            key=manager.session.key, signature_scheme=manager.session.signature_scheme
        )
        self.sockets = {
            name: getattr(manager, f"connect_{name}")(identity=self.session.bsession)
            for name in CHANNELS
        }
        self.messages = []
        self._trouble = trouble
        self._by_parent = defaultdict(list)
        self._claimed = set()
        self._poller = zmq.Poller()
        for socket in self.sockets.values():
            self._poller.register(socket, zmq.POLLIN)

    def disconnect(self):
        for socket in self.sockets.values():
            socket.close(linger=0)

    def send(
        self, msg_type, content=None, *, channel="shell", metadata=None, buffers=None, subshell=None
    ):
        """Returns the message's id."""
        message = self.session.msg(msg_type, content or {}, metadata=metadata)
        if subshell is not None:
            message["header"]["subshell_id"] = subshell
        self.session.send(self.sockets[channel], message, buffers=buffers)
        return message["header"]["msg_id"]

    def submit(self, code, *, metadata=None, cellgate=None, subshell=None, **fields):
        """Sends an execute_request and returns its id. `cellgate` is that key of the metadata."""
        content = {
            "code": code,
            "silent": False,
            "store_history": not fields.get("silent"),
            "user_expressions": {},
            "allow_stdin": True,
            "stop_on_error": True,
            **fields,
        }
        if cellgate is not None:
            metadata = {**(metadata or {}), "cellgate": cellgate}
        return self.send("execute_request", content, metadata=metadata, subshell=subshell)

    def run(self, code, *, inputs=(), timeout=TIMEOUT, **fields):
        """Runs a cell to its reply and idle, typing each of `inputs` when it is asked for one."""
        request = self.submit(code, **fields)
        for text in inputs:
            self.answer(self.wait_for("input_request", request, timeout=timeout), text)
        return self.finish(request, timeout)

    def request(self, msg_type, content=None, *, timeout=TIMEOUT, **options):
        """Any request that has a reply, to its reply and idle."""
        return self.finish(self.send(msg_type, content, **options), timeout)

    def finish(self, request, timeout=TIMEOUT):
        """Waits for the reply and the idle of a request that was sent."""
        reply = self._await(
            lambda m: m["channel"] in ("shell", "control"), request, timeout, "the reply"
        )
        return Result(reply, self.wait_idle(request, timeout))

    def wait_idle(self, request, timeout=TIMEOUT):
        """What a request published up to its idle. A comm message has this, but no reply."""
        idle = self._await(
            lambda m: m["msg_type"] == "status" and m["content"]["execution_state"] == "idle",
            request,
            timeout,
            "idle",
        )
        published = [m for m in self._by_parent[request] if m["channel"] == "iopub"]
        return published[: next(i for i, m in enumerate(published) if m is idle) + 1]

    def wait_for(self, msg_type=None, parent=None, *, where=None, timeout=TIMEOUT):
        """The first such message, past or future, that no earlier wait_for has returned."""

        def wanted(message):
            if id(message) in self._claimed or msg_type not in (None, message["msg_type"]):
                return False
            return where is None or where(message)

        message = self._await(wanted, parent, timeout, msg_type or "a message")
        self._claimed.add(id(message))
        return message

    def wait_for_text(self, text, parent=None, timeout=TIMEOUT):
        """Waits until stream output holds `text`, however it was split into messages."""
        seen = []

        def completes(message):
            if message["msg_type"] != "stream":
                return False
            seen.append(message["content"]["text"])
            return text in "".join(seen)

        return self._await(completes, parent, timeout, repr(text))

    def answer(self, input_request, text):
        self.session.send(self.sockets["stdin"], "input_reply", {"value": text}, input_request)

    def interrupt(self):
        """Sends interrupt_request and waits for its reply."""
        request = self.send("interrupt_request", channel="control")
        return self.wait_for("interrupt_reply", request)

    def new_subshell(self):
        return self.request("create_subshell_request", channel="control").ok().reply["subshell_id"]

    def handshake(self):
        """Repeats kernel_info until iopub is known to be connected, and returns its content."""
        while True:
            request = self.send("kernel_info_request")
            reply = self.wait_for("kernel_info_reply", request)
            try:
                self.wait_idle(request, timeout=0.5)
            except TimeoutError:
                continue
            return reply["content"]

    def _await(self, wanted, parent, timeout, what):
        log = self.messages if parent is None else self._by_parent[parent]
        deadline = time.monotonic() + timeout
        position = 0
        while True:
            for message in log[position:]:
                if wanted(message):
                    return message
            position = len(log)
            trouble = self._trouble()
            if not self._receive() and trouble:
                raise ConnectionError(f"while waiting for {what}: {trouble}")
            if time.monotonic() > deadline and position == len(log):
                latest = [(m["msg_type"], str(m["content"])[:300]) for m in log[-8:]]
                raise TimeoutError(f"no sign of {what} in {timeout} s; the latest were {latest}")

    def _receive(self):
        ready = dict(self._poller.poll(100))
        for name, socket in self.sockets.items():
            if socket in ready:
                _, frames = self.session.feed_identities(socket.recv_multipart())
                message = {**self.session.deserialize(frames), "channel": name}
                self.messages.append(message)
                self._by_parent[parent_id(message)].append(message)
        return bool(ready)
