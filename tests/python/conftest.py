"""Kernels on each way that the Python runner can run.

| Flavour    | Engine  | Output goes through  |
|------------|---------|----------------------|
| ipython    | IPython | the ring             |
| python39   | plain   | the ring             |
| no ring    | plain   | a pipe               |
| standalone | IPython | a pipe and the relay |
"""

import contextlib
import functools
import shlex

import pytest

from support import Workspace, needs

# As a free-threaded build of Python does.
REFUSE_NATIVE_MODULE = "import sys, sysconfig; sysconfig.get_config_vars(); sys.abiflags += 't'"


@pytest.fixture(scope="session")
def start(bare_python):
    """Starts a kernel of one flavour. Without a workspace, it gets one that lasts."""
    workspaces = contextlib.ExitStack()

    def start_kernel(flavour="ipython", workspace=None, **settings):
        workspace = workspace or workspaces.enter_context(Workspace())
        if flavour == "no ring":
            (workspace.outside / "sitecustomize.py").write_text(REFUSE_NATIVE_MODULE)
            settings["env"] = {"PYTHONPATH": str(workspace.outside)}
        if flavour in ("bare", "no ring"):
            settings["python"] = bare_python
        elif flavour == "python39":
            settings["python"] = needs.python39()
        elif flavour == "standalone":
            script = workspace.outside / "runner.py"
            script.write_text(workspace.cli("runner", "python").stdout)
            settings["runner"] = shlex.join([str(workspace.python), str(script)])
        return workspace.start(**settings)

    with workspaces:
        yield start_kernel


@pytest.fixture(scope="session")
def lasting(start):
    """The one kernel of a flavour that all of these tests share."""
    return functools.cache(start)


@pytest.fixture
def ipython(lasting):
    return lasting("ipython")


@pytest.fixture(params=["ipython", "python39"])
def any_engine(request, lasting):
    return lasting(request.param)


@pytest.fixture(params=["ipython", "no ring", "python39", "standalone"])
def any_kernel(request, lasting):
    """For what depends on how output and signals travel."""
    return lasting(request.param)
