"""The request loop, and the frames that open and close a cell."""

from __future__ import annotations

import faulthandler
import os
from typing import Any

from .base import cellfiles, parents
from .base.encoding import encode, parse, safe_text
from .base.engine import Engine, Outcome, end_forked_child
from .base.importhooks import excuse_library_imports
from .base.interrupts import interrupts, this_threads
from .base.parents import Request
from .base.subshell import Subshell, here
from .compat.kernel import IPythonKernel
from .dask.clients import follow_clients, settle_workers
from .environment import Environment
from .flow import Flow
from .host import Host, is_rebound
from .ipython.loading import import_ipython
from .requests import DebugRequests, answer
from .snapshots import Snapshots
from .sources import name_sources
from .subshells import NO_CELL, Subshells, work_for
from .transport.descriptors import LAST_WORDS, is_open
from .transport.inbox import Inbox
from .transport.link import Link
from .transport.streams import Streams

CAPABILITIES = ("execute", "complete", "inspect", "is_complete", "comms", "history", "values")
# In characters, for the reply. The error output is not cut.
LONGEST_ERROR = 1 << 20


class Runner:
    def __init__(
        self, transport: Any, connection_file: str, with_ipython: bool, debugger: bool
    ) -> None:
        if is_open(LAST_WORDS):
            faulthandler.enable(LAST_WORDS, all_threads=True)
        is_caching = "_CELLGATE_CACHE" in os.environ
        # A function's file name is among its saved bytes, which the cache compares.
        cellfiles.has_lasting_names = is_caching
        interrupts.install()
        self.link = Link(transport)
        interrupts.native = self.link.native
        self.streams = Streams(self.link)
        self.inbox = Inbox(self._answer_while_awaiting, self._do_chores)
        self.inbox.loop.on_awaiting = self._say_awaiting
        self.kernel = IPythonKernel(self.link, self.inbox, connection_file)
        self.host = Host(self.link)
        self.flow = Flow()
        self.forgotten_list = os.environ.pop("_CELLGATE_FORGOTTEN", None)
        self._has_debugger = debugger
        self._debug = DebugRequests(self.kernel)
        self._subshells = Subshells(self._serve_subshell)
        self.link.listen(self._take_from_control)
        self.engine = self.kernel.engine = self._start_engine(with_ipython)
        self.flow.track(self.engine.namespace, self.engine.hidden)
        self._environment = Environment(self.link, self.engine.history_file)
        if self.streams.native:
            excuse_library_imports(self.streams.native)
            name_sources(self.streams.native.name_source)
            follow_clients()
        self._snapshots = Snapshots(self.link.native, self.engine, self.flow, self.kernel.shell)
        if is_caching:
            self._snapshots.serve_cache()

    def _start_engine(self, with_ipython: bool) -> Engine:
        if with_ipython:
            try:
                import_ipython()
                from .ipython.engine import IPythonEngine

                return IPythonEngine(self)
            except Exception as error:
                self.kernel.shell = None
                notice = f"IPython did not start ({error!r}), so cells run without it.\n"
        from .plain.engine import PlainEngine

        return PlainEngine(self, notice if with_ipython else "")

    def say_ready(self, remote_hello: bytes | None) -> None:
        """A remote runner greets in this frame, which a client of base frames expects first."""
        optional = {"debug": self._has_debugger, "interrupt": remote_hello is not None}
        optional["subshells"] = remote_hello is None
        optional["snapshots"] = self.link.native is not None
        capabilities = [*CAPABILITIES, *(name for name, has in optional.items() if has)]
        greeting = parse(remote_hello) if remote_hello else {}
        self.link.send({**greeting, "type": "ready", "capabilities": capabilities})

    def serve(self) -> None:
        self._environment.report_changes()
        while not self.kernel.leaving:
            request = self.inbox.next()
            kind = request.frame.get("type")
            if kind == "exit":
                break
            if kind == "request":
                self._answer(request)
            elif kind == "save":
                self._snapshots.save()
            elif kind == "abandon":
                self._snapshots.abandon()
            elif kind is None:
                self._execute_on_main_thread(request)
            interrupts.install()
        self._do_chores()

    def _do_chores(self) -> None:
        self._environment.report_changes()
        self.engine.save()

    def _take_from_control(self, request: Request) -> None:
        if "subshell" in request.frame:
            self._subshells.take(request)
        else:
            self._debug.submit(request)

    def _serve_subshell(self, request: Request) -> None:
        work_for(request.frame.get("cell_id", NO_CELL))
        if "code" in request.frame:
            Subshell.has_run_cell = True
            parents.chosen.set(request)
            self._execute(request)
        else:
            self._answer(request)
        work_for(NO_CELL)

    def _execute_on_main_thread(self, cell: Request) -> None:
        frame = cell.frame
        frame.setdefault("code", "")
        frame.setdefault("count", parents.latest.frame.get("count", 0) + 1)
        self._snapshots.note_cell()
        parents.begin_cell(cell)
        self.streams.follow_latest()
        self.kernel.forward_input(frame.get("allow_stdin", False))
        if "cell_id" in frame:
            work_for(frame["cell_id"])
        self._execute(cell)
        if "cell_id" in frame:
            work_for(None)
        self.inbox.plan_chores()

    def _execute(self, cell: Request) -> None:
        frame, code, stopper = cell.frame, cell.frame["code"], this_threads()
        done = {"type": "done", "id": frame.get("id"), "exit_code": 0, "cancelled": False}
        if is_rebound(self.engine.namespace, self.host):
            done["host_rebound"] = True
        if self.kernel.connection_file:
            self.kernel.connection_file = frame.get("connection_file", self.kernel.connection_file)
        file, skipped = cellfiles.file_name(code), self.engine.skipped_lines(code)

        stopper.expect()
        # Another shell's cell may come as soon as this one has started, and must find it running.
        self.flow.begin()
        started = {"type": "started", "id": frame.get("id"), "count": frame["count"], "file": file}
        self.link.send({**started, "skipped_lines": skipped} if skipped else started, urgent=False)
        outcome, expressions = Outcome(), {}
        caching = self._snapshots.caching
        before = caching and caching.begin(code, frame["count"])
        if stopper is interrupts:
            self._debug.attach()
            self.inbox.take_polls(True)
        try:
            expressions = stopper.guard(self._evaluate, cell, outcome)
        except BaseException as error:
            # It struck outside the user's code, where the engine does not catch.
            if outcome.error is None:
                outcome.error, outcome.shown = error, False
        meddled = stopper is interrupts and self._debug.detach()
        self.streams.flush()
        if self.link.is_forked():
            end_forked_child(outcome.error)
        if stopper is interrupts:
            self.inbox.take_polls(False)

        names = self.flow.finish(outcome.error is None)
        if caching:
            caching.finish(names, before)
        if names is not None and not meddled:
            done["names"] = names
        done["error"] = None
        if outcome.error is not None:
            done.update(_failure(outcome, file, skipped, as_text=not cell.parts))
        self._finish(cell, done, expressions)

    def _evaluate(self, cell: Request, outcome: Outcome) -> dict[str, Any]:
        self.engine.run(cell, outcome)
        settle_workers()
        expressions = cell.frame.get("user_expressions")
        if not expressions or outcome.error is not None or self.link.is_forked():
            return {}
        interrupts.allow()
        return self.engine.evaluate(expressions)

    def _finish(self, cell: Request, done: dict[str, Any], expressions: dict[str, Any]) -> None:
        payload = self.engine.take_payload()
        parts = (encode(payload), encode(expressions)) if payload or expressions else ()
        if self.kernel.leaving and here.subshell is None:
            self.link.send({"type": "leaving"}, urgent=False)
        self.link.send(done, *(parts if cell.parts else ()))

    def _say_awaiting(self) -> None:
        if parents.latest.parts:
            self.link.send({"type": "awaiting", "id": parents.latest.frame["id"]}, urgent=False)

    def _answer(self, request: Request) -> None:
        stopper = this_threads()
        stopper.expect()
        if request.frame["msg_type"] == "load":
            self._bracket(request, lambda: stopper.guard(self._snapshots.load))
        else:
            self._bracket(request, lambda: stopper.guard(answer, self.kernel, request))
        if self.kernel.leaving and stopper is interrupts:
            self.link.send({"type": "leaving"})

    def _answer_while_awaiting(self, request: Request) -> None:
        failure = self._bracket(request, lambda: answer(self.kernel, request))
        # It was meant for the cell.
        if isinstance(failure, KeyboardInterrupt):
            if not self.inbox.loop.is_awaiting:
                raise failure
            self.inbox.loop.cancel_cell()

    def _bracket(self, request: Request, work: Any) -> BaseException | None:
        """Sends `started` and `reply` around the work, and returns what that raised."""
        is_callback = request.frame["msg_type"] == "comm_msg"
        if is_callback:
            self.flow.note_callback()
        self.link.send({"type": "started", "id": request.frame["id"]}, urgent=False)
        token = parents.chosen.set(request)
        failure = None
        try:
            reply = work()
        except BaseException as error:
            failure = error
            reply = {"ename": type(error).__name__, "evalue": safe_text(error)}
            reply.update(status="error", traceback=[])
        self.streams.flush()
        parents.chosen.reset(token)
        if self.link.is_forked():
            end_forked_child(failure)
        if is_callback:
            self._subshells.wake()
        if is_callback and here.subshell is not None:
            self.inbox.loop.wake()
        wants_reply = request.frame["msg_type"].endswith("_request")
        parts = (encode(reply),) if wants_reply else ()
        self.link.send({"type": "reply", "id": request.frame["id"]}, *parts)
        return failure


def _failure(outcome: Outcome, file: str, skipped: int, as_text: bool) -> dict[str, Any]:
    """The members of `done` for a cell that raised."""
    error = outcome.error
    name, value = type(error).__name__, safe_text(error)[:LONGEST_ERROR]
    traceback = list(map(safe_text, outcome.traceback)) if outcome.shown else [f"{name}: {value}"]
    if sum(map(len, traceback)) > LONGEST_ERROR:
        traceback = [entry[: LONGEST_ERROR // len(traceback)] for entry in traceback]
    report: dict[str, Any] = {"name": name, "value": value, "shown": outcome.shown}
    report["traceback"] = "\n".join(traceback) if as_text else traceback
    line = _line_of(error, file)
    if line:
        report["line"] = line + skipped
    status = error.code if isinstance(error, SystemExit) else None
    return {
        "exit_code": status if type(status) is int and 0 < status < 256 else 1,
        "cancelled": this_threads().received and _comes_of_interrupt(error),
        "error": report,
    }


def _line_of(error: BaseException | None, file: str) -> int | None:
    """The innermost line of the cell on the error's way up."""
    line = None
    traceback = error.__traceback__ if error is not None else None
    while traceback is not None:
        if traceback.tb_frame.f_code.co_filename == file:
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    if line is None and isinstance(error, SyntaxError) and type(error.lineno) is int:
        return error.lineno
    return line


def _comes_of_interrupt(error: BaseException | None) -> bool:
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, KeyboardInterrupt):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
