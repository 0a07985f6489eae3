"""`cellgate run` from a terminal, and the inbox that it reports through."""

import signal
import subprocess

import pytest

from support.jobs import assert_sound, files, inputs_of


def start(workspace, script):
    """Returns once the script has printed a line."""
    argv = [workspace.program, "run", "--", "sh", "-c", script]
    job = subprocess.Popen(argv, cwd=workspace.path, env=workspace.env, stdin=-1, stdout=-1)
    job.stdout.readline()
    return job


def test_a_program_is_one_cell(workspace):
    workspace.write("in/a.txt", "a")
    workspace.write("out.txt", "old")
    workspace.write("gone.bin", b"x" * 300000)
    workspace.write("log.txt", "y" * 300000)
    script = "cat in/* - > out.txt; rm gone.bin; echo z >> log.txt; echo 'it''s' done"
    assert workspace.cli("run", "--", "sh", "-c", script, input="b").stdout == "its done\n"
    assert not (workspace / ".cellgate/ledger.db").exists()

    (cell,) = workspace.json("log")
    assert files(cell) == (["in/a.txt"], ["log.txt", "out.txt"], "complete")
    assert (cell["state"], cell["files_deleted"]) == ("completed", ["gone.bin"])
    assert_sound(workspace)
    assert list((workspace / ".cellgate/jobs").iterdir()) == []
    assert "never" in workspace.json("reproduce", "out.txt", status=1)[0]["refused"]
    workspace.write("in/b.txt", "b")
    assert "in/b.txt is new" in workspace.cli("status").stdout

    for name, old in {"out.txt": "old", "gone.bin": "x" * 300000, "log.txt": "y" * 300000}.items():
        workspace.cli("restore", name)
        assert (workspace / name).read_text() == old


def test_runs_lead_to_each_other_and_to_cells(workspace):
    workspace.write("a", "1")
    workspace.cli("run", "--", "cp", "a", "b")
    workspace.start().run("open('c', 'w').write(open('b').read())").ok()
    workspace.cli("run", "--", "cp", "c", "d")
    assert inputs_of(workspace, "d") == ["a"]


@pytest.mark.parametrize(
    ("argv", "status"),
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill $$"], -signal.SIGTERM), (["absent"], 127)],
)
def test_it_ends_as_the_program_does(workspace, argv, status):
    workspace.cli("run", "--", *argv, status=status)
    assert workspace.json("log")[0]["state"] == "failed"
    workspace.cli("check")


def test_signals_reach_the_program(workspace):
    with start(workspace, "trap 'echo > saved; exit' USR1; echo; read x") as job:
        assert workspace.json("log")[0]["state"] == "running"
        job.send_signal(signal.SIGUSR1)
        job.wait()
    assert files(workspace.json("log")[0]) == ([], ["saved"], "complete")


def test_a_killed_run_is_abandoned_and_takes_its_program(workspace):
    with start(workspace, "echo > lost; echo; exec sleep 600") as job:
        job.kill()
        assert job.stdout.read() == b""
    (cell,) = workspace.json("log")
    assert (cell["state"], cell["evidence"]) == ("abandoned", "partial")
    workspace.cli("check")


def test_a_damaged_report_costs_only_the_evidence(workspace):
    workspace.cli("run", "--", "sh", "-c", "echo > made")
    _, middle, _ = sorted((workspace / ".cellgate/jobs").glob("*.r-????????????"))
    middle.chmod(0o600)
    middle.write_bytes(middle.read_bytes()[:-9])
    middle.chmod(0o400)
    assert files(workspace.json("log")[0]) == (
        [],
        [],
        "a job's report is damaged, or from another version",
    )
    workspace.cli("check")


@pytest.mark.needs("git")
def test_reports_that_come_with_a_clone_are_not_entered(workspace):
    workspace.cli("run", "--", "sh", "-c", "echo > made")
    git = "git -c user.name=a -c user.email=a@example.org"
    commit = f"git init -q; git add -f .; {git} commit -qm all"
    workspace.execute("sh", "-ec", f"{commit}; umask 77; git clone -q . ../clone")
    assert list((workspace.root / "clone/.cellgate/jobs").glob("*.r-*"))
    workspace.cli("run", "--", "true", cwd="../clone")
    assert [cell["title"] for cell in workspace.json("log", cwd="../clone")] == ["true"]
    assert files(workspace.json("log")[0]) == ([], ["made"], "complete")


def test_with_nowhere_to_report_the_program_still_runs(workspace):
    workspace.write(".cellgate/jobs", "in the way")
    done = workspace.cli("run", "--", "echo", "ran")
    assert done.stdout == "ran\n" and "runs unrecorded" in done.stderr
