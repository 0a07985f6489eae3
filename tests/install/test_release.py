"""The tarball installs without root or Node.js, and outlives its source. A clone needs neither."""

import os
import shutil

import pytest

from support import PROGRAM, SOURCE, Workspace
from support.notebooks import code_outputs, nbconvert
from support.places import SYSTEM_PYTHON

pytestmark = [pytest.mark.debian, pytest.mark.needs("git"), pytest.mark.timeout(1200)]
BUILD_SECONDS = 900


@pytest.fixture
def user():
    with Workspace(python=SYSTEM_PYTHON, user="nobody" if os.geteuid() == 0 else None) as made:
        yield made


def unpack_tarball(workspace, user):
    """The name is the test's own, so that nothing else in the build folder is disturbed."""
    name = f"release-{os.getpid()}"
    workspace.execute("make", "-s", "dist", f"distdir={name}", cwd=PROGRAM.parent)
    shutil.move(PROGRAM.parent / f"{name}.tar.gz", user.outside / "release.tar.gz")
    user.hand_over(user.outside)
    user.execute("tar", "xzf", "release.tar.gz", cwd=user.outside)
    return user.outside / name


def clone(workspace, user):
    origin = user.outside / "origin.git"
    workspace.execute(
        "git", "-c", "safe.directory=*", "clone", "-q", "--bare", "--no-local", SOURCE, origin
    )
    user.hand_over(user.outside)
    user.execute("git", "clone", "-q", origin.as_uri(), "clone", cwd=user.outside)
    user.execute("autoreconf", "-i", cwd=user.outside / "clone")
    return user.outside / "clone"


def make_without_node(user, source, *targets):
    options = [f"--prefix={user.home / '.local'}", "--disable-dependency-tracking", "CFLAGS=-O0"]
    user.execute("./configure", *options, cwd=source)
    user.write("../outside/bin/node", "#!/bin/sh\nexit 127\n").chmod(0o755)
    no_node = {"PATH": f"{user.outside / 'bin'}:{user.env['PATH']}"}
    make = ["make", f"-j{os.cpu_count()}", *targets]
    return user.execute(*make, cwd=source, env=no_node, timeout=BUILD_SECONDS)


def test_a_clone_leaves_the_extension_out_and_says_so(workspace, user):
    """Its C is built as the tarball's is."""
    made = make_without_node(user, clone(workspace, user), "all-local", "install-data-local")
    assert "extension is left out" in made.stderr
    assert not (user.home / ".local/share/cellgate/labextension").exists()


def test_install_then_delete_the_source(workspace, user):
    source = unpack_tarball(workspace, user)
    prefix = user.home / ".local"
    assert "extension is left out" not in make_without_node(user, source, "install").stderr
    shutil.copytree(source / "docs/examples/rainfall", user.path, dirs_exist_ok=True)
    user.hand_over(user.path)
    shutil.rmtree(user.outside)

    user.program = str(prefix / "bin/cellgate")
    assert "without its extension" not in user.cli("install").stdout
    assert (prefix / "share/jupyter/labextensions/cellgate/package.json").exists()
    nbconvert(user, "rainfall.ipynb")
    outputs = [output for cell in code_outputs(user / "rainfall.ipynb") for output in cell]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    log = user.json("log")
    assert {(cell["state"], cell["evidence"]) for cell in log} == {("completed", "complete")}
    assert "rainfall.png" in [path for cell in log for path in cell["files_written"]]
    assert all(line["status"] != "problem" for line in user.json("doctor"))
    assert (prefix / "share/man/man1/cellgate.1").exists()
    assert (prefix / "share/bash-completion/completions/cellgate").exists()

    user.cli("uninstall")
    assert list((prefix / "share/jupyter/kernels").iterdir()) == []
