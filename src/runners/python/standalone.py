"""cellgate's Python runner in one file, for another machine. It speaks frames on stdin and stdout.

Copy it there, then set the kernel's `runner` to a command such as `ssh HOST python3 runner.py`
and `remote` to true. It needs Python 3.9 or later, and uses IPython where that is installed.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = "cellgate_runner"


class Bundle:
    """Imports the runner's modules from their text."""

    def __init__(self, sources: dict[str, str]) -> None:
        """`sources` has each file's text, by its path inside the package."""
        self.sources = {f"/{PACKAGE}/{path}": text for path, text in sources.items()}
        self.files = {
            file[1:].removesuffix(".py").removesuffix("/__init__").replace("/", "."): file
            for file in self.sources
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.files:
            return None
        is_package = self.files[name].endswith("/__init__.py")
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = file = self.files[module.__name__]
        exec(compile(self.sources[file], file, "exec"), module.__dict__)

    def get_source(self, name: str) -> str:
        return self.sources[self.files[name]]


def main(sources: dict[str, str]) -> None:
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        del sys.path[0]
    sys.meta_path.insert(0, Bundle(sources))

    from cellgate_runner.start import start
    from cellgate_runner.transport.relay import start_relay

    start_relay()
    start(library="", connection_file="", for_agent=False, remote=True)
