import functools

import pytest


@pytest.fixture
def start(workspace, bare_python):
    """Starts kernels without IPython, which the ledger does not care about and which is slow."""
    return functools.partial(workspace.start, python=bare_python)
