"""On a far machine, stands where the gateway would be: between stdio and the runner's descriptors.

It is a process of its own, so that it drains descriptors 1 and 2 and passes interrupts on even
while a cell holds the GIL. The runner stays the process that was started, with its exit status.
"""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import os
import select
import signal
import threading
from queue import SimpleQueue
from typing import NoReturn

from ..base.encoding import encode
from .descriptors import CONTROL, FRAMES, LAST_WORDS, REQUESTS
from .frames import FrameReader
from .pipe import unread_bytes, write_all

OUTPUTS = {1: "stdout", 2: "stderr"}


def _pipe() -> tuple[int, int]:
    """A pipe whose ends are clear of the numbers that the runner's descriptors take."""
    low = os.pipe()
    reading, writing = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, LAST_WORDS + 1) for end in low)
    for end in low:
        os.close(end)
    return reading, writing


def start_relay() -> None:
    """Returns in the runner, whose descriptors are then those of a built-in one."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    runner_ends, relay_ends = {}, {}
    for number in (REQUESTS, CONTROL):
        runner_ends[number], relay_ends[number] = _pipe()
    for number in (FRAMES, *OUTPUTS):
        relay_ends[number], runner_ends[number] = _pipe()
    runner = os.getpid()
    # Forked twice, so that a cell that waits for its children does not wait for the relay.
    if os.fork() == 0:
        if os.fork() == 0:
            for end in runner_ends.values():
                os.close(end)
            Relay(runner, relay_ends).run()
        os._exit(0)
    os.wait()
    runner_ends[0] = os.open(os.devnull, os.O_RDONLY)
    for number, end in sorted(runner_ends.items()):
        os.dup2(end, number)
        if end > LAST_WORDS:
            os.close(end)
    for end in relay_ends.values():
        os.close(end)
    # Taken, or the next file to be opened would be mistaken for one of them.
    for number in range(CONTROL + 1, LAST_WORDS + 1):
        os.dup2(2 if number == LAST_WORDS else 0, number)
    os.register_at_fork(after_in_child=_let_go_of_control)


def _let_go_of_control() -> None:
    """The relay knows that the runner has ended by the control pipe, so no child may hold it."""
    os.dup2(0, CONTROL, inheritable=False)


class Relay:
    def __init__(self, runner: int, ends: dict[int, int]) -> None:
        self._runner, self._ends = runner, ends
        self._frames = FrameReader(ends[FRAMES])
        self._decoders = {n: codecs.getincrementaldecoder("utf-8")("replace") for n in OUTPUTS}
        self._requests: SimpleQueue[bytes] = SimpleQueue()
        self._cell = ""

    def run(self) -> NoReturn:
        try:
            for work in (self._read_gateway, self._write_requests):
                threading.Thread(target=work, daemon=True).start()
            self._pass_output()
            # Its children go with it, unless the group may also hold a shell's pipeline.
            if os.getsid(0) == self._runner:
                self._signal(signal.SIGKILL)
        except OSError:
            self._signal(signal.SIGKILL)
        finally:
            os._exit(0)

    def _signal(self, number: int) -> None:
        """Reaches the runner's children too, unless its group is someone else's."""
        with contextlib.suppress(ProcessLookupError):
            (os.killpg if os.getpgrp() == self._runner else os.kill)(self._runner, number)

    def _read_gateway(self) -> None:
        reader = FrameReader(0)
        while True:
            try:
                frame, parts = reader.read()
            except (EOFError, ValueError):
                break
            kind, line = frame.get("type"), reader.line
            if kind == "interrupt":
                self._signal(signal.SIGINT)
            elif kind == "answer":
                write_all(self._ends[CONTROL], line)
            else:
                self._requests.put(b"".join([line, *parts]))
        self._requests.put(b'{"type":"exit"}\n')

    def _write_requests(self) -> None:
        """Apart from the reader, which must see an interrupt while the runner reads nothing."""
        with contextlib.suppress(BrokenPipeError):
            while True:
                write_all(self._ends[REQUESTS], self._requests.get())

    def _pass_output(self) -> None:
        waiter = select.poll()
        for number in (FRAMES, *OUTPUTS):
            waiter.register(self._ends[number], select.POLLIN)
        # These two report only that the other end has closed.
        waiter.register(self._ends[CONTROL], 0)
        waiter.register(1, 0)
        while True:
            events = dict(waiter.poll())
            if 1 in events:
                raise BrokenPipeError
            self._pass_what_is_there()
            if self._ends[CONTROL] in events:
                return
            for end, event in events.items():
                if not event & select.POLLIN:
                    waiter.unregister(end)

    def _pass_what_is_there(self) -> None:
        # The runner sends no frame while these hold bytes, so every frame here now came first.
        sizes = {number: unread_bytes(self._ends[number]) for number in OUTPUTS}
        with contextlib.suppress(EOFError):
            while self._frames.is_ready():
                frame, parts = self._frames.read()
                if frame["type"] == "started" and "count" in frame:
                    self._cell = frame["id"]
                write_all(1, b"".join([self._frames.line, *parts]))
        for number, size in sizes.items():
            text = size and self._decoders[number].decode(os.read(self._ends[number], size))
            if text:
                frame = {"type": "stream", "id": self._cell, "stream": OUTPUTS[number]}
                write_all(1, encode({**frame, "data": text}) + b"\n")
