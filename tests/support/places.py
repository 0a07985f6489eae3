"""Where the program under test and the tests' own dependencies are."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("_CELLGATE_BIN") or SOURCE / "build" / "cellgate").resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cellgate"
SYSTEM_PYTHON = "/usr/bin/python3"


def conda_python(name):
    """The interpreter of an environment that tools/test makes."""
    return CACHE / "envs" / name / "bin" / "python"
