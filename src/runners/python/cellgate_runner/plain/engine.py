"""Cells on the standard library alone."""

from __future__ import annotations
import __future__

import ast
import builtins
import linecache
import os
import sys
from collections.abc import Iterable
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any

from ..base import cellfiles
from ..base.encoding import safe_text
from ..base.engine import Engine, Outcome, end_forked_child, is_own, trim_traceback
from ..base.interrupts import interrupts
from ..base.parents import Request
from . import assist
from .display import Display, bundle_of

if TYPE_CHECKING:
    from ..runner import Runner

CO_COROUTINE = 0x80
FUTURE_FLAGS = __future__.annotations.compiler_flag


class PlainEngine(Engine):
    def __init__(self, runner: Runner, notice: str) -> None:
        self._runner, self._notice = runner, notice
        self._flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self._payload: list[dict[str, Any]] = []
        # Kept, since the functions of the old module are still running.
        self._first_main = sys.modules["__main__"]
        main = sys.modules["__main__"] = ModuleType("__main__")
        self.namespace = vars(main)
        self.namespace.update(__builtins__=builtins, host=runner.host)
        self.namespace.update(exit=self._exit, quit=self._exit)
        if os.environ.get("JPY_SESSION_NAME"):
            self.namespace["__session__"] = os.environ["JPY_SESSION_NAME"]
        self.hidden = dict(self.namespace)
        vars(builtins)["display"] = Display(runner.link).display
        _add_working_folder()

    def _exit(self, code: object = None, keep_kernel: bool = False) -> None:
        """Ends the kernel after this cell."""
        self._payload = [{"source": "ask_exit", "keepkernel": keep_kernel}]
        self._runner.kernel.leaving = not keep_kernel

    def take_payload(self) -> list[dict[str, Any]]:
        payload, self._payload = self._payload, []
        return payload

    def run(self, cell: Request, outcome: Outcome) -> None:
        silent = cell.frame.get("silent", False)
        if self._notice and not silent:
            sys.stderr.write(self._notice)
            self._notice = ""
        try:
            interrupts.allow()
            value = self._run_source(cell.frame["code"])
            if value is not None and not silent:
                self._show_result(value, cell.frame["count"])
        except BaseException as error:
            if isinstance(error, SystemExit) and self._runner.link.is_forked():
                end_forked_child(error)
            outcome.error = self._runner.inbox.loop.as_interrupt(error)
            content = _describe(outcome.error)
            self._runner.link.publish("error", content)
            outcome.traceback, outcome.shown = content["traceback"], True

    def _run_source(self, source: str) -> Any:
        """The value of the trailing expression, unless a semicolon follows it."""
        file = cellfiles.file_name(source)
        lines = [f"{line}\n" for line in source.replace("\r\n", "\n").split("\n")]
        linecache.cache[file] = (len(source), None, lines, file)
        tree: Any = compile(source, file, "exec", self._flags | ast.PyCF_ONLY_AST, True)
        self._runner.flow.parsed(tree)
        last = tree.body[-1] if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        if last is None or _ends_in_semicolon(lines, last):
            codes = [self._compile(tree, file, "exec")]
        else:
            codes = [
                self._compile(ast.Module(tree.body[:-1], []), file, "exec"),
                self._compile(ast.Expression(last.value), file, "eval"),
            ]
        if any(code.co_flags & CO_COROUTINE for code in codes):
            return self._runner.inbox.loop(self._run_awaiting(codes))
        return [self._run_code(code) for code in codes][-1]

    def _compile(self, tree: Any, file: str, mode: str) -> CodeType:
        code = compile(tree, file, mode, self._flags, True)
        self._flags |= code.co_flags & FUTURE_FLAGS
        return code

    def _run_code(self, code: CodeType) -> Any:
        self._runner.flow.compiled(code)
        return eval(code, self.namespace)

    async def _run_awaiting(self, codes: list[CodeType]) -> Any:
        for code in codes:
            value = self._run_code(code)
            if code.co_flags & CO_COROUTINE:
                value = await value
        return value

    def _show_result(self, value: object, count: int) -> None:
        data, metadata = bundle_of(value)
        if self.namespace.get("_") is self.hidden.get("_"):
            self.namespace["_"] = self.hidden["_"] = value
        content = {"execution_count": count, "data": data, "metadata": metadata}
        self._runner.link.publish("execute_result", content)

    def result(self, count: int) -> object:
        return self.hidden.get("_")

    def remember(self, code: str, count: int, result: object) -> None:
        if result is not None and self.namespace.get("_") is self.hidden.get("_"):
            self.namespace["_"] = self.hidden["_"] = result

    def evaluate(self, expressions: dict[str, str]) -> dict[str, Any]:
        return {name: self._evaluate(source) for name, source in expressions.items()}

    def _evaluate(self, source: str) -> dict[str, Any]:
        try:
            code = compile(source, "<user expression>", "eval", dont_inherit=True)
            data, metadata = bundle_of(eval(code, self.namespace))
        except (Exception, SystemExit) as error:
            return {"status": "error", **_describe(error)}
        return {"status": "ok", "data": data, "metadata": metadata}

    def complete(self, code: str, position: int) -> dict[str, Any]:
        return assist.complete(self.namespace, code, position)

    def inspect(self, code: str, position: int, detail: int, omit: Iterable[str]) -> dict[str, Any]:
        return assist.describe(self.namespace, code, position, detail)

    def is_complete(self, code: str) -> tuple[str, int]:
        return assist.is_complete(code)


def _add_working_folder() -> None:
    """After the standard library, as IPython has it, so that a local random.py breaks nothing."""
    if "" not in sys.path and not getattr(sys.flags, "safe_path", False):
        sites = (at for at, path in enumerate(sys.path) if path.endswith("-packages"))
        sys.path.insert(next(sites, len(sys.path)), "")


def _ends_in_semicolon(lines: list[str], last: ast.stmt) -> bool:
    line = "".join(lines[(last.end_lineno or 1) - 1 :][:1]).encode()
    return line[last.end_col_offset :].lstrip().startswith(b";")


def _describe(error: BaseException) -> dict[str, Any]:
    """The content of an error message, whose traceback starts at the user's code."""
    import traceback

    start = entry = error.__traceback__
    trim_traceback(start)
    while entry is not None:
        code, entry = entry.tb_frame.f_code, entry.tb_next
        if is_own(code) and code.co_name.startswith(("run", "_run", "_compile", "_evaluate")):
            start = entry
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, start
    lines = traceback.format_exception(type(error), error, start)
    return {
        "ename": type(error).__name__,
        "evalue": safe_text(error),
        "traceback": [line.rstrip("\n") for line in lines],
    }
