"""srun and sbatch from a cell, on a node that shares only the workspace."""

import os
import signal

import pytest

from support.cluster import wait_until
from support.filing import run, sees
from support.jobs import OPEN, assert_sound, files, inputs_of, now, when_complete


@pytest.fixture(scope="module")
def site(shared_cluster):
    shared_cluster.workspace.write("in.txt", "data")
    return shared_cluster, shared_cluster.workspace, shared_cluster.start()


def script(workspace, name, body, *directives):
    lines = ["#!/bin/bash", *(f"#SBATCH {line}" for line in directives), body]
    workspace.write(name, "\n".join(lines) + "\n")


@pytest.mark.parametrize("options", ["", "--export=NONE", "-p gpu --export HOME -n2"])
def test_srun_is_in_the_reply(site, options):
    _, workspace, kernel = site
    workspace.write("out.txt", "old")
    first = "test $SLURM_PROCID = 1 ||"
    code = f"""
        open('made.txt', 'w').write('!')
        !srun {options} /bin/sh -c 'echo $0; {first} /bin/cat in.txt made.txt > out.txt' --export=x
        assert open('out.txt').read() == 'data!'
    """
    result = run(kernel, code)
    assert set(result.stdout.split()) == {"--export=x"}
    read = ["in.txt", "made.txt", "out.txt"]
    assert files(result.record) == (read, ["made.txt", "out.txt"], "complete")
    assert (result.record["sources"], inputs_of(workspace, "out.txt")) == ([], ["in.txt"])
    assert_sound(workspace)
    workspace.cli("restore", "out.txt")
    assert (workspace / "out.txt").read_text() == "old"


def test_export_none_still_exports_nothing_else(site):
    _, _, kernel = site
    result = run(kernel, "!MINE=1 srun --export=NONE /usr/bin/env")
    assert "MINE=" not in result.stdout and "SLURM_CELLGATE" not in result.stdout


def test_a_queued_job_is_of_the_cell_that_submitted_it(site):
    cluster, workspace, kernel = site
    body = "srun /bin/cp in.txt step.txt; /bin/cat step.txt > queued.txt; echo > /tmp/own"
    script(workspace, "queued.sh", body, "--export=NONE")
    with cluster.queue_held():
        submitter = run(kernel, "!sbatch queued.sh")
        assert files(submitter.record) == (["queued.sh"], [], OPEN)
        waiter = kernel.submit("input()", allow_stdin=True)
        prompt = kernel.wait_for("input_request")
    cluster.wait_until_idle()
    kernel.answer(prompt, "")
    assert files(kernel.finish(waiter).ok().record) == ([], [], "complete")
    record = now(workspace, submitter)
    assert files(record) == (
        ["in.txt", "queued.sh", "step.txt"],
        ["queued.txt", "step.txt"],
        "complete",
    )
    assert inputs_of(workspace, "queued.txt") == ["in.txt", "queued.sh"]
    assert_sound(workspace)


@pytest.mark.parametrize("ending", ["shutdown", "kill"])
def test_an_array_that_runs_after_the_kernel(site, ending):
    cluster, workspace, _ = site
    kernel = cluster.start()
    script(workspace, f"{ending}.sh", f"cellgate run -- cp in.txt {ending}$SLURM_ARRAY_TASK_ID")
    with cluster.queue_held():
        submitter = run(kernel, f"!sbatch --array=1-2 {ending}.sh")
        getattr(kernel, ending)()
    cluster.wait_until_idle()
    written = [f"{ending}1", f"{ending}2"]
    assert files(now(workspace, submitter)) == (["in.txt", f"{ending}.sh"], written, "complete")
    assert_sound(workspace)


def test_a_cancelled_job_reports_and_a_killed_one_stays_partial(site):
    cluster, workspace, kernel = site
    submit = "!sbatch --wrap 'echo > {}; exec sleep 600'".format
    submitters = {name: run(kernel, submit(name)) for name in ("cancelled", "killed")}
    wait_until(lambda: len(cluster.node.processes("sleep 600")) == 2, "both jobs")
    cancelled, killed = (result.stdout.split()[-1] for result in submitters.values())
    cluster.slurm("scancel", cancelled)
    with_run = cluster.node.processes(f"job{int(killed):05}/slurm_script")
    assert len(with_run) == 1
    os.kill(*with_run, signal.SIGKILL)
    cluster.wait_until_idle()
    assert files(now(workspace, submitters["cancelled"])) == ([], ["cancelled"], "complete")
    assert files(now(workspace, submitters["killed"])) == ([], [], OPEN)
    assert cluster.node.processes("sleep 600") == {}


def test_a_signal_for_the_batch_shell_reaches_it(site):
    cluster, workspace, kernel = site
    script(workspace, "warned.sh", "trap 'kill $!; echo > warned' USR1; sleep 601 & wait")
    submitter = run(kernel, "!sbatch warned.sh")
    wait_until(lambda: cluster.node.processes("sleep 601"), "the job")
    cluster.slurm("scancel", "--batch", "--signal=USR1", submitter.stdout.split()[-1])
    assert files(when_complete(workspace, submitter)) == (["warned.sh"], ["warned"], "complete")


def test_a_file_that_only_the_node_has_makes_nothing_stale(site):
    cluster, workspace, kernel = site
    (cluster.node / "/tmp/local.csv").write_text("1")
    result = sees(
        kernel,
        "!srun cp /tmp/local.csv far.csv",
        ["/tmp/local.csv"],
        ["far.csv"],
        evidence="partial",
    )
    assert "only its own host has" in result.record["evidence_reason"]
    assert_sound(workspace)


def test_a_job_from_a_terminal_never_opens_the_ledger(site):
    cluster, workspace, _ = site
    ledger = workspace / ".cellgate/ledger.db"
    hidden = f"mount --bind /dev/null {ledger}; cellgate run -- cp in.txt alone.txt"
    done = cluster.login.execute("srun", "unshare", "--mount", "sh", "-c", hidden)
    assert done.stderr == ""
    assert inputs_of(workspace, "alone.txt") == ["in.txt"]
    assert workspace.json("log")[-1]["title"] == "cp in.txt alone.txt"
