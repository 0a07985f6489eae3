import pytest


@pytest.fixture
def workspace(workspace):
    """Snapshots of variables share the store, whose size these tests measure."""
    workspace.env["CELLGATE_SNAPSHOTS"] = "false"
    return workspace
