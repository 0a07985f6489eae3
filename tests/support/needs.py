"""Dependencies that a machine may lack: a test without one is left out, but fails in CI."""

import os
import shutil
from importlib.metadata import version
from importlib.util import find_spec

import pytest

from . import places


def require(present, what):
    if present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"this test needs {what}, which tools/test must install", pytrace=False)
    pytest.skip(f"needs {what}")


def conda_prefix(name):
    prefix = places.conda_python(name).parents[1]
    require((prefix / "packages.done").exists(), f"the conda environment {name}")
    return prefix


def conda_python(name):
    return str(conda_prefix(name) / "bin" / "python")


def extension():
    built = places.SOURCE / "src/labextension/prebuilt"
    require(built.exists(), "the JupyterLab extension, which `make` builds with Node.js")


def python39():
    return conda_python("python39")


def on_current_stack():
    return int(version("jupyter_client").split(".")[0]) >= 8


def check_markers(item):
    programs = [name for mark in item.iter_markers("needs") for name in mark.args]
    if item.get_closest_marker("current"):
        require(on_current_stack(), "the current Jupyter stack")
    if item.get_closest_marker("r"):
        programs.append("Rscript")
    if item.get_closest_marker("browser"):
        require(find_spec("playwright"), "Playwright")
        programs.append("chromium")
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    for program in programs:
        require(shutil.which(program, path=path), program)
