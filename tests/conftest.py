"""Fixtures for the end-to-end tests. docs/testing.md shows them in use."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import PROGRAM, Workspace, needs, places  # noqa: E402
from support.cluster import Cluster  # noqa: E402

VERSION_DEPENDENT = re.compile(
    r"tests/(clients|frontends|install|python|wire)/|test_readers\.py|test_dataflow\.py"
)


def pytest_configure():
    # Under nohup or `&` these are ignored. Kernels would inherit that, but not a handler.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if VERSION_DEPENDENT.search(item.nodeid):
            item.add_marker("both_stacks")


def pytest_report_header():
    return f"program: {PROGRAM}"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs.check_markers(item)


@pytest.fixture
def workspace():
    with Workspace() as made:
        yield made


@pytest.fixture(scope="module")
def shared_workspace():
    with Workspace() as made:
        yield made


@pytest.fixture
def kernel(workspace):
    """A Python kernel with default settings, for this test alone."""
    return workspace.start()


@pytest.fixture(scope="module")
def shared_kernel(shared_workspace):
    """One Python kernel for the module's tests, which must not depend on their order."""
    return shared_workspace.start()


@pytest.fixture
def cluster(workspace):
    """Slurm and sshd on a login host and a node, which share the test's workspace."""
    with Cluster(workspace) as made:
        yield made


@pytest.fixture(scope="module")
def shared_cluster(shared_workspace):
    with Cluster(shared_workspace) as made:
        yield made


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter with the standard library alone."""
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return str(folder / "bin" / "python")


@pytest.fixture(scope="session")
def python39():
    """The oldest supported Python, also without IPython."""
    return needs.python39()


@pytest.fixture(scope="session")
def installed_program():
    """The build under test after `make install`, in a place that every user can read."""
    with tempfile.TemporaryDirectory(prefix="cellgate-installed-") as folder:
        os.chmod(folder, 0o755)
        install = ["make", "-s", "install", f"DESTDIR={folder}"]
        subprocess.run(
            install, cwd=PROGRAM.parent, check=True, stdout=subprocess.DEVNULL, umask=0o022
        )
        yield next(Path(folder).glob("**/bin/cellgate"))


@pytest.fixture
def unprivileged_workspace(installed_program):
    """A workspace whose kernels and commands run without root, on Debian's Python."""
    user = "nobody" if os.geteuid() == 0 else None
    with Workspace(program=installed_program, python=places.SYSTEM_PYTHON, user=user) as made:
        yield made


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


@pytest.fixture
def pipeline(workspace, kernel):
    """raw.txt leads to clean.txt and on to total.txt; other.txt leads to aside.txt."""
    workspace.write("raw.txt", "3 1 2")
    workspace.write("other.txt", "unrelated")
    cells = {
        "imports": "from pathlib import Path",
        "load": "numbers = Path('raw.txt').read_text().split()",
        "aside": "Path('aside.txt').write_text(Path('other.txt').read_text().upper())",
        "sort": "numbers.sort()",
        "save": "Path('clean.txt').write_text(' '.join(numbers))",
        "sum": "total = sum(map(int, Path('clean.txt').read_text().split()))",
        "report": "Path('total.txt').write_text(str(total))",
    }
    return {name: kernel.run(code).ok().record | {"code": code} for name, code in cells.items()}
