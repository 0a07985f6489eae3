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
