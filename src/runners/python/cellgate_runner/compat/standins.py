"""The ipykernel modules that libraries import or look for, in this process only.

Where the real package is installed, its other modules are still found beneath these, and a name
that a stand-in lacks comes from the real module.
"""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..base import cellfiles
from ..base.encoding import encode, parse
from ..base.greeting import find_installed
from ..transport.streams import OutStream
from .comms import Comm, CommManager
from .kernel import IPythonKernel

# Libraries that see version 7 reach for its threads and sockets.
VERSION = (6, 29, 5)
# A class, a function, an entry of __all__ or a variable.
_DEFINITION = r'^(?:class |def |    "|(?=\w+ = ))(?!__)(\w+)'


def get_connection_file(app: object = None) -> str:
    path = IPythonKernel.instance().connection_file
    if not path:
        raise RuntimeError("this runner is on another machine than its kernel's connection file")
    return path


def get_connection_info(connection_file: str | None = None, unpack: bool = False) -> Any:
    with open(connection_file or get_connection_file(), encoding="utf-8-sig") as file:
        text = file.read()
    return json.loads(text) if unpack else text


class _RealModule:
    """The module that a stand-in hides, which runs only once one of its own names is wanted."""

    def __init__(self, name: str, path: str) -> None:
        self._name, self._path = name, path

    @functools.cached_property
    def _source(self) -> str:
        try:
            with open(self._path, encoding="utf-8") as file:
                return file.read()
        except OSError:
            return ""

    @functools.cached_property
    def _defined(self) -> set[str]:
        return set(re.findall(_DEFINITION, self._source, re.MULTILINE))

    @functools.cached_property
    def _members(self) -> dict[str, Any]:
        members = {"__name__": self._name, "__package__": self._name.rpartition(".")[0]}
        exec(compile(self._source, self._path, "exec", dont_inherit=True), members)
        return members

    def member(self, name: str) -> Any:
        # pickle and others ask every module for names of all sorts.
        if name not in self._defined or name not in self._members:
            raise AttributeError(f"module {self._name!r} has no attribute {name!r}")
        return self._members[name]


def _add(name: str, members: dict[str, Any], folders: list[str] | None = None) -> None:
    module = sys.modules[name] = ModuleType(name, "A stand-in made by cellgate.")
    module.__spec__ = ModuleSpec(name, None, is_package=folders is not None)
    if folders is not None:
        module.__path__ = module.__spec__.submodule_search_locations = folders
    vars(module).update(members)
    package, _, last = name.rpartition(".")
    if package:
        setattr(sys.modules[package], last, module)


def install(app: type, shell: type, publisher: type, displayhook: type) -> None:
    real = find_installed("ipykernel")
    version = {"__version__": ".".join(map(str, VERSION)), "version_info": VERSION}
    version.update(kernel_protocol_version="5.3", kernel_protocol_version_info=(5, 3))
    connect = {
        "get_connection_file": get_connection_file,
        "get_connection_info": get_connection_info,
    }
    top: dict[str, Any] = {**version, **connect, "__file__": real.origin if real else __file__}
    _add("ipykernel", top, list(real and real.submodule_search_locations or ()))
    _add("ipykernel.comm", {"Comm": Comm, "CommManager": CommManager}, [])
    modules: dict[str, dict[str, Any]] = {
        "_version": version,
        "comm.comm": {"Comm": Comm, "BaseComm": Comm},
        "comm.manager": {"CommManager": CommManager},
        "connect": connect,
        "displayhook": {"ZMQShellDisplayHook": displayhook},
        "iostream": {"OutStream": OutStream},
        "ipkernel": {"IPythonKernel": IPythonKernel},
        "kernelapp": {"IPKernelApp": app},
        "kernelbase": {"Kernel": IPythonKernel},
        "zmqshell": {"ZMQInteractiveShell": shell, "ZMQDisplayPublisher": publisher},
    }
    if real is None:
        modules["jsonutil"] = {"json_clean": lambda value: parse(encode(value))}
        modules["compiler"] = {
            "get_file_name": cellfiles.file_name,
            "get_tmp_directory": cellfiles.folder,
        }
    for name, members in modules.items():
        if real is not None:
            path = os.path.join(os.path.dirname(str(real.origin)), *name.split(".")) + ".py"
            members = {**members, "__getattr__": _RealModule(f"ipykernel.{name}", path).member}
        _add(f"ipykernel.{name}", members)
    if real is not None:
        # The real package exports what its connect module does.
        vars(sys.modules["ipykernel"])["__getattr__"] = sys.modules["ipykernel.connect"].__getattr__
    for kind, name in ((shell, "zmqshell"), (OutStream, "iostream"), (IPythonKernel, "ipkernel")):
        kind.__module__ = f"ipykernel.{name}"
