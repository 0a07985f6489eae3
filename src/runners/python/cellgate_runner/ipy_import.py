"""Imports IPython without its terminal, which IPython 8 would load with prompt_toolkit and jedi."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

_TERMINAL = "IPython.terminal.embed"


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


def _load_terminal(name: str) -> Any:
    """IPython's __getattr__: what its own start would have made is made on first use."""
    if name not in ("embed", "terminal"):
        raise AttributeError(f"module 'IPython' has no attribute {name!r}")
    terminal: Any = importlib.import_module(_TERMINAL)
    return terminal.embed if name == "embed" else sys.modules["IPython.terminal"]
