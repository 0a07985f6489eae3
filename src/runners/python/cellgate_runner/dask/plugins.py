"""The plugins for Dask's scheduler and workers. This file's text is sent there, and stands alone.

A tag is the cell, its kernel and its workspace. The scheduler puts it on each task. A worker has
the tracer credit the task's thread to that cell, or tells the kernel that it cannot.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import os
import sys
import threading
from typing import Any

from distributed.diagnostics.plugin import SchedulerPlugin, WorkerPlugin

NAME = "cellgate"
# As enum trace_news.
SUBMITTED, SETTLED, BORROWED, UNSEEN, SERVING = range(5)
IDLE_SECONDS = 0.5


@functools.cache
def tracer() -> Any:
    """None in a process that is not traced."""
    library: Any = ctypes.CDLL(None)
    if not hasattr(library, "cellgate_trace_work_for"):
        return None
    library.cellgate_trace_gateway.restype = ctypes.c_char_p
    library.cellgate_trace_workspace.restype = ctypes.c_char_p
    library.cellgate_trace_is_in_job.restype = ctypes.c_bool
    library.cellgate_trace_tell.argtypes = (ctypes.c_uint64, ctypes.c_int, ctypes.c_char_p)
    # These two are called for each task, and are too quick to give up the interpreter for.
    held = ctypes.PyDLL(None)
    held.cellgate_trace_work_for.argtypes = (ctypes.c_uint64,)
    held.cellgate_trace_owner.restype = ctypes.c_uint64
    library.work_for, library.owner = held.cellgate_trace_work_for, held.cellgate_trace_owner
    return library if library.cellgate_trace_gateway() else None


@functools.cache
def whereabouts() -> tuple[str, str]:
    """Digests of who hears this process, and of the workspace."""
    texts = (tracer().cellgate_trace_gateway(), tracer().cellgate_trace_workspace())
    gateway, workspace = (hashlib.blake2s(text, digest_size=5).hexdigest() for text in texts)
    return gateway, workspace


def is_in_job() -> bool:
    return tracer() is not None and tracer().cellgate_trace_is_in_job()


def topic_of(tag: str) -> str:
    return f"{NAME}-{tag.split()[1]}"


def tag_of(task: Any) -> str | None:
    return task.annotations.get(NAME) if task is not None and task.annotations else None


@functools.lru_cache(maxsize=256)
def owner_of(tag: str | None) -> int:
    """The cell, if what this process does reaches its record, and else 0."""
    if tag is None or tracer() is None:
        return 0
    cell, gateway, workspace = tag.split()
    is_heard = gateway == whereabouts()[0] or (is_in_job() and workspace == whereabouts()[1])
    return int(cell, 16) if is_heard else 0


def tell(cell: int, news: int, text: str) -> None:
    tracer().cellgate_trace_tell(cell, news, text.encode(errors="replace"))


def hush_loop() -> None:
    """What an event loop of Dask's receives is tasks and results, unless cells run on it too."""
    runs_cells = "cellgate_runner" in sys.modules
    if tracer() and not (runs_cells and threading.current_thread() is threading.main_thread()):
        tracer().cellgate_trace_hush()


def begin_serving() -> None:
    hush_loop()
    if is_in_job():
        tell(0, SERVING, "")


class Travels:
    source = ""

    def __reduce__(self) -> tuple[Any, ...]:
        code = f"exec(source, globals()) or {type(self).__name__}()"
        return eval, (code, {"__name__": "cellgate_dask", "source": self.source})


class Tagger(Travels, SchedulerPlugin):
    name = NAME

    def __init__(self) -> None:
        self._tags: dict[tuple[str, Any], str] = {}

    def start(self, scheduler: Any) -> None:
        scheduler.stream_handlers[NAME] = self._expect
        begin_serving()

    def _expect(self, client: str, key: Any, tag: str) -> None:
        """A client says this just before it sends a graph, which it names by one of its keys."""
        self._tags[client, key] = tag

    def update_graph(self, scheduler: Any, **graph: Any) -> None:
        found = [self._tags.pop((graph["client"], key), None) for key in graph["keys"]]
        tag = next(filter(None, found), None)
        if tag is None:
            return
        tasks = [scheduler.tasks.get(key) for key in {*graph["tasks"], *graph["keys"]}]
        older = set()
        for task in filter(None, tasks):
            if task.state == "released":
                task.annotations = {**(task.annotations or {}), NAME: tag}
                older.update(task.dependencies)
            else:
                older.add(task)
        # Dask runs a task once, for whoever asked first. Scattered data has no task to run.
        for other in {tag_of(task) for task in older if task.run_spec is not None} - {tag}:
            if other is not None and other.split()[2] == tag.split()[2]:
                news = (tag, BORROWED, f"c-{other.split()[0]}")
            else:
                news = (tag, UNSEEN, "it used the results of Dask tasks that no cell submitted")
            scheduler.log_event(topic_of(tag), {"news": news})


class ActiveThreads(dict):
    """A worker enters each thread here, from that thread, for as long as it runs a task."""

    def __init__(self, tasks: dict[Any, Any]) -> None:
        self.tasks = tasks
        self.entered: set[Any] = set()

    def __setitem__(self, thread: int, key: Any) -> None:
        super().__setitem__(thread, key)
        owner = owner_of(tag_of(self.tasks.get(key)))
        if owner:
            self.entered.add(key)
            tracer().work_for(owner)

    def __delitem__(self, thread: int) -> None:
        tracer().work_for(0)
        super().__delitem__(thread)


class Crediter(Travels, WorkerPlugin):
    """Under `cellgate run`, each spell of work for a cell has a ticket, as a job does."""

    name = NAME

    def setup(self, worker: Any) -> None:
        self._worker = worker
        self._entered: set[Any] = set()
        self._tickets: dict[str, str] = {}
        self._lately: set[str] = set()
        self._doubted: set[str] = set()
        self._is_in_job = False
        # A plugin that fails here keeps its worker from starting.
        with contextlib.suppress(Exception):
            worker.handlers[f"{NAME}_settle"] = self.settle
            begin_serving()
            self._is_in_job = is_in_job()
            if tracer() is not None:
                if not hasattr(worker.active_threads, "entered"):
                    worker.active_threads = ActiveThreads(worker.state.tasks)
                self._entered = worker.active_threads.entered

    def teardown(self, worker: Any) -> None:
        self.settle()

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "executing":
            self._begin(tag_of(self._worker.state.tasks.get(key)))
        elif key in self._entered:
            if finish != "long-running":
                self._entered.discard(key)
        elif start == "executing" and finish == "memory" and self._is_in_job:
            tag = tag_of(self._worker.state.tasks.get(key))
            self._doubt(tag, "a Dask task ran outside its worker's threads, and was not followed")

    def _begin(self, tag: str | None) -> None:
        if tag is None or not owner_of(tag):
            self._doubt(tag, "a Dask worker is not traced; start it under `cellgate run`")
        elif self._is_in_job:
            self._lately.add(tag)
            if tag not in self._tickets:
                self._tickets[tag] = f"j-{os.urandom(6).hex()}"
                self._say(tag, SUBMITTED, self._tickets[tag])
                self._worker.loop.call_later(IDLE_SECONDS, self._watch, tag, self._tickets[tag])

    def _say(self, tag: str, news: int, text: str) -> None:
        message = {"news": (tag, news, text), "address": self._worker.address}
        self._worker.log_event(topic_of(tag), message)

    def _doubt(self, tag: str | None, reason: str) -> None:
        if tag is not None and tag not in self._doubted:
            self._doubted.add(tag)
            self._say(tag, UNSEEN, reason)

    def _watch(self, tag: str, ticket: str) -> None:
        if self._tickets.get(tag) == ticket and tag not in self._lately:
            self.settle(tag)
        if self._tickets.get(tag) == ticket:
            self._lately.discard(tag)
            self._worker.loop.call_later(IDLE_SECONDS, self._watch, tag, ticket)

    def settle(self, tag: str | None = None) -> None:
        """Has the work for a cell, or for all, reported, unless some of it is still under way."""
        state = self._worker.state
        busy = {tag_of(task) for task in (*state.executing, *state.long_running)}
        for done in [each for each in self._tickets if each not in busy and tag in (None, each)]:
            tell(owner_of(done), SETTLED, self._tickets.pop(done))
