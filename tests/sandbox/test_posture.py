"""The self-test, what each mode does when it fails, and network admission."""

import shutil

import pytest

pytestmark = [pytest.mark.needs("bwrap"), pytest.mark.debian]

NAMESPACES_OFF = "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1"
CONFINES_NOTHING = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'
KEEPS_NETWORK = (
    'for word; do shift; [ "$word" = --unshare-net ] || set -- "$@" "$word"; done; '
    f'exec {shutil.which("bwrap")} "$@"'
)


def with_bwrap(workspace, script, folder=None):
    """Variables that put a stand-in for bwrap on PATH, or no bwrap at all."""
    folder = folder or workspace.outside
    if script is not None:
        workspace.write(folder / "bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return {"PATH": folder}


def posture_of(workspace, result):
    (shown,) = workspace.json("show", result.record["cell_id"])
    return shown["generation"]["posture"]


def test_each_generation_is_measured(each_workspace):
    kernel = each_workspace.start(agent=True)
    first = kernel.run("import os; os._exit(1)")
    second = kernel.run("1").ok()
    assert first.record["generation_id"] != second.record["generation_id"]
    for result in (first, second):
        posture = posture_of(each_workspace, result)
        assert (posture["enforced"], posture["network"]) == (True, "blocked")
        assert all(posture["checks"].values())
        assert {"ledger_hidden", "connection_file_hidden"} <= set(posture["checks"])
    assert not list(each_workspace.root.rglob("cellgate-selftest-*"))


def test_doctor_shows_the_posture(each_workspace):
    assert "yes  the network is blocked" in each_workspace.cli("doctor").stdout
    env = with_bwrap(each_workspace, CONFINES_NOTHING)
    said = each_workspace.cli("doctor", env=env, status=None).stdout
    assert "no   the network is blocked" in said


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "Install the package bubblewrap"),
        (NAMESPACES_OFF, "user namespaces are off"),
        ("exit 0", "could not start"),
        (CONFINES_NOTHING, "outside_read_only, temporary_private, connection_file_hidden"),
        (KEEPS_NETWORK, "self-test (network_blocked)"),
    ],
    ids=["missing", "no namespaces", "runs nothing", "confines nothing", "keeps the network"],
)
def test_enforce_refuses_and_says_why(each_workspace, script, cause):
    kernel = each_workspace.start(agent=True, env=with_bwrap(each_workspace, script))
    result = kernel.run(f"open('{each_workspace.path}/ran', 'w')")
    assert (result.state, result.record["executed"]) == ("runtime_unavailable", False)
    assert cause in result.reply["evalue"].replace("ledger_hidden, ", "")
    assert not (each_workspace / "ran").exists()
    assert [cell["state"] for cell in each_workspace.json("log")] == ["runtime_unavailable"]
    posture = posture_of(each_workspace, result)
    assert not posture["enforced"]
    assert posture["problem"] in result.reply["evalue"]
    each_workspace.cli("check")


def test_the_next_cell_runs_once_bubblewrap_is_there(workspace):
    kernel = workspace.start(agent=True, env=with_bwrap(workspace, None))
    assert kernel.run("1").state == "runtime_unavailable"
    (workspace.outside / "bwrap").symlink_to(shutil.which("bwrap"))
    assert kernel.run("1").ok().value == "1"


def test_auto_runs_warns_once_and_records_it(each_workspace):
    kernel = each_workspace.start(sandbox="auto", env=with_bwrap(each_workspace, NAMESPACES_OFF))
    first, second = kernel.run("1").ok(), kernel.run("2").ok()
    assert "user namespaces are off" in first.stderr
    assert second.stderr == ""
    assert "user namespaces are off" in posture_of(each_workspace, second)["problem"]


def test_the_home_folder_is_no_workspace(each_workspace):
    result = each_workspace.start(agent=True, cwd=each_workspace.home).run("1")
    assert result.state == "runtime_unavailable"
    assert "home folder" in result.reply["evalue"]


def test_a_bwrap_in_the_workspace_is_never_run(each_workspace):
    workspace = each_workspace
    env = with_bwrap(workspace, f": > {workspace.outside}/ran", workspace / "bin")
    assert "inside the workspace" in workspace.start(agent=True, env=env).run("1").reply["evalue"]
    assert not (workspace.outside / "ran").exists()


def test_network_demands_under_deny(each_workspace):
    kernel = each_workspace.start(agent=True)
    refused = kernel.run("x = 1", cellgate={"network": "required"})
    assert (refused.state, refused.record["executed"]) == ("network_refused", False)
    assert refused.record["generation_id"] is None
    admitted = kernel.run("'x' in dir()", cellgate={"network": "blocked"}).ok()
    assert admitted.value == "False"
    assert [cell["network"] for cell in each_workspace.json("log")] == [
        refused.record["network"],
        admitted.record["network"],
    ]
    assert refused.record["network"]["decision"] == "refused"
    assert admitted.record["network"]["posture"] == "blocked"


@pytest.mark.parametrize(
    "settings",
    [{}, {"network": "deny"}, {"sandbox": "enforce"}, {"sandbox": "auto", "network": "deny"}],
    ids=str,
)
def test_blocked_is_refused_unless_it_was_measured(workspace, settings):
    kernel = workspace.start(env=with_bwrap(workspace, KEEPS_NETWORK), **settings)
    assert kernel.run("x = 1", cellgate={"network": "blocked"}).state == "network_refused"
    assert kernel.run("'x' in dir()").ok().value == "False"
