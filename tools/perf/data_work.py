"""
The benchmark's work on real data. A round has a new workspace and a new kernel, and also tells what
the gateway spent on it: its CPU time before and after the last reply, its memory, and the store.
"""

import contextlib
import os
import shutil
import sqlite3
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from sites import KERNELS, scratch_site
from workloads import MEGABYTE, TRIPS, expect, first_result

CELLS = 10
QUIET_SECONDS = 0.3
# Every size is multiplied by this; bench.py sets it.
scale = 1


@dataclass
class Costs:
    background_cpu: float
    store_bytes: int
    peak_bytes: int


class Sample(float):
    """Seconds, and for cellgate the Costs behind them."""

    costs = None


def write_noise(path, megabytes):
    with path.open("wb") as file:
        for _ in range(megabytes * scale):
            file.write(os.urandom(MEGABYTE))


def write_folder(folder, count):
    for i in range(count * scale):
        if i % 1000 == 0:
            (folder / str(i // 1000)).mkdir(parents=True)
        (folder / str(i // 1000) / f"{i}.txt").write_text(os.urandom(2048).hex())


def write_log(path):
    with path.open("w") as log:
        for _ in range(100 * scale):
            text = os.urandom(MEGABYTE // 2).hex()
            log.writelines(f"INFO {text[at : at + 58]}\n" for at in range(0, MEGABYTE, 64))


def thread_seconds(pid, only_background=False):
    """The gateway's CPU time. Its background is the threads that have lowered their priority."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    own = os.getpriority(os.PRIO_PROCESS, pid)
    return sum(
        int((thread / "schedstat").read_text().split()[0]) / 1e9
        for thread in threads
        if not only_background or os.getpriority(os.PRIO_PROCESS, int(thread.name)) > own
    )


def wait_for_background(kernel, site):
    ledger = site.folder / ".cellgate/ledger.db"
    while True:
        before = thread_seconds(kernel.process.pid)
        time.sleep(QUIET_SECONDS)
        with contextlib.closing(sqlite3.connect(ledger, timeout=30)) as database:
            pending = database.execute(
                "SELECT 1 FROM versions WHERE keeping = 'pending'"
            ).fetchone()
        if not pending and thread_seconds(kernel.process.pid) - before < 0.002:
            return


def costs_of(kernel, site):
    wait_for_background(kernel, site)
    files = [path for path in (site.folder / ".cellgate/store").rglob("*") if path.is_file()]
    status = Path(f"/proc/{kernel.process.pid}/status").read_text()
    return Costs(
        thread_seconds(kernel.process.pid, only_background=True),
        sum(path.stat().st_blocks * 512 for path in files),
        int(status.split("VmHWM:")[1].split()[0]) * 1024,
    )


def kernel_argv(name):
    """The limits grow with the sizes, or a larger run would only fingerprint."""
    if name == "ipykernel":
        return KERNELS[name]
    limits = {"version_limit": 256, "input_limit": 512, "store_limit": 10240}
    settings = [f"--set={key}={size * scale}M" for key, size in limits.items()]
    return KERNELS["cellgate"] + (settings if scale > 1 else [])


def on_new_data(prepare, measure, verify=None):
    """`prepare` fills a folder, `measure` times a kernel there, and `verify` asks cellgate."""

    def workload(unused_site, name):
        while True:
            with scratch_site() as site:
                prepare(site.folder)
                os.sync()
                with site.start(kernel_argv(name)) as kernel:
                    first_result(kernel)
                    kernel.run("import mmap, os, shutil, sqlite3, subprocess, tarfile")
                    sample = Sample(measure(kernel, site, name))
                    if name != "ipykernel":
                        sample.costs = costs_of(kernel, site)
                if verify and name != "ipykernel":
                    verify(site)
            yield sample

    return workload


def one_cell(code):
    return lambda kernel, site, name: kernel.run(code.format(scale=scale)).seconds


def mean_of_cells(code, setup="pass"):
    def measure(kernel, site, name):
        kernel.run(setup.format(scale=scale))
        return sum(kernel.run(code).seconds for _ in range(CELLS)) / CELLS

    return measure


def keeps(path, count):
    def verify(site):
        stored = site.command("versions", path, "--json").count('"stored":true')
        expect(range(stored), range(count(scale)))

    return verify


def prepare_small_files(folder):
    write_folder(folder / "data", 10_000)


def prepare_large_files(folder):
    for i in range(4):
        write_noise(folder / f"{i}.bin", 100)


def prepare_archive(folder):
    write_folder(folder / "data", 5000)
    with tarfile.open(folder / "data.tar", "w") as archive:
        archive.add(folder / "data", "data")
    shutil.rmtree(folder / "data")


def prepare_database(folder):
    with contextlib.closing(sqlite3.connect(folder / "data.db")) as database, database:
        database.execute("CREATE TABLE t (a)")
        rows = ((os.urandom(990),) for _ in range(200 * 1024 * scale))
        database.executemany("INSERT INTO t VALUES (?)", rows)


def prepare_log(folder):
    write_log(folder / "run.log")


def beside_a_logger(kernel, site, name):
    if name == "appending":
        job = "while True: print('INFO step', file=log, flush=True); time.sleep(0.01)"
        job = f"import time; log = open('run.log', 'a')\n{job}"
        kernel.run(f"import sys; job = subprocess.Popen([sys.executable, '-c', {job!r}])")
    # Like a person's, each cell comes after the job has written some more.
    seconds = []
    for _ in range(TRIPS // 5):
        time.sleep(0.025)
        seconds.append(kernel.run("x = 1").seconds)
    if name == "appending":
        kernel.run("job.kill(); job.wait()")
    return median(seconds)


def cpu_for_a_mapping(kernel, site, name):
    """All that the gateway does for a cell, in the background too, once the file is stored."""
    kernel.run("file = open('map.bin', 'r+b'); data = mmap.mmap(file.fileno(), 0); at = 0")
    wait_for_background(kernel, site)
    before = thread_seconds(kernel.process.pid)
    for _ in range(CELLS):
        kernel.run("at = (at + len(data) * 7 // 11) % len(data); data[at] ^= 1")
    wait_for_background(kernel, site)
    return (thread_seconds(kernel.process.pid) - before) / CELLS


read_small_files = on_new_data(
    prepare_small_files,
    one_cell(
        "for i in range(10_000 * {scale}):\n"
        "    with open(f'data/{{i // 1000}}/{{i}}.txt') as f: f.read()"
    ),
    keeps("data", lambda times: 10_000 * times),
)
peek_at_large_files = on_new_data(
    prepare_large_files,
    one_cell("for i in range(4):\n    with open(f'{{i}}.bin', 'rb') as f: f.read(100)"),
    keeps(".", lambda times: 4),
)
rename_folder = on_new_data(prepare_small_files, one_cell("os.rename('data', 'moved')"))
remove_folder = on_new_data(
    prepare_small_files,
    one_cell("shutil.rmtree('data')"),
    keeps("data", lambda times: 10_000 * times),
)
unpack_archive = on_new_data(
    prepare_archive,
    one_cell("with tarfile.open('data.tar') as archive: archive.extractall(filter='data')"),
    keeps("data", lambda times: 5000 * times),
)
rewrite_checkpoint = on_new_data(
    lambda folder: None,
    mean_of_cells(
        "with open('model.bin', 'wb') as f: f.write(random.bytes(size))",
        "import numpy; random = numpy.random.default_rng(); size = 50 * {scale} << 20",
    ),
    keeps("model.bin", lambda times: CELLS),
)
insert_into_database = on_new_data(
    prepare_database,
    mean_of_cells(
        "db.execute('INSERT INTO t VALUES (randomblob(990))'); db.commit()",
        "db = sqlite3.connect('data.db')",
    ),
    keeps("data.db", lambda times: CELLS + 1),
)
append_to_log = on_new_data(
    prepare_log,
    mean_of_cells("with open('run.log', 'a') as log: print('INFO step', file=log)"),
    keeps("run.log", lambda times: CELLS + 1),
)
trip_beside_logger = on_new_data(prepare_log, beside_a_logger)
change_mapped_byte = on_new_data(
    lambda folder: write_noise(folder / "map.bin", 200),
    cpu_for_a_mapping,
    keeps("map.bin", lambda times: CELLS + 1),
)
