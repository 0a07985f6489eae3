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
        self.sources = {f"{PACKAGE}.{name}": text for name, text in sources.items()}
        self.sources[PACKAGE] = self.sources.pop(f"{PACKAGE}.__init__")

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        return ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        module.__file__ = f"/{name.replace('.', '/')}.py"
        exec(compile(self.sources[name], module.__file__, "exec"), module.__dict__)

    def get_source(self, name: str) -> str:
        return self.sources[name]


def main(sources: dict[str, str]) -> None:
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        del sys.path[0]
    sys.meta_path.insert(0, Bundle(sources))

    from cellgate_runner.relay import start_relay
    from cellgate_runner.start import start

    start_relay()
    start(library="", connection_file="", for_agent=False, remote=True)
