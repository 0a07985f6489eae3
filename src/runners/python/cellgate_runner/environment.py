"""Tells the gateway which interpreter and packages a generation runs with."""

from __future__ import annotations

import os
import sys

from .base.greeting import VERSION
from .transport.link import Link


def _changed_at(folder: str) -> int | None:
    try:
        return os.stat(folder).st_mtime_ns
    except (OSError, ValueError):
        return None


def _version_in(metadata: str) -> str:
    for path in (f"{metadata}/METADATA", f"{metadata}/PKG-INFO", metadata):
        try:
            with open(path, encoding="utf-8", errors="replace") as lines:
                return next((line[8:].strip() for line in lines if line[:8] == "Version:"), "")
        except OSError:
            continue
    return ""


def _packages_in(folder: str) -> dict[str, str]:
    """Goes by the names of the metadata folders, which is far quicker than importlib.metadata."""
    try:
        entries = os.listdir(folder)
    except OSError:
        return {}
    packages = {}
    for entry in entries:
        if entry.endswith((".dist-info", ".egg-info")):
            name, _, rest = entry.rpartition(".")[0].partition("-")
            version = rest.partition("-")[0]
            # A file opened anywhere else could be taken for one that a cell has read.
            if not version and folder.endswith("-packages"):
                version = _version_in(os.path.join(folder, entry))
            packages[name.lower().replace("_", "-")] = version
    return packages


class Environment:
    def __init__(self, link: Link, history_file: str | None) -> None:
        self._link, self._history_file = link, history_file
        self._folders: list[tuple[str, int | None]] | None = None
        self._packages: dict[str, str] | None = None
        self._variables = {name: os.environ.get(name) for name in ("PYTHONPATH", "PYTHONHASHSEED")}
        if os.environ.pop("_CELLGATE_OWN_HASH_SEED", None):
            os.environ.pop("PYTHONHASHSEED", None)

    def report_changes(self) -> None:
        folders = [(path, _changed_at(path)) for path in sys.path if path and type(path) is str]
        if folders == self._folders:
            return
        self._folders = folders
        packages: dict[str, str] = {}
        for path, _ in reversed(folders):
            packages.update(_packages_in(path))
        # Upgrading a package does not change the one that is loaded.
        known = (self._packages or {}).items()
        packages.update(pair for pair in known if pair[0].replace("-", "_") in sys.modules)
        if packages != self._packages:
            self._packages = packages
            frame = {"type": "environment", "interpreter": sys.executable, "version": VERSION}
            listed = {"packages": dict(sorted(packages.items())), "variables": self._variables}
            frame["package_path"] = ":".join(os.path.abspath(path) for path, _ in folders)
            self._link.send({**frame, **listed, "history": self._history_file}, urgent=False)
