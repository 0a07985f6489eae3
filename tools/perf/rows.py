"""The benchmark's rows: what is measured, on which contenders, and against which targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Optional

import cached_work
import data_work as data
import job_work
import launched_work as launched
import variable_work as variables
import workloads as work
from workloads import lines, on_ledger, on_new_kernels, on_one_kernel


@dataclass
class Target:
    """
    The first contender's median less `allowance`, over the peer's or less the peer's, is at most
    `limit`. With no peer, it is the median itself.
    """

    peer: Optional[str]
    limit: Optional[float]
    difference: bool = False
    allowance: float = 0


@dataclass
class Row:
    key: str
    group: str
    title: str
    workload: Callable
    contenders: tuple
    targets: tuple
    unit: str = "time"


PYTHON = ("cellgate", "ipykernel", "xeus-python")
# xeus-python drops text under a flood, so its time would be for less work.
FLOODS = ("cellgate", "ipykernel")
R = ("cellgate-r", "IRkernel", "Ark")
DATA = ("cellgate", "ipykernel")
TRACING = ("cellgate", "untraced")
SAVING = ("cellgate", "no snapshots")
SANDBOX = ("sandboxed", "cellgate")
FAR = ("launcher", "link and cellgate")
LEDGERS = ("100,000 cells", "1,000 cells")
FANS = ("20,000 files", "2,000 files")

launch = on_new_kernels(work.first_result)
round_trip = on_one_kernel(work.round_trip)

# fmt: off
ROWS = [
    Row("info", "python", "launch to kernel_info reply", on_new_kernels(work.time_to_info),
        PYTHON, (Target("xeus-python", 0.35),)),
    Row("launch", "python", "launch to first result", launch,
        PYTHON, (Target("ipykernel", 0.5),)),
    Row("trip", "python", "round trip of x = 1", round_trip,
        PYTHON, (Target("xeus-python", 0.4), Target("ipykernel", 0.35))),
    Row("prints", "python", "200,000 prints", lines("for i in range({count}): print(i)", 200_000),
        FLOODS, (Target("ipykernel", 0.2),)),
    Row("flushes", "python", "5,000 prints with flush=True",
        lines("for i in range({count}): print(i, flush=True)", 5000),
        FLOODS, (Target("ipykernel", 0.04),)),
    Row("displays", "python", "2,000 small displays", on_one_kernel(work.small_displays),
        PYTHON, (Target("xeus-python", 1.5),)),
    Row("large-display", "python", "one 20 MB display", on_one_kernel(work.large_display),
        PYTHON, (Target("ipykernel", 1.0),)),
    Row("memory", "python", "resident memory, whole tree", on_new_kernels(work.resident_memory),
        PYTHON, (Target("ipykernel", 0.9),), unit="bytes"),
    Row("idle", "python", "CPU in an idle second", on_one_kernel(work.idle_cpu),
        PYTHON, (Target("ipykernel", None),)),

    Row("r-launch", "r", "R: launch to first result", launch, R, (Target("Ark", 0.7),)),
    Row("r-trip", "r", "R: round trip of x = 1", round_trip, R, (Target("Ark", 1.0),)),
    Row("r-lines", "r", "R: 20,000 cat lines",
        lines('for (i in seq_len({count}) - 1L) cat(i, "\\n", sep = "")', 20_000),
        R, (Target("Ark", 0.5),)),

    Row("crowded", "files", "round trip in a large workspace", work.crowded_round_trip,
        ("100,000 files", "no files"), (Target("no files", 1.1),)),
    Row("pandas", "files", "import pandas", on_new_kernels(work.import_pandas),
        TRACING, (Target("untraced", 1.1),)),
    Row("walk", "files", "walking 100,000 files", work.walk("1"),
        TRACING, (Target("untraced", 1.3),)),
    Row("walk-sizes", "files", "walking 100,000 files, with their sizes",
        work.walk("os.path.getsize(os.path.join(folder, name)) // 1000"),
        TRACING, (Target("untraced", 1.3),)),
    Row("large-read", "files", "reading a 1 GB file", work.read_large_file,
        TRACING, (Target("untraced", 1.1),)),
    Row("reread", "files", "re-reading 10,000 small files", work.reread_small_files,
        TRACING, (Target("untraced", 1.5),)),

    Row("first-read", "data", "first read of 10,000 files of 4 KB", data.read_small_files,
        DATA, (Target("ipykernel", 1.5, allowance=0.050),)),
    Row("peek", "data", "100 bytes from each of four 100 MB files", data.peek_at_large_files,
        DATA, (Target("ipykernel", 0.020, difference=True),)),
    Row("rename", "data", "renaming a folder of 10,000 files", data.rename_folder,
        DATA, (Target("ipykernel", 0.200, difference=True),)),
    Row("rmtree", "data", "rmtree of 10,000 files never read", data.remove_folder,
        DATA, (Target("ipykernel", 3.0),)),
    Row("untar", "data", "untarring 5,000 files", data.unpack_archive,
        DATA, (Target("ipykernel", 1.5),)),
    Row("checkpoint", "data", "rewriting a 50 MB checkpoint", data.rewrite_checkpoint,
        DATA, (Target("ipykernel", 2.0),)),
    Row("insert", "data", "one insert into a 200 MB SQLite file", data.insert_into_database,
        DATA, (Target("ipykernel", 0.030, difference=True),)),
    Row("append", "data", "one line appended to a 100 MB log", data.append_to_log,
        DATA, (Target("ipykernel", 0.010, difference=True),)),
    Row("logger", "data", "x = 1 while a job appends to that log", data.trip_beside_logger,
        ("appending", "no job"), (Target("no job", 0.002, difference=True),)),
    Row("mapping", "data", "CPU for one byte of a 200 MB memory map", data.change_mapped_byte,
        ("cellgate",), (Target(None, 0.175, difference=True),)),

    Row("notebook", "variables", "a realistic notebook, straight through",
        variables.realistic_notebook, SAVING, (Target("no snapshots", 1.05),)),
    Row("arrays", "variables", "25 cells of 32 MB each, beside 256 MB", variables.growing_arrays,
        SAVING, (Target("no snapshots", 1.05),)),
    Row("after-large", "variables", "a cell right after one that made 1 GB",
        variables.cell_after_a_gigabyte, SAVING, (Target("no snapshots", 0.050, difference=True),)),
    Row("undo", "variables", "undo in a 10 MB table, beside 2 GB",
        variables.undo_beside_two_gigabytes, ("cellgate",), (Target(None, 0.2, difference=True),)),
    Row("recover", "variables", "recovering 1 GB of tables", variables.recover_a_gigabyte,
        ("cellgate", "pickle.load"), (Target("pickle.load", 1.5),)),
    Row("growth", "variables", "store for 20 changed columns of 20 MB", variables.store_growth,
        ("cellgate",), (Target(None, 1.2 * 400 * variables.MEGABYTE),), unit="bytes"),
    Row("saving-memory", "variables", "memory taken while 1 GB of tables is saved",
        variables.memory_while_saving, ("cellgate",), (Target(None, None),), unit="bytes"),

    Row("cache-fill", "cache", "a minute's notebook: filling the cache",
        cached_work.notebook(0), DATA, (Target("ipykernel", 1.05),)),
    Row("cache-same", "cache", "a minute's notebook: unchanged, from the cache",
        cached_work.notebook(1), DATA, (Target("ipykernel", 0.1),)),
    Row("cache-plot", "cache", "a minute's notebook: only the last plot edited",
        cached_work.notebook(2), DATA, (Target("ipykernel", 0.1),)),

    Row("sandbox-launch", "sandbox", "sandbox: launch to first result", launch,
        SANDBOX, (Target("cellgate", 0.040, difference=True),)),
    Row("sandbox-trip", "sandbox", "sandbox: round trip of x = 1", round_trip,
        SANDBOX, (Target("cellgate", 1.1),)),

    Row("linger-trip", "linger", "linger: round trip of x = 1", round_trip,
        ("linger", "cellgate"), (Target("cellgate", 1.05),)),
    Row("attached-trip", "linger", "linger: the same after an attach", work.trip_after_attach,
        ("attached", "cellgate"), (Target("cellgate", 1.05),)),

    Row("far-trip", "launcher", "launcher: round trip of x = 1", launched.round_trip(0),
        FAR, (Target("link and cellgate", 0.001, difference=True),)),
    Row("slow-trip", "launcher", "launcher: the same over a link of 10 ms",
        launched.round_trip(0.010), FAR, (Target("link and cellgate", 0.001, difference=True),)),
    Row("far-read", "launcher", "launcher: reading 10,000 files over that link",
        launched.read_files(0.010), ("launcher", "cellgate"),
        (Target("cellgate", 0.100, difference=True),)),

    Row("dask", "jobs", "10,000 small Dask tasks", job_work.small_tasks,
        TRACING, (Target("untraced", 1.05),)),

    Row("why", "ledger", "cellgate why", on_ledger("why", "result.csv"),
        LEDGERS, (Target("1,000 cells", 2.0),)),
    Row("log", "ledger", "cellgate log", on_ledger("log"),
        LEDGERS, (Target("1,000 cells", 2.0),)),
    Row("fan-status", "fan", "stale files of one cell: status", work.stale_fan("status"),
        FANS, (Target("2,000 files", 15.0),)),
    Row("fan-why", "fan", "stale files of one cell: why", work.stale_fan("why", "made/1"),
        FANS, (Target("2,000 files", 15.0),)),
    Row("fan-impact", "fan", "stale files of one cell: impact", work.stale_fan("impact", "raw"),
        FANS, (Target("2,000 files", 15.0),)),
]
# fmt: on
