"""Work that leaves the runner: Dask's tasks, and many jobs that report to one ledger."""

import fcntl
import json
import time

from sites import KERNELS, PROGRAM
from workloads import expect

TASKS = 10_000
JOBS = 200
FILES_READ = 20

CLUSTER = """from distributed import Client
client = Client(n_workers=2, threads_per_worker=1, host='127.0.0.1', dashboard_address=None)"""

# Each job has a session of its own, and so outlives the kernel as a batch job does.
SUBMIT = """import subprocess
script = 'echo; flock -s ../gate true; cat in/$0/* > out/$0'
argv = ['flock', '-s', '../busy', {program!r}, 'run', '--', 'sh', '-c', script]
for n in range({count}):
    with subprocess.Popen([*argv, str(n)], stdout=-1, start_new_session=True).stdout as said:
        said.readline()"""


def small_tasks(site, name):
    work = f"print(sum(client.gather(client.map(abs, range({TASKS}), pure=False))))"
    with site.start(KERNELS[name]) as kernel:
        kernel.run(CLUSTER)
        try:
            while True:
                outcome = kernel.run(work)
                expect(outcome.stdout, f"{sum(range(TASKS))}\n")
                # Or the scheduler would forget the tasks in the other contender's turn.
                kernel.run("import time\nwhile client.cluster.scheduler.tasks: time.sleep(0.05)")
                yield outcome.seconds
        finally:
            kernel.run("client.shutdown()")


def make_inputs(site, count):
    (site.folder / "out").mkdir()
    for job in range(count):
        (site.folder / f"in/{job}").mkdir(parents=True)
        for number in range(FILES_READ):
            (site.folder / f"in/{job}/{number}").write_text(f"{job} {number}\n" * 100)
        (site.folder / f"out/{job}").write_text(f"old {job}")


def jobs(site, scale):
    """Many jobs of one cell end at once after its kernel has, and all reach the ledger."""
    count = max(int(JOBS * scale), 2)
    make_inputs(site, count)
    with (site.folder.parent / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        with site.start(KERNELS["cellgate"]) as kernel:
            kernel.run(SUBMIT.format(program=str(PROGRAM), count=count))
        site.command("log")
    started = time.perf_counter()
    with (site.folder.parent / "busy").open() as busy:
        fcntl.flock(busy, fcntl.LOCK_EX)
    ended = time.perf_counter()
    record = json.loads(site.command("log", "--json"))
    entered = time.perf_counter()
    yield (
        record["evidence"] == "complete",
        f"{count} jobs ended in {ended - started:.1f} s, the next command entered their reports "
        f"in {entered - ended:.1f} s, and the evidence is {record['evidence']}",
    )
    inputs = json.loads(site.command("why", "out/0", "--json"))["inputs"]
    read = sum(file["path"].startswith("in/") for file in inputs)
    yield read == count * FILES_READ, f"{read} inputs are on record"
    site.command("restore", "out")
    back = sum((site.folder / f"out/{job}").read_text() == f"old {job}" for job in range(count))
    site.command("check")
    yield back == count, f"{back} overwritten files came back, and the ledger is sound"
