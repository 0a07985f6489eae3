import os

import pytest

from support import Workspace, places


@pytest.fixture(scope="module", params=["tester", "unprivileged"])
def make_workspace(request):
    """Makes workspaces for whoever runs the tests, which in CI is root, and then for nobody."""
    if request.param == "tester":
        return Workspace
    program = request.getfixturevalue("installed_program")
    user = "nobody" if os.geteuid() == 0 else None
    return lambda: Workspace(program=program, python=places.SYSTEM_PYTHON, user=user)


@pytest.fixture
def each_workspace(make_workspace):
    with make_workspace() as made:
        yield made
