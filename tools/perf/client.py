"""A thin Jupyter client on pyzmq, so that what is timed is the kernel and not the client."""

import contextlib
import hmac
import json
import os
import random
import socket
import subprocess
import time
import uuid

import psutil
import zmq

PATIENCE = 120
PORT_NAMES = ("shell_port", "iopub_port", "stdin_port", "control_port", "hb_port")
DELIMITER = b"<IDS|MSG>"


def free_ports(count):
    """Below the ephemeral range, where a client that retries quickly would connect to itself."""
    ports = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            ports.add(port)
    return list(ports)


class Message:
    """Parsed only on demand, which is after the clock has stopped."""

    def __init__(self, frames):
        start = frames.index(DELIMITER) + 2
        self.header, self.parent, self.metadata, self.body = frames[start : start + 4]

    @property
    def type(self):
        return json.loads(self.header)["msg_type"]

    @property
    def parent_id(self):
        return (json.loads(self.parent) or {}).get("msg_id")

    @property
    def content(self):
        return json.loads(self.body)

    def answers(self, request):
        return request.encode() in self.parent

    def is_idle(self):
        return b'"status"' in self.header and b'"idle"' in self.body


class Outcome:
    def __init__(self, seconds, reply, published):
        self.seconds = seconds
        self.reply = reply
        self.published = published

    def contents(self, msg_type):
        return [message.content for message in self.published if message.type == msg_type]

    @property
    def stdout(self):
        return "".join(c["text"] for c in self.contents("stream") if c["name"] == "stdout")


class Kernel:
    """Launches `argv` in a Site, and connects to it over TCP on loopback."""

    def __init__(self, argv, site):
        self._key = uuid.uuid4().hex.encode()
        self._session = uuid.uuid4().hex
        self._sent = 0
        self._ports = dict(zip(PORT_NAMES, free_ports(len(PORT_NAMES))))
        self._log = site.home / f"{self._session}.log"
        connection = site.home / f"{self._session}.json"
        fields = {"ip": "127.0.0.1", "transport": "tcp", "signature_scheme": "hmac-sha256"}
        connection.write_text(json.dumps({**fields, **self._ports, "key": self._key.decode()}))
        self._context = zmq.Context()
        with self._log.open("w") as log:
            self.launched = time.perf_counter()
            self.process = subprocess.Popen(
                [str(word).replace("{connection_file}", str(connection)) for word in argv],
                cwd=site.folder,
                env={**site.env, "JPY_PARENT_PID": str(os.getpid())},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.iopub = self.subscribe()
        self.shell = self._connect(zmq.DEALER, "shell_port")
        self.control = self._connect(zmq.DEALER, "control_port")
        try:
            self._handshake()
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _connect(self, kind, port, queue=0):
        made = self._context.socket(kind)
        made.rcvhwm = queue
        made.rcvtimeo = 1000
        # ZeroMQ's default of 100 ms would round every start-up time up.
        made.reconnect_ivl = 2
        made.connect(f"tcp://127.0.0.1:{self._ports[port]}")
        return made

    def subscribe(self, queue=0):
        """An iopub socket that takes in `queue` unread messages, or any number for 0."""
        made = self._connect(zmq.SUB, "iopub_port", queue)
        made.subscribe(b"")
        return made

    def _handshake(self):
        self.send("kernel_info_request")
        reply = self.receive(self.shell)
        self.seconds_to_info = time.perf_counter() - self.launched
        self.implementation = reply.content["implementation"]
        while not self.iopub.poll(3):
            self.send("kernel_info_request")
            self.receive(self.shell)

    def send(self, msg_type, content=None, channel=None):
        self._sent += 1
        request = f"{self._session}-{self._sent:09}"
        header = {
            "msg_id": request,
            "msg_type": msg_type,
            "session": self._session,
            "username": "perf",
            "date": "2026-01-01T00:00:00.000000Z",
            "version": "5.3",
        }
        parts = [json.dumps(header).encode(), b"{}", b"{}", json.dumps(content or {}).encode()]
        signature = hmac.digest(self._key, b"".join(parts), "sha256").hex().encode()
        (channel or self.shell).send_multipart([DELIMITER, signature, *parts])
        return request

    def submit(self, code):
        flags = {"silent": False, "store_history": True, "allow_stdin": True}
        content = {"code": code, "user_expressions": {}, "stop_on_error": False, **flags}
        return self.send("execute_request", content)

    def receive(self, channel):
        for _ in range(PATIENCE):
            try:
                return Message(channel.recv_multipart())
            except zmq.Again:
                if self.process.poll() is not None:
                    break
        state = f"exit status {self.process.poll()}"
        raise RuntimeError(f"the kernel does not answer ({state}):\n{self._log.read_text()}")

    def published(self, request, iopub=None):
        """Yields what the request publishes, up to its idle."""
        while True:
            message = self.receive(iopub or self.iopub)
            if message.answers(request):
                if message.is_idle():
                    return
                yield message

    def run(self, code):
        """Times a cell from its request to both its reply and idle. It must succeed."""
        started = time.perf_counter()
        request = self.submit(code)
        published = list(self.published(request))
        reply = self.receive(self.shell)
        seconds = time.perf_counter() - started
        if not reply.answers(request) or reply.content["status"] != "ok":
            raise RuntimeError(f"{code!r} failed on {self.implementation}: {reply.content}")
        return Outcome(seconds, reply, published)

    def tree(self):
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def close(self):
        if self.process.poll() is None:
            self.send("shutdown_request", {"restart": False}, self.control)
            try:
                self.process.wait(10)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
        self._context.destroy(linger=0)
