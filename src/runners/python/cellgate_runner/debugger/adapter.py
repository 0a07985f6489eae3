"""Jupyter's debug protocol: the Debug Adapter Protocol, and the requests that Jupyter adds to it.

A client names a cell's file by hashing its source, as `cellfiles` does, and has the file written
with dumpCell. Breakpoints and stepping are then debugpy's work.
"""

from __future__ import annotations

import atexit
import importlib.util
import itertools
import linecache
import os
import shutil
import stat
import sys
import sysconfig
from typing import Any, Callable

from ..base import cellfiles
from .engine import DebugError, Engine, Message
from .variables import FIRST_REFERENCE, VariableTree, is_shell_name

# Nothing stops in these packages, and stacks leave them out.
KERNEL_PACKAGES = (
    *("IPython", "traitlets", "decorator", "comm", "matplotlib_inline"),  # run a cell
    *("stack_data", "executing", "asttokens", "astroid", "pure_eval", "pygments"),  # show an error
    *("jedi", "parso", "prompt_toolkit"),  # complete
)

# The engine never answers a request that it does not know.
ENGINE_REQUESTS = frozenset(
    (
        *("setExceptionBreakpoints", "setFunctionBreakpoints", "exceptionInfo"),
        *("next", "stepIn", "stepInTargets", "stepOut", "goto", "gotoTargets"),
        *("threads", "stackTrace", "scopes", "completions"),
        *("evaluate", "setVariable", "setExpression", "setDebuggerProperty"),
    )
)

# After these, a cell's source no longer tells all that happened to the variables.
MEDDLING_REQUESTS = frozenset(("setVariable", "setExpression", "goto", "copyToGlobals"))

# Objects on their way out of a stopped frame; the protocol itself carries only their repr.
handed_over: list[object] = []


def _untraced_paths() -> list[str]:
    package = os.path.dirname(os.path.dirname(__file__))
    files: list[str | None] = [package + os.sep, os.path.join(os.path.dirname(package), "boot.py")]
    for name in KERNEL_PACKAGES:
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        files.append(spec.origin if spec else getattr(sys.modules.get(name), "__file__", None))
    return [file.removesuffix("__init__.py") for file in files if file]


def _library_rules() -> list[Message]:
    """Step into installed packages, but not into the standard library, which the kernel calls."""
    library = sysconfig.get_path("stdlib")
    return [
        {"path": os.path.join(library, "site-packages", "**"), "include": True},
        {"path": os.path.join(library, "**"), "include": False},
        {"path": "**/<frozen *>", "include": False},
        {"path": "**/<decorator-gen-*>", "include": False},
    ]


def _make_private_folder(folder: str) -> None:
    """The name can be guessed, and whoever controls the folder can redirect our writes."""
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        status = os.lstat(folder)
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
            raise DebugError(f"{folder} is not yours; restart the kernel to get another") from None
    else:
        owner = os.getpid()
        atexit.register(lambda: os.getpid() == owner and shutil.rmtree(folder, ignore_errors=True))


def _variable_name(arguments: Message, key: str) -> str:
    name: str = arguments[key]
    if not name.isidentifier():
        raise DebugError(f"{key} must be the name of a variable")
    return name


class Debugger:
    """`handle` takes one request at a time; `attach` and `detach` run on the main thread."""

    def __init__(self, link: Any, namespace: dict[str, Any], shell: Any) -> None:
        self._link = link
        self._namespace = namespace
        self._shell = shell
        self._hidden: dict[str, Any] = shell.user_ns_hidden if shell else {}
        self._numbers = itertools.count(1)
        self._tree = VariableTree()
        self._engine: Engine | None = None
        self._started = False
        self._undo: list[Callable[[], object]] = []
        self._breakpoints: dict[str, list[Message]] = {}
        self._last_set: dict[str, tuple[list[Message], Message]] = {}  # by cell: asked, answered
        self._stopped: list[int] = []
        self._meddled = False
        self._handlers: dict[str, Callable[[Message], Message]] = {
            "initialize": self._initialize,
            "attach": self._attach_client,
            "configurationDone": lambda _: {},
            "disconnect": self._disconnect,
            "debugInfo": self._debug_info,
            "dumpCell": self._dump_cell,
            "setBreakpoints": self._set_breakpoints,
            "continue": self._continue,
            "pause": lambda _: self._ask("pause", {"threadId": "*"}),
            "source": self._source,
            "modules": self._modules,
            "variables": self._variables,
            "inspectVariables": self._inspect_variables,
            "richInspectVariables": self._rich_inspect_variables,
            "copyToGlobals": self._copy_to_globals,
        }

    def handle(self, request: Message) -> Message:
        command, arguments = request.get("command"), request.get("arguments") or {}
        try:
            outcome = {"success": True, "body": self._answer(command, arguments)}
        except DebugError as error:
            outcome = {"success": False, "message": str(error), "body": {}}
        except Exception as error:
            message = f"{command} failed: {type(error).__name__}: {error}"
            outcome = {"success": False, "message": message, "body": {}}
        return {
            "seq": next(self._numbers),
            "type": "response",
            "request_seq": request.get("seq"),
            # As the messaging specification has it.
            "command": "setExpression" if command == "copyToGlobals" else command,
            **outcome,
        }

    def attach(self) -> None:
        """Before a cell. An interrupt at a breakpoint removes the trace function."""
        self._tree.forget()
        if self._engine:
            self._engine.trace_this_thread(self._started)

    def detach(self) -> bool:
        """After a cell. True if the person debugging it may have changed its variables."""
        if self._engine and self._started:
            self._engine.stop_stepping()  # or a step past the last line stops in the next cell
        meddled, self._meddled = self._meddled, False
        return meddled

    def _answer(self, command: Any, arguments: Message) -> Message:
        if command in MEDDLING_REQUESTS or arguments.get("context") == "repl":
            self._meddled = True
        if command in self._handlers:
            return self._handlers[command](arguments)
        if command in ENGINE_REQUESTS:
            return self._ask(command, arguments)
        raise DebugError(f"this debugger has no {command} request")

    def _ask(self, command: str, arguments: Message) -> Message:
        if not self._engine or not self._started:
            raise DebugError("the debugger is not started; send initialize first")
        return self._engine.ask(command, arguments, lambda: bool(self._stopped))

    def _on_event(self, event: Message) -> None:
        if event["event"] == "stopped":
            self._set_stopped([event["body"]["threadId"]])
        elif event["event"] == "continued":
            self._set_stopped([])
        if self._started and event["event"] != "initialized":
            self._publish(event)

    def _publish(self, event: Message) -> None:
        self._link.publish("debug_event", {**event, "seq": next(self._numbers), "type": "event"})

    def _set_stopped(self, threads: list[int]) -> None:
        before, self._stopped = self._stopped, threads
        if bool(before) != bool(threads):
            self._link.send({"type": "paused", "paused": bool(threads)})

    def _initialize(self, arguments: Message) -> Message:
        if not self._engine:
            self._engine = Engine(self._on_event, _untraced_paths())
        capabilities = self._engine.ask("initialize", {"adapterID": "", **arguments})
        if not self._started:
            self._take_breakpoint_calls(self._engine.breakpoint_hook)
            self._keep_leading_blank_lines()
            self._started = True
        # Ending a debug session must not end the kernel and its variables.
        return {key: value for key, value in capabilities.items() if "Terminate" not in key}

    def _take_breakpoint_calls(self, hook: Callable[..., object]) -> None:
        usual, sys.breakpointhook = sys.breakpointhook, hook
        self._undo.append(lambda: setattr(sys, "breakpointhook", usual))

    def _keep_leading_blank_lines(self) -> None:
        """IPython drops them, which would shift every line from where the client shows it."""
        steps = self._shell.input_transformer_manager.cleanup_transforms if self._shell else []
        for position, step in enumerate(steps):
            if getattr(step, "__name__", None) == "leading_empty_lines":
                self._undo.append(lambda: steps.insert(position, step))  # noqa: B023
                del steps[position]
                break

    def _attach_client(self, arguments: Message) -> Message:
        options = {"justMyCode": False, **arguments, "redirectOutput": False}
        if not options["justMyCode"]:
            options["rules"] = [*options.get("rules", []), *_library_rules()]
        self._ask("attach", options)
        # JupyterLab never sends this, and VS Code runs its cell first.
        self._ask("configurationDone", {})
        self._publish({"event": "initialized"})
        return {}

    def _disconnect(self, _: Message) -> Message:
        if self._started:
            self._ask("disconnect", {"terminateDebuggee": False})
            self._publish({"event": "terminated"})
        self._started = False
        self._set_stopped([])
        self._breakpoints, self._last_set = {}, {}
        while self._undo:
            self._undo.pop()()
        return {}

    def _debug_info(self, _: Message) -> Message:
        return {
            "isStarted": self._started,
            "hashMethod": "Murmur2",
            "hashSeed": cellfiles.SEED,
            "tmpFilePrefix": os.path.join(cellfiles.folder(), ""),
            "tmpFileSuffix": ".py",
            "breakpoints": [
                {"source": path, "breakpoints": points}
                for path, points in self._breakpoints.items()
            ],
            "stoppedThreads": self._stopped,
            "richRendering": True,
            "exceptionPaths": ["Python Exceptions"],
            "copyToGlobals": True,
        }

    def _dump_cell(self, arguments: Message) -> Message:
        path = cellfiles.file_name(arguments["code"])
        _make_private_folder(cellfiles.folder())
        with open(path, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(arguments["code"])
        return {"sourcePath": path}

    def _set_breakpoints(self, arguments: Message) -> Message:
        path, wanted = arguments["source"]["path"], arguments.get("breakpoints") or []
        # JupyterLab repeats a cell's breakpoints while it runs. The engine would remove them before
        # it added them again, and the cell could pass one meanwhile.
        if path in self._last_set and self._last_set[path][0] == wanted:
            return self._last_set[path][1]
        body = self._ask("setBreakpoints", {**arguments, "breakpoints": wanted})
        # Only a cell's file, which is named by its source, is sure to stay as it is.
        if os.path.dirname(path) == cellfiles.folder() and os.path.exists(path):
            self._last_set[path] = wanted, body
        # The engine moves a breakpoint to the nearest line that has code.
        self._breakpoints[path] = [
            {**point, "line": placed.get("line", point["line"])}
            for point, placed in zip(wanted, body["breakpoints"])
        ]
        return body

    def _continue(self, _: Message) -> Message:
        if self._stopped:
            self._ask("continue", {"threadId": "*"})
        return {"allThreadsContinued": True}

    def _source(self, arguments: Message) -> Message:
        path = arguments.get("source", {}).get("path")
        if not path:
            return self._ask("source", arguments)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return {"content": importlib.util.decode_source(file.read())}
        if lines := linecache.getlines(path):  # a cell that was run but never dumped
            return {"content": "".join(lines)}
        raise DebugError(f"there is no source for {path}")

    def _modules(self, arguments: Message) -> Message:
        modules = []
        for name, module in sys.modules.copy().items():
            try:
                # Plain attribute access would wake a lazily loaded module.
                path = object.__getattribute__(module, "__dict__").get("__file__")
            except AttributeError:
                continue
            if isinstance(path, str) and path.endswith(".py"):
                modules.append({"id": name, "name": name, "path": path})
        page = modules[arguments.get("startModule", 0) :][: arguments.get("moduleCount") or None]
        return {"modules": page, "totalModules": len(modules)}

    def _variables(self, arguments: Message) -> Message:
        reference = arguments["variablesReference"]
        if reference >= FIRST_REFERENCE:
            page = arguments.get("start", 0), arguments.get("count", 0)
            return {"variables": self._tree.children(reference, *page)}
        variables = self._ask("variables", arguments)["variables"]
        return {"variables": [each for each in variables if not self._is_the_shells(each)]}

    def _is_the_shells(self, variable: Message) -> bool:
        name = variable.get("evaluateName", "")  # an attribute's has a dot, so it stays
        if is_shell_name(name):
            return True
        return name in self._hidden and variable.get("type") == type(self._hidden[name]).__name__

    def _inspect_variables(self, _: Message) -> Message:
        return {"variables": self._tree.roots(self._namespace, self._hidden)}

    def _value(self, name: str, frame: int | None) -> object:
        if frame is None or not self._stopped:
            if name not in self._namespace:
                raise DebugError(f"there is no variable named {name}")
            return self._namespace[name]
        expression = f"__import__('sys').modules[{__name__!r}].handed_over.append({name})"
        self._ask("evaluate", {"expression": expression, "frameId": frame, "context": "watch"})
        return handed_over.pop()

    def _rich_inspect_variables(self, arguments: Message) -> Message:
        if arguments["variableName"].endswith(" variables"):  # one of the engine's headings
            return {"data": {}, "metadata": {}}
        value = self._value(_variable_name(arguments, "variableName"), arguments.get("frameId"))
        if not self._shell:
            return {"data": {"text/plain": repr(value)}, "metadata": {}}
        data, metadata = self._shell.display_formatter.format(value)
        return {"data": data, "metadata": metadata}

    def _copy_to_globals(self, arguments: Message) -> Message:
        name = _variable_name(arguments, "dstVariableName")
        source = _variable_name(arguments, "srcVariableName")
        self._namespace[name] = value = self._value(source, arguments["srcFrameId"])
        return self._tree.describe(name, name, value)
