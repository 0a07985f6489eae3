"""What the runner can say of itself before any slow import, json's included."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

VERSION = sys.version.split()[0]
WITH_IPYTHON = "IPython is loaded: type ? for help."
WITHOUT_IPYTHON = (
    "IPython is not installed in this Python. Installing it adds magics, ! commands, ? help, "
    "inline plots, widgets and richer tracebacks."
)


def find_installed(name: str) -> ModuleSpec | None:
    """Finds a top-level package without importing it, whatever sys.modules holds."""
    for finder in sys.meta_path:
        spec = finder.find_spec(name, None) if hasattr(finder, "find_spec") else None
        if spec is not None:
            return spec if spec.origin else None
    return None


def is_installed(name: str) -> bool:
    return find_installed(name) is not None


def hello(with_ipython: bool, debugger: bool) -> bytes:
    banner = f"Python {VERSION} on cellgate. {WITH_IPYTHON if with_ipython else WITHOUT_IPYTHON}"
    return (
        '{"type":"hello","language_info":{"name":"python",'
        f'"version":"{VERSION}","mimetype":"text/x-python",'
        '"codemirror_mode":{"name":"ipython","version":3},"pygments_lexer":"ipython3",'
        '"nbconvert_exporter":"python","file_extension":".py"},'
        f'"banner":"{banner}\\n","debugger":{"true" if debugger else "false"}}}\n'
    ).encode()
