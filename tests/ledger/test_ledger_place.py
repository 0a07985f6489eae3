"""Where the ledger is, for kernels and commands alike."""

import shutil
import stat

import pytest
from ledgers import codes

pytestmark = pytest.mark.debian


def ledger_from(workspace, folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    return workspace.json("check", *arguments, cwd=folder, status=None)[0]["ledger"]


def test_the_nearest_marker_above_is_the_workspace(workspace, start):
    (workspace / ".git").mkdir()
    (workspace / "a/b").mkdir(parents=True)
    start(cwd="a/b").run("1").ok()
    assert stat.S_IMODE((workspace / ".cellgate").stat().st_mode) == 0o700
    assert codes(workspace, cwd="a") == ["1"]
    assert workspace.json("sessions")[0]["folder"] == "a/b"
    workspace.write("a/.git", "gitdir: a worktree's marker is a file")
    assert ledger_from(workspace, workspace / "a/b") == str(workspace / "a/.cellgate")


def test_the_search_stays_out_of_home_and_public_folders(workspace):
    public = workspace / "public"
    for marked in (workspace.home, workspace.root, public):
        (marked / ".git").mkdir(parents=True)
    public.chmod(0o777)
    for folder in (workspace.home / "notes", workspace.home, workspace.outside, public / "mine"):
        assert ledger_from(workspace, folder) == str(folder / ".cellgate")


def test_commands_create_nothing(workspace):
    for command in ("log", "sessions"):
        done = workspace.cli(command, "--json")
        assert done.stdout == "" and "no ledger" in done.stderr
    for command in (["check"], ["export"], ["show", "1"], ["forget", "1"]):
        assert "no ledger" in workspace.cli(*command, status=1).stderr
    assert list(workspace.path.iterdir()) == []


def test_a_read_only_workspace_uses_the_state_folder(workspace, start):
    workspace.path.chmod(0o555)
    assert start().run("1").ok().stderr == ""
    assert codes(workspace) == ["1"] and list(workspace.path.iterdir()) == []
    assert ledger_from(workspace, workspace.path).startswith(workspace.env["XDG_STATE_HOME"])


def test_a_ledger_that_cannot_be_written_is_passed_over_but_can_be_read(unprivileged_workspace):
    workspace = unprivileged_workspace
    first = workspace.start()
    first.run("1").ok()
    first.shutdown()
    (workspace / ".cellgate").chmod(0o555)
    assert workspace.start().run("2").ok().stderr == ""
    assert codes(workspace) == ["2"]
    assert codes(workspace, "--set", "ledger=.cellgate") == ["1"]


def test_the_ledger_setting_names_a_folder(workspace, start):
    folder = workspace.outside / "deep/er"
    kernel = start(ledger=folder)
    kernel.run("1").ok()
    assert codes(workspace, env={"CELLGATE_LEDGER": folder}) == ["1"]
    assert '"code":"1"' in kernel.run("%cellgate log --json").stdout
    assert list(workspace.path.iterdir()) == []


def test_recorded_html_is_shown_again_only_from_a_ledger_made_here(workspace, start):
    kernel = start()
    kernel.run("class A: _repr_html_ = lambda self: '<i>live</i>'\nA()").ok()

    def html_shown_by(kernel):
        shown = kernel.run(f"%cellgate show {workspace.json('log')[0]['cell_id']}").ok()
        return "<i>live</i>" in [display.get("text/html") for display in shown.displays]

    assert html_shown_by(kernel)
    kernel.shutdown()
    shutil.copytree(workspace / ".cellgate", workspace / "clone/.cellgate")
    assert not html_shown_by(start(cwd="clone"))
