"""Real Slurm and ssh: the queue, and each way that a job or its link can end."""

import os
import signal

import pytest

from support.cluster import Cluster, wait_until
from support.workspace import Workspace

SLEEP = "import time; print('asleep', flush=True); time.sleep(600)"


@pytest.fixture
def cluster(shared_cluster):
    """Whatever a test did, nothing is left once its kernels are shut down."""
    yield shared_cluster
    shared_cluster.stop_kernels()
    assert_nothing_is_left(shared_cluster)


@pytest.fixture(scope="module", autouse=True)
def out_of_time():
    """Slurm looks at time limits twice a minute, so this job waits for that beside the others."""
    with Workspace() as workspace, Cluster(workspace) as cluster:
        busy = start_busy(cluster, "srun --time=5")
        cluster.slurm("scontrol", "update", f"JobId={cluster.wait_for_job()}", "EndTime=now+1")
        yield busy


def assert_nothing_is_left(cluster):
    cluster.wait_until_idle()
    for host, texts in [(cluster.node, ["cellgate", "boot.py"]), (cluster.login, ["cellgate far"])]:
        wait_until(lambda: not any(map(host.processes, texts)), f"{texts} to end")  # noqa: B023


def start_busy(cluster, launcher, **settings):
    """A kernel with a variable that no replay could make, and the request that it is running."""
    kernel = cluster.start(launcher=launcher, env={"JPY_SESSION_NAME": "a.ipynb"}, **settings)
    kernel.drawn = kernel.run("import os; drawn = os.urandom(8).hex(); drawn").ok()
    kernel.run("%cellgate variables").ok()
    request = kernel.submit(SLEEP)
    kernel.wait_for_text("asleep", request)
    return kernel, request


def assert_recovers(kernel):
    kernel.run("%cellgate recover").ok()
    assert kernel.run("drawn").value == kernel.drawn.value


def test_a_queued_cell_says_so(cluster):
    with cluster.queue_held():
        kernel = cluster.start(launcher="srun -p gpu")
        assert kernel.request("complete_request", {"code": "a", "cursor_pos": 1}).reply
        request = kernel.submit("import socket; socket.gethostname()")
        kernel.wait_for_text(f"job {cluster.wait_for_job('PENDING')} queued", request)
    assert kernel.finish(request).ok().value == "'node'"


@pytest.mark.parametrize("way", ["interrupt", "shutdown", "kill"])
def test_the_place_is_given_up(cluster, way):
    with cluster.queue_held():
        kernel = cluster.start(launcher="srun")
        request = kernel.submit("1")
        kernel.wait_for_text("The job is queued", request)
        getattr(kernel, way)()
        cluster.wait_until_idle()
    if way == "interrupt":
        result = kernel.finish(request)
        assert (result.state, result.record["executed"]) == ("interrupted", False)
        assert kernel.run("1").ok()


def test_a_job_that_is_cancelled_in_the_queue(cluster):
    with cluster.queue_held():
        kernel = cluster.start(launcher="srun")
        request = kernel.submit("1")
        kernel.wait_for_text("The job is queued", request)
        cluster.slurm("scancel", cluster.wait_for_job("PENDING"))
        assert "was cancelled before it ran" in kernel.finish(request).reply["evalue"]


def test_a_cancelled_job(cluster):
    kernel, request = start_busy(cluster, "srun")
    job = cluster.wait_for_job()
    cluster.slurm("scancel", job)
    result = kernel.finish(request)
    assert (result.state, result.record["reset"]) == ("worker_died", None)
    assert f"Job {job} on node was cancelled." in result.reply["evalue"]
    assert_recovers(kernel)


def test_a_job_past_its_memory_limit(cluster):
    kernel = cluster.start(launcher="srun --mem=300M")
    kernel.drawn = kernel.run("import os; drawn = os.urandom(8).hex(); drawn").ok()
    result = kernel.run("block = b'x' * (400 << 20)\n" + SLEEP)
    assert "reached its memory limit" in result.reply["evalue"]
    assert_recovers(kernel)


@pytest.mark.parametrize("language", ["python", pytest.param("r", marks=pytest.mark.r)])
def test_the_warning_saves_what_the_running_cell_has_made(cluster, language):
    kernel = cluster.start(launcher="srun", language=language)
    code = {"python": SLEEP, "r": "cat('asleep\\n'); Sys.sleep(600)"}[language]
    request = kernel.submit("progress = 41\n" + code)
    kernel.wait_for_text("asleep", request)
    job = cluster.wait_for_job()
    cluster.slurm("scancel", "--signal=USR1", job)
    result = kernel.finish(request)
    assert result.state == "interrupted" and "job ends soon" in result.stderr
    cluster.slurm("scancel", job)
    cluster.wait_until_idle()
    kernel.run("%cellgate recover").ok()
    assert "42" in str(kernel.run("progress + 1").ok().outputs)


def test_a_link_that_falls_silent(cluster):
    kernel, request = start_busy(cluster, "ssh node", link_timeout=1.5)
    with cluster.link_cut():
        result = kernel.finish(request)
        assert_nothing_is_left(cluster)
    assert "The link to node was lost" in result.reply["evalue"]
    assert (result.record["reset"], result.record["evidence"]) == ("not_reset", "partial")
    assert_recovers(kernel)


def test_no_file_is_overwritten_while_its_old_bytes_cannot_be_saved(cluster):
    kept = cluster.workspace.write("kept.txt", "old")
    kernel = cluster.start(launcher="ssh node", link_timeout=1.5)
    code = "import os\nprint('waits', flush=True)\nwhile not os.path.exists('/tmp/go'): pass\n"
    request = kernel.submit(code + "open('kept.txt', 'w').close()")
    kernel.wait_for_text("waits", request)
    with cluster.link_cut():
        (cluster.node / "/tmp/go").touch()
        assert kernel.finish(request).state == "worker_died"
        assert_nothing_is_left(cluster)
    assert kept.read_text() == "old"


@pytest.mark.parametrize(
    ("launcher", "host", "victim", "cause"),
    [
        ("ssh node", "login", "ssh node /", "link to node was lost"),
        ("ssh node", "node", "sshd: root@", "link to node was lost"),
        ("ssh node", "node", "cellgate far", "link to node was lost"),
        ("ssh node", "login", "cellgate kernel", None),
        ("srun", "login", "srun /", "link to node was lost"),
        ("srun", "node", "cellgate far", "link to node was lost"),
        ("srun", "node", "boot.py", "killed by SIGKILL"),
        ("srun", "login", "cellgate kernel", None),
    ],
)
def test_each_process_is_killed_in_turn(cluster, launcher, host, victim, cause):
    kernel, request = start_busy(cluster, launcher)
    os.kill(min(getattr(cluster, host).processes(victim)), signal.SIGKILL)
    if cause is None:
        assert_nothing_is_left(cluster)
        kernel.process.wait()
        kernel.restart()
    else:
        assert cause in kernel.finish(request).reply["evalue"]
    assert_recovers(kernel)


def test_a_job_past_its_time_limit(out_of_time):
    kernel, request = out_of_time
    assert "reached its time limit" in kernel.finish(request, timeout=90).reply["evalue"]
    assert_recovers(kernel)
