"""Cells through IPython, with the user's profile, extensions and start-up files."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import threading
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from IPython.core import history, inputtransformer2
from IPython.core.application import BaseIPythonApplication, base_aliases, base_flags
from IPython.core.error import StdinNotImplementedError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.shellapp import InteractiveShellApp, shell_aliases, shell_flags

from ..base.engine import Engine, Outcome
from ..base.importhooks import own_imports, when_imported
from ..base.parents import Request
from ..base.subshell import here
from ..compat import standins
from ..compat.connection import ConnectionFacts
from .display import ZMQDisplayPublisher, ZMQShellDisplayHook
from .shell import ZMQInteractiveShell

if TYPE_CHECKING:
    from ..runner import Runner


class IPKernelApp(ConnectionFacts, BaseIPythonApplication, InteractiveShellApp):
    """Named as ipykernel's is, so that it reads the same configuration."""

    name = "ipython-kernel"

    def take_options(self, options: list[str]) -> None:
        """Applies what a kernelspec or a client added, and passes over what IPython refuses."""
        self.aliases = {**base_aliases, **shell_aliases}
        self.flags = {**base_flags, **shell_flags}
        with contextlib.suppress(SystemExit):
            self.parse_command_line(options)

    def start_shell(self, runner: Runner) -> ZMQInteractiveShell:
        self.kernel = runner.kernel
        self.kernel.parent = self
        if options := sys.argv[3:]:
            self.take_options(options)
        with warnings.catch_warnings():
            # A sandbox makes the IPython folder read-only, and a temporary one serves as well.
            warnings.filterwarnings("ignore", "IPython (dir|parent)")
            self.init_profile_dir()
        self.init_config_files()
        self.load_config_file()
        self.config["IPKernelApp"]["connection_file"] = self.connection_file
        places = {"profile_dir": self.profile_dir, "ipython_dir": self.ipython_dir}
        self.shell = ZMQInteractiveShell.instance(runner, parent=self, **places)
        self.shell.configurables.append(self)
        return self.shell

    def run_user_setup(self) -> None:
        if os.environ.get("JPY_SESSION_NAME"):
            self.shell.user_ns["__session__"] = os.environ["JPY_SESSION_NAME"]
        if not os.environ.get("MPLBACKEND"):
            os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
        self.init_path()
        self.init_gui_pylab()
        self.init_extensions()
        self.init_code()


def _use_ipython_debugger(debugger: Any) -> None:
    """Makes pdb and breakpoint() stop at an interrupt, since a notebook has no other way out."""
    pdb = importlib.import_module("pdb")
    debugger.Pdb = debugger.InterruptiblePdb
    vars(pdb).update(Pdb=debugger.Pdb, set_trace=debugger.set_trace)


class IPythonEngine(Engine):
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        # Jedi cannot serve two subshells at once.
        self._completing = threading.Lock()
        standins.install(IPKernelApp, ZMQInteractiveShell, ZMQDisplayPublisher, ZMQShellDisplayHook)
        runner.kernel.no_input_error = StdinNotImplementedError
        runner.streams.keeps_transcript = hasattr(history, "HistoryOutput")
        app = IPKernelApp.instance()
        self._shell = app.start_shell(runner)
        self.namespace, self.hidden = self._shell.user_ns, self._shell.user_ns_hidden
        self.history_file = self._shell.history_manager.erasable_file()
        self._takes_metadata = "cell_meta" in InteractiveShell.run_cell.__code__.co_varnames
        self._takes_id = "cell_id" in InteractiveShell.run_cell.__code__.co_varnames
        when_imported("IPython.core.debugger", _use_ipython_debugger)
        when_imported("pdb", lambda pdb: importlib.import_module("IPython.core.debugger"))
        app.run_user_setup()

    def run(self, cell: Request, outcome: Outcome) -> None:
        shell, frame = self._shell, cell.frame
        options = {"silent": frame.get("silent", False)}
        options["store_history"] = frame.get("store_history", True)
        if options["store_history"] and not options["silent"]:
            if shell.execution_count != frame["count"]:
                shell.execution_count = frame["count"]
            shell.history_manager.align(frame["count"])
            here.count = frame["count"]
        metadata = cell.metadata
        if self._takes_id:
            options["cell_id"] = metadata.get("cellId")
        if self._takes_metadata:
            options["cell_meta"] = metadata
        shell._last_traceback = shell.error_in_result = None

        result = shell.run_cell(frame["code"], **options)

        errors = (result.error_before_exec, result.error_in_exec, shell.error_in_result)
        for error in errors:
            if error is not None:
                outcome.error = self._runner.inbox.loop.as_interrupt(error)
                outcome.traceback, outcome.shown = shell._last_traceback or [], True
                break
        shell.transcribe()
        shell.error_in_result, here.count = None, 0

    def result(self, count: int) -> object:
        return self._shell.history_manager.output_hist.get(count)

    def remember(self, code: str, count: int, result: object) -> None:
        shell = self._shell
        shell.history_manager.align(count)
        shell.history_manager.store_inputs(count, shell.transform_cell(code), code)
        # Some versions of IPython count a cell before it runs, and some after.
        shell.execution_count = count
        shell.execution_count += count - shell.displayhook.prompt_count
        if result is not None:
            shell.displayhook.check_for_underscore()
            shell.displayhook.update_user_ns(result)
        shell.execution_count = count + 1

    def skipped_lines(self, code: str) -> int:
        if not code[:1].isspace():
            return 0
        transforms = self._shell.input_transformer_manager.cleanup_transforms
        if inputtransformer2.leading_empty_lines not in transforms:
            return 0
        return code[: len(code) - len(code.lstrip())].count("\n")

    def evaluate(self, expressions: dict[str, str]) -> dict[str, Any]:
        return self._shell.user_expressions(expressions)

    def take_payload(self) -> list[dict[str, Any]]:
        payload = self._shell.payload_manager.read_payload()
        if payload:
            self._shell.payload_manager.clear_payload()
        return payload

    def complete(self, code: str, position: int) -> dict[str, Any]:
        completer = self._shell.Completer
        from IPython.core.completer import provisionalcompleter, rectify_completions

        if completer.use_jedi and "jedi" not in sys.modules:
            with own_imports(), contextlib.suppress(ImportError):
                importlib.import_module("jedi")
        with self._completing, provisionalcompleter():
            found = list(rectify_completions(code, completer.completions(code, position)))
        fields = ("start", "end", "text", "type", "signature")
        details = [{field: getattr(each, field) for field in fields} for each in found]
        return {
            "status": "ok",
            "matches": [each.text for each in found],
            "cursor_start": found[0].start if found else position,
            "cursor_end": found[0].end if found else position,
            "metadata": {"_jupyter_types_experimental": details},
        }

    def inspect(self, code: str, position: int, detail: int, omit: Iterable[str]) -> dict[str, Any]:
        from IPython.utils.tokenutil import token_at_cursor

        name = token_at_cursor(code, position)
        try:
            bundle = dict(self._shell.object_inspect_mime(name, detail, omit_sections=omit))
        except KeyError:
            return {}
        if not self._shell.enable_html_pager:
            bundle.pop("text/html", None)
        return bundle

    def is_complete(self, code: str) -> tuple[str, int]:
        return self._shell.input_transformer_manager.check_complete(code)

    def translate(self, code: str) -> str:
        with contextlib.suppress(Exception):
            return self._shell.input_transformer_manager.transform_cell(code).rstrip("\n")
        return code

    def save(self) -> None:
        history_manager = self._shell.history_manager
        if history_manager.db_input_cache:
            with own_imports():
                history_manager.save()
