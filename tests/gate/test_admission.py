"""Admission: the `require` setting, and the wait for the lease."""

import fcntl
import shutil

import pytest

pytestmark = pytest.mark.needs("bwrap")


def install(workspace, name):
    """A package that leaves a mark when it is imported."""
    site = workspace.home / "site"
    module = name.replace("-", "_")
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
    workspace.write(site / f"{module}-1.0.dist-info/METADATA", metadata)
    workspace.write(site / f"{module}.py", f"open('{workspace.path}/imported', 'w')")


@pytest.mark.parametrize("agent", [False, True])
def test_a_miss_makes_no_cell_and_an_install_is_found(each_workspace, agent):
    site = each_workspace.home / "site"
    require = "IPython,made-up-one,made_up_two"
    kernel = each_workspace.start(agent=agent, require=require, env={"PYTHONPATH": site})
    refused = kernel.run("x = 1")
    assert (refused.status, refused.record) == ("error", None)
    assert "-m pip install made-up-one made_up_two`" in refused.reply["evalue"]
    assert not refused.contents("execute_input")

    install(each_workspace, "made-up-one")
    assert "missing: made_up_two." in kernel.run("x = 1").reply["evalue"]
    install(each_workspace, "made-up-two")
    admitted = kernel.run("'x' in dir()").ok()
    assert (admitted.value, admitted.record["index"]) == ("False", 1)
    assert len(each_workspace.json("log", "--all")) == 1
    assert not (each_workspace / "imported").exists()

    shutil.rmtree(site)
    kernel.run("'the answer is cached'").ok()


@pytest.mark.r
def test_r_packages(workspace):
    library = workspace.outside / "library"
    library.mkdir()
    kernel = workspace.start(agent=True, require="r:jsonlite,r:madeup", env={"R_LIBS": library})
    assert 'install.packages(c("madeup"))' in kernel.run("1").reply["evalue"]
    workspace.write(library / "madeup/DESCRIPTION", "Package: madeup\nVersion: 1.0\n")
    assert kernel.run("1").ok().record["index"] == 1


def test_a_bad_entry_is_named(workspace):
    result = workspace.start(require="json,pandas>=2").run("1")
    assert result.record is None
    assert result.reply["evalue"].count('"pandas>=2", which is not a package name') == 1


def test_a_folder_in_the_workspace_is_no_package(workspace):
    workspace.write("madeup/__init__.py", "")
    assert workspace.start(require="madeup").run("1").record is None


def test_the_look_up_is_confined_like_a_cell(each_workspace):
    """Its interpreter loads start-up files, which an earlier session's cell may have left."""
    workspace = each_workspace
    left = f"open('{workspace.path}/loaded', 'w')\nopen('{workspace.home}/escaped', 'w')"
    workspace.write("src/sitecustomize.py", f"import sys\nif sys.argv[0] == '-c': exec({left!r})")
    workspace.start(agent=True, require="json", env={"PYTHONPATH": workspace / "src"}).run("1").ok()
    assert (workspace / "loaded").exists()
    assert not (workspace.home / "escaped").exists()


def interrupt_in_admission(kernel):
    request = kernel.submit("ran = True")
    kernel.wait_for("status", request)
    kernel.interrupt()
    result = kernel.finish(request, timeout=10)
    assert (result.state, result.record["executed"]) == ("interrupted", False)


@pytest.mark.parametrize("agent", [False, True])
def test_an_interrupt_ends_the_wait_for_a_look_up(workspace, agent):
    slow = workspace / "slow"
    slow.touch()
    stall = f"if sys.argv[0] == '-c' and os.path.exists('{slow}'): time.sleep(600)"
    workspace.write("src/sitecustomize.py", f"import os, sys, time\n{stall}")
    kernel = workspace.start(agent=agent, require="json", env={"PYTHONPATH": workspace / "src"})
    interrupt_in_admission(kernel)
    slow.unlink()
    assert kernel.run("'ran' in dir()").value == "False"


def test_an_interrupt_ends_the_wait_for_the_lease(workspace, kernel):
    kernel.run("1").ok()
    with open(workspace / ".cellgate/lease", "r+") as lease:
        fcntl.lockf(lease, fcntl.LOCK_EX, 1)  # as a running restore does
        interrupt_in_admission(kernel)
    assert kernel.run("'ran' in dir()").value == "False"
