"""Kernels on each way that the Python runner can run, shared by a module's tests."""

import shlex

import pytest

from support import Workspace

# As a free-threaded build of Python does.
REFUSE_NATIVE_MODULE = "import sys, sysconfig; sysconfig.get_config_vars(); sys.abiflags += 't'"


@pytest.fixture(scope="module")
def start(request):
    """Starts a kernel of one flavour in a workspace of its own."""
    workspaces = []

    def start_kernel(flavour="ipython", workspace=None, **settings):
        if workspace is None:
            workspace = Workspace().__enter__()
            workspaces.append(workspace)
        if flavour == "no ring":
            (workspace.outside / "sitecustomize.py").write_text(REFUSE_NATIVE_MODULE)
            settings["env"] = {"PYTHONPATH": str(workspace.outside)}
        if flavour in ("bare", "no ring"):
            settings["python"] = request.getfixturevalue("bare_python")
        elif flavour == "python39":
            settings["python"] = request.getfixturevalue("python39")
        elif flavour == "standalone":
            script = workspace.outside / "runner.py"
            script.write_text(workspace.cli("runner", "python").stdout)
            settings["runner"] = shlex.join([str(workspace.python), str(script)])
        return workspace.start(**settings)

    yield start_kernel
    for workspace in workspaces:
        workspace.__exit__(None, None, None)


@pytest.fixture(scope="module", params=["ipython", "no ring", "python39", "standalone"])
def any_kernel(request, start):
    return start(request.param)
