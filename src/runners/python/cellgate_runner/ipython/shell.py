"""IPython's shell as a kernel needs it. Libraries know a notebook by this class's name."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
import threading
from types import CodeType
from typing import TYPE_CHECKING, Any

from IPython.core import history, page
from IPython.core.autocall import ZMQExitAutocall
from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell
from traitlets import Bool, Instance, Type, default, observe

from ..base import cellfiles, parents
from ..base.encoding import safe_text
from ..base.engine import end_forked_child, trim_traceback
from ..base.importhooks import own_imports
from ..base.interrupts import interrupts
from ..base.subshell import here
from .display import ZMQDisplayPublisher, ZMQShellDisplayHook
from .history import HistoryManager
from .magics import KernelMagics
from .syntax import PrefilterManager, Transformers

if TYPE_CHECKING:
    from ..runner import Runner

# Child programs get colours, and no pager to wait in.
CHILD_ENVIRONMENT = {
    "TERM": "xterm-color",
    "CLICOLOR": "1",
    "CLICOLOR_FORCE": "1",
    "FORCE_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
}
GUIS_WITHOUT_LOOP = ("inline", "nbagg", "notebook", "ipympl", "widget", "webagg", "asyncio")
NO_TEE = contextlib.nullcontext()


class Compiler(CachingCompiler):
    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return cellfiles.file_name(raw_code)


class ZMQInteractiveShell(InteractiveShell):
    compiler_class = Type(Compiler)
    displayhook_class = Type(ZMQShellDisplayHook)
    display_pub_class = Type(ZMQDisplayPublisher)
    exiter = Instance(ZMQExitAutocall)
    loop_runner_map: dict[str, Any]
    keepkernel_on_exit = None
    autoindent = Bool(False)
    # Plain attributes in place of traits that each cell sets or reads, at many times the cost.
    last_execution_result = None
    last_execution_succeeded = True
    builtin_trap: Any = None
    display_trap: Any = None
    history_manager: Any = None
    input_transformer_manager: Any = None
    payload_manager: Any = None
    prefilter_manager: Any = None

    def __init__(self, runner: Runner, **options: Any) -> None:
        self._runner = runner
        self.kernel = runner.kernel
        self.kernel.shell = self
        self.loop_runner_map = {**self.loop_runner_map, "asyncio": (runner.inbox.loop, True)}
        self.input_transformer_manager = Transformers()
        self._completer: Any = None
        self._completer_lock = threading.RLock()
        # What the last error message of this cell held, and the error of a result's own repr.
        self._last_traceback: list[str] | None = None
        self.error_in_result: BaseException | None = None
        super().__init__(**options)
        # For good: to add and remove builtins at each cell undoes Python's specialized bytecode.
        self.builtin_trap.__enter__()

    @default("loop_runner")
    def _default_loop_runner(self) -> Any:
        return self._runner.inbox.loop

    @default("exiter")
    def _exiter_default(self) -> ZMQExitAutocall:
        return ZMQExitAutocall(self)

    # Start-up

    def init_environment(self) -> None:
        os.environ.update(CHILD_ENVIRONMENT)

    def init_virtualenv(self) -> None:
        """The kernelspec has chosen the environment."""

    def init_history(self) -> None:
        self.history_manager = HistoryManager(self, self._runner.forgotten_list)
        self.configurables.append(self.history_manager)

    def init_prefilter(self) -> None:
        self.prefilter_manager = PrefilterManager(shell=self, parent=self)
        self.configurables.append(self.prefilter_manager)

    def init_user_ns(self) -> None:
        """Runs again after %reset."""
        super().init_user_ns()
        self.user_ns["host"] = self.user_ns_hidden["host"] = self._runner.host

    def init_hooks(self) -> None:
        super().init_hooks()
        self.set_hook("show_in_pager", page.as_hook(self._page), 99)

    def init_magics(self) -> None:
        super().init_magics()
        self.register_magics(KernelMagics)
        self.magics_manager.register_alias("ed", "edit")

    def init_completer(self) -> None:
        """Waits for the first use of Completer, since it may import jedi."""

    @property
    def Completer(self) -> Any:
        with self._completer_lock:
            if self._completer is None:
                with own_imports():
                    super().init_completer()
        return self._completer

    @Completer.setter
    def Completer(self, completer: Any) -> None:
        self._completer = completer

    def _find_with_lazy_load(self, /, type_: str, magic_name: str) -> Any:
        if magic_name == "config":
            # It can configure only what exists.
            self.Completer  # noqa: B018
        return super()._find_with_lazy_load(type_, magic_name)

    # Running a cell

    def should_run_async(self, raw_cell: str, **options: Any) -> bool:
        """Spares a cell that cannot await a second compilation."""
        cell = options.get("transformed_cell")
        if cell is not None and "await" not in cell and "async" not in cell:
            return False
        return super().should_run_async(raw_cell, **options)

    def transform_ast(self, node: ast.AST) -> ast.AST:
        tree = super().transform_ast(node)
        self._runner.flow.parsed(tree)
        return tree

    def run_code(self, code_obj: CodeType, result: Any = None, **options: Any) -> Any:
        self._runner.flow.compiled(code_obj)
        interrupts.allow()
        return super().run_code(code_obj, result, **options)

    def _tee(self, channel: str) -> contextlib.nullcontext[None]:
        """IPython 9 would put Python code in front of each write; transcribe() has the effect."""
        return NO_TEE

    def transcribe(self) -> None:
        for name, text in self._runner.streams.take_transcript():
            kind = "out_stream" if name == "stdout" else "err_stream"
            output = history.HistoryOutput(output_type=kind, bundle={"stream": [text]})
            self.history_manager.outputs[self.displayhook.prompt_count].append(output)

    # Errors

    def _get_exc_info(self, exc_tuple: Any = None) -> Any:
        error = (exc_tuple or sys.exc_info())[1]
        if isinstance(error, SystemExit) and self.kernel.link.is_forked():
            end_forked_child(error)
        if isinstance(error, BaseException):
            trim_traceback(error.__traceback__)
            interrupt = self._runner.inbox.loop.as_interrupt(error)
            if interrupt is not error:
                exc_tuple = (KeyboardInterrupt, interrupt, interrupt.__traceback__)
        return super()._get_exc_info(exc_tuple)

    def _showtraceback(self, etype: type, evalue: BaseException, stb: list[str]) -> None:
        if self.displayhook.formatting:
            self.error_in_result = evalue
        self._last_traceback = stb
        content = {"ename": etype.__name__, "evalue": safe_text(evalue), "traceback": stb}
        self.kernel.link.publish("error", content)

    # What the frontend does in place of a terminal

    def _page(
        self, text: Any, start: int = 0, screen_lines: int = 0, pager_cmd: Any = None
    ) -> None:
        data = text if isinstance(text, dict) else {"text/plain": text}
        self.payload_manager.write_payload({"source": "page", "data": data, "start": max(start, 0)})

    def set_next_input(self, text: str, replace: bool = False) -> None:
        payload = {"source": "set_next_input", "text": text, "replace": replace}
        self.payload_manager.write_payload(payload)

    def ask_exit(self) -> None:
        keep = bool(self.keepkernel_on_exit)
        self.payload_manager.write_payload({"source": "ask_exit", "keepkernel": keep})
        # The variables are the notebook's, so a subshell's console only closes.
        self.exit_now = not keep and here.subshell is None

    @observe("exit_now")
    def _leave(self, change: dict[str, Any]) -> None:
        self.kernel.leaving = change["new"]

    def enable_gui(self, gui: str | None = None) -> None:
        hook = None
        if gui is not None and gui not in GUIS_WITHOUT_LOOP:
            from .gui import start_toolkit

            hook = start_toolkit(gui, self.kernel)
        self._runner.inbox.gui_hook = hook
        self.active_eventloop = gui

    # Parents, for ipywidgets' Output and its like

    def get_parent(self) -> dict[str, Any]:
        return parents.current().message

    def set_parent(self, parent: dict[str, Any]) -> None:
        self.displayhook.set_parent(parent)

    parent_header = property(get_parent, set_parent)

    def set_thread_parent(self, parent: dict[str, Any]) -> Any:
        return self.displayhook.set_thread_parent(parent)

    def reset_thread_parent(self, token: Any) -> None:
        self.displayhook.reset_thread_parent(token)
