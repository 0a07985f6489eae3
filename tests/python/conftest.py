"""Kernels on each way that the Python runner can run, shared by a module's tests."""

import shlex

import pytest

from support import Workspace


@pytest.fixture(scope="module")
def start(request):
    """Starts a kernel of one flavour in a workspace of its own."""
    workspaces = []

    def start_kernel(flavour="ipython", workspace=None, **settings):
        if workspace is None:
            workspace = Workspace().__enter__()
            workspaces.append(workspace)
        if flavour == "bare":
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


@pytest.fixture(scope="module", params=["ipython", "bare", "python39", "standalone"])
def any_kernel(request, start):
    return start(request.param)


@pytest.fixture(scope="module", params=["bare", "python39"])
def plain_kernel(request, start):
    return start(request.param)
