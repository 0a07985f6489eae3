"""The benchmark's rows: what is measured, on which contenders, and against which targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Optional

import workloads as work
from workloads import lines, on_ledger, on_new_kernels, on_one_kernel


@dataclass
class Target:
    """The first contender's median, over the peer's or less the peer's, is at most `limit`."""

    peer: str
    limit: Optional[float]
    difference: bool = False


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
TRACING = ("cellgate", "untraced")
SANDBOX = ("sandboxed", "cellgate")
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
    Row("first-read", "files", "first read of 10,000 small files", work.read_new_small_files,
        TRACING, (Target("untraced", None),)),

    Row("sandbox-launch", "sandbox", "sandbox: launch to first result", launch,
        SANDBOX, (Target("cellgate", 0.040, difference=True),)),
    Row("sandbox-trip", "sandbox", "sandbox: round trip of x = 1", round_trip,
        SANDBOX, (Target("cellgate", 1.1),)),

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
