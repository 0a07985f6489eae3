"""Imports as little as IPython needs, without breaking code that counts on the rest."""

from __future__ import annotations

import contextlib
import importlib
import sys
from types import ModuleType
from typing import Any

from ..base.importhooks import when_imported

# IPython 8 would load it, and with it prompt_toolkit and jedi.
_TERMINAL = "IPython.terminal.embed"
# Set by jedi as it loads.
_RECURSION_LIMIT = 3000
# Loaded by ipykernel for itself, so that `import urllib` is enough there to use urllib.request.
_TAKEN_FOR_GRANTED = {
    "IPython.core": "completer completerlib debugger magics payloadpage",
    "IPython.core.magics": "code",
    "IPython.lib": "clipboard",
    "IPython.utils": "generics tokenutil",
    "concurrent": "futures",
    "dateutil": "parser relativedelta tz",
    "email": "charset encoders errors feedparser header iterators message parser utils",
    "html": "entities",
    "http": "client server",
    "importlib": "abc metadata resources util",
    "packaging": "version",
    "urllib": "error parse request",
    "xml": "dom parsers",
    "xml.dom": "minidom",
    "xml.parsers": "expat",
    "xmlrpc": "client server",
}


def import_ipython() -> None:
    if "IPython" in sys.modules:
        return
    stub = sys.modules[_TERMINAL] = ModuleType(_TERMINAL)
    vars(stub)["embed"] = None
    try:
        ipython = importlib.import_module("IPython")
    finally:
        del sys.modules[_TERMINAL]
    if "embed" in vars(ipython):
        del vars(ipython)["embed"]
        vars(ipython).setdefault("__getattr__", _load_terminal)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    for package in _TAKEN_FOR_GRANTED:
        when_imported(package, _load_submodules_on_use)


def _load_submodules_on_use(package: ModuleType) -> None:
    def load(name: str) -> ModuleType:
        if name in _TAKEN_FOR_GRANTED[package.__name__].split():
            # Another version of the package, or one of the user's, may lack it.
            with contextlib.suppress(ModuleNotFoundError):
                return importlib.import_module(f"{package.__name__}.{name}")
        raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")

    if hasattr(package, "__path__"):
        vars(package).setdefault("__getattr__", load)


def _load_terminal(name: str) -> Any:
    """IPython's __getattr__: what its own start would have made is made on first use."""
    if name not in ("embed", "terminal"):
        raise AttributeError(f"module 'IPython' has no attribute {name!r}")
    terminal: Any = importlib.import_module(_TERMINAL)
    return terminal.embed if name == "embed" else sys.modules["IPython.terminal"]
