"""What the runner asks of the part that evaluates code, with IPython or without."""

from __future__ import annotations

import os
from collections.abc import Iterable
from types import CodeType, TracebackType
from typing import Any, NoReturn

from .parents import Request

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Outcome:
    """How a cell went. `shown` says that the error has been published."""

    error: BaseException | None = None
    traceback: list[str] = []
    shown = False


class Engine:
    namespace: dict[str, Any]
    # The names that the user did not make.
    hidden: dict[str, Any]
    # Where `cellgate forget` finds a copy of the source: "" for nowhere, None if it cannot.
    history_file: str | None = ""

    def run(self, cell: Request, outcome: Outcome) -> None:
        """Calls interrupts.allow() before the user's code."""
        raise NotImplementedError

    def result(self, count: int) -> object:
        """The value that the cell with this count showed, if it is the latest; else None."""
        raise NotImplementedError

    def remember(self, code: str, count: int, result: object) -> None:
        """Enters a cell that did not run into the history, as if it had."""
        raise NotImplementedError

    def skipped_lines(self, code: str) -> int:
        """How far the line numbers of the compiled code are behind those of the cell."""
        return 0

    def evaluate(self, expressions: dict[str, str]) -> dict[str, Any]:
        raise NotImplementedError

    def take_payload(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def complete(self, code: str, position: int) -> dict[str, Any]:
        raise NotImplementedError

    def inspect(self, code: str, position: int, detail: int, omit: Iterable[str]) -> dict[str, Any]:
        """A MIME bundle, empty when nothing is found."""
        raise NotImplementedError

    def is_complete(self, code: str) -> tuple[str, int]:
        """The status, and the indent of the next line."""
        raise NotImplementedError

    def translate(self, code: str) -> str:
        """The code with its magics turned into Python."""
        return code

    def save(self) -> None:
        """Writes out what was put off to keep cells quick."""


def is_own(code: CodeType) -> bool:
    return code.co_filename.startswith(_OWN_FOLDER)


def trim_traceback(traceback: TracebackType | None) -> None:
    """Drops the runner's frames from the end, as if its handler and input() were built in."""
    last_foreign = None
    while traceback is not None:
        if not is_own(traceback.tb_frame.f_code):
            last_foreign = traceback
        traceback = traceback.tb_next
    if last_foreign is not None:
        last_foreign.tb_next = None


def end_forked_child(error: BaseException | None) -> NoReturn:
    """A forked child ends with its cell, or there would be two runners."""
    if isinstance(error, SystemExit) and (error.code is None or isinstance(error.code, int)):
        os._exit((error.code or 0) & 0xFF)
    os._exit(0 if error is None else 1)
