"""Turns the result of `make install` into a package's files, which need no `cellgate install`.

Usage: finish.py FOLDER PREFIX, for a tree in FOLDER that will be at PREFIX beside its Python.
"""

from __future__ import annotations

import json
import re
import shutil
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


def version() -> str:
    return re.findall(r"AC_INIT\(\[cellgate\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[0]


def finish(tree: Path, jupyter: Path, command: list[str], python: str | None) -> None:
    """`command` starts the program. Without `python`, it must choose the interpreter itself."""
    data = tree / "share/cellgate"
    for archive in tree.glob("lib/cellgate/*.la"):
        archive.unlink()
    # The runner then writes no bytecode here, which the package's removal would leave behind.
    (data / "runners/python/packaged").touch()
    if (data / "labextension").exists():
        shutil.copytree(data / "labextension/prebuilt", jupyter / "labextensions/cellgate")
    for kind in ("python", "r"):
        folder = jupyter / f"kernels/cellgate-{kind}"
        shutil.copytree(data / "kernelspec" / kind, folder)
        spec = json.loads((folder / "kernel.json").read_text())
        spec["argv"] = [*command, *spec["argv"][1:], *(["--python", python] if python else [])]
        spec["metadata"] = {
            "cellgate": {"version": version(), "comm": 1},
            # JupyterLab brings debugpy along.
            "debugger": kind == "python",
            "supported_encryption": ["curve"],
        }
        if python and kind == "python":
            spec["metadata"]["interpreter"] = {"path": python}
        (folder / "kernel.json").write_text(json.dumps(spec, indent=2) + "\n")


if __name__ == "__main__":
    staged, prefix = Path(sys.argv[1]), sys.argv[2]
    finish(staged, staged / "share/jupyter", [f"{prefix}/bin/cellgate"], f"{prefix}/bin/python3")
