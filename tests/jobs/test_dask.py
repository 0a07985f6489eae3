"""Dask's tasks belong to the cell that submitted them, wherever and whenever they run."""

from pathlib import Path

import pytest

from support import Workspace, needs, places
from support.cluster import Cluster
from support.filing import run, sees
from support.jobs import assert_sound, files, inputs_of, now, when_complete

PRELUDE = """
    import pathlib
    from distributed import Client, Event
    def load(name):
        return pathlib.Path(name).read_text()
    def load_later(name, event):
        event.wait()
        pathlib.Path('task.txt').write_text(load(name))
        return load(name)
"""


def credits_each_task(workspace, kernel, **where):
    for name in "abc":
        workspace.write(f"{name}.txt", name)
    where = "".join(f", {key}={value!r}" for key, value in where.items())
    sees(kernel, f"first = client.submit(load, 'a.txt'{where}); first.result()", read=["a.txt"])

    submitter = run(kernel, f"go = Event(); late = client.submit(load_later, 'b.txt', go{where})")
    sees(kernel, "go.set(); late.result()")
    sees(kernel, "pathlib.Path('late.txt').write_text(late.result())", written=["late.txt"])
    assert files(when_complete(workspace, submitter)) == (["b.txt"], ["task.txt"], "complete")
    assert "b.txt" in inputs_of(workspace, "late.txt")

    # No variable leads to `first`, whose task Dask does not run again.
    again = f"pathlib.Path('again.txt').write_text(client.submit(load, 'a.txt'{where}).result())"
    sees(kernel, again, written=["again.txt"])
    assert "a.txt" in inputs_of(workspace, "again.txt")
    assert_sound(workspace)


@pytest.mark.parametrize(
    ("stack", "processes"), [("debian", True), ("current", True), ("current", False)]
)
def test_a_local_cluster(workspace, stack, processes):
    python = places.SYSTEM_PYTHON if stack == "debian" else needs.conda_python("dask")
    kernel = workspace.start(python=python)
    run(kernel, PRELUDE)
    where = "host='127.0.0.1'" if processes else "processes=False"
    options = f"n_workers=1, threads_per_worker=2, {where}, dashboard_address=None"
    sees(kernel, f"client = Client({options})")
    credits_each_task(workspace, kernel)
    sees(kernel, "client.close()")


@pytest.fixture(scope="module")
def site():
    with Workspace(python=needs.conda_python("dask")) as workspace, Cluster(workspace) as cluster:
        yield cluster, workspace


def test_workers_on_another_host(site):
    cluster, workspace = site
    dask = Path(workspace.python).with_name("dask")
    worker = f"{dask} worker node:8786 --no-nanny --no-dashboard --nthreads 2 --name"
    cluster.node.serve(
        f"exec {dask} scheduler --no-dashboard",
        f"cd {workspace.path} && exec {workspace.program} run -- {worker} traced",
        f"cd {workspace.path} && exec {worker} untraced",
    )
    kernel = cluster.start()
    run(kernel, PRELUDE)
    sees(kernel, "client = Client('node:8786', timeout=60); client.wait_for_workers(2)")
    credits_each_task(workspace, kernel, workers="traced")
    result = sees(
        kernel, "client.submit(load, 'c.txt', workers='untraced').result()", evidence="partial"
    )
    assert "start it under `cellgate run`" in result.record["evidence_reason"]
    sees(kernel, "client.run(load, 'c.txt')", evidence="partial")
    run(kernel, "client.shutdown()")


def test_jobqueue(site):
    cluster, workspace = site
    kernel = cluster.start()
    run(kernel, PRELUDE)
    start = """
        from dask_jobqueue import SLURMCluster
        options = {'dashboard': False}
        jobs = SLURMCluster(cores=2, processes=1, memory='2GB', scheduler_options=options)
        client = Client(jobs)
        jobs.scale(1)
        client.wait_for_workers(1)
    """
    starter = run(kernel, start)
    credits_each_task(workspace, kernel)
    run(kernel, "client.close(); jobs.close()")
    cluster.wait_until_idle()
    assert files(now(workspace, starter)) == ([], [], "complete")
