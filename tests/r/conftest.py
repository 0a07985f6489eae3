import pytest


@pytest.fixture(scope="module")
def r(shared_workspace):
    """One R kernel for the module's tests, which must not depend on their order."""
    return shared_workspace.start(language="r")
