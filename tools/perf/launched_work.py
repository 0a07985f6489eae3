"""A kernel with a launcher, over a link whose own latency is known."""

import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

import workloads
from sites import cellgate

TRIPS = 50


def link(latency: float) -> list[str]:
    slow = [sys.executable, str(Path(__file__).with_name("slow_link.py")), str(latency)]
    return slow if latency else ["env"]


def start(site, name: str, latency: float):
    settings = [f"launcher={shlex.join(link(latency))}"] if name == "launcher" else []
    return site.start(cellgate(*settings))


def round_trip(latency: float):
    """The peer is a cell at home and then a line through the link, so that both pause alike."""

    def workload(site, name):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        echo = subprocess.Popen([*link(latency), "cat"], **pipes)
        with echo, start(site, name, latency) as kernel:

            def echo_seconds() -> float:
                began = time.perf_counter()
                echo.stdin.write(b"\n")
                echo.stdout.read(1)
                return time.perf_counter() - began

            while True:
                yield statistics.median(
                    kernel.run("x = 1").seconds + (0 if name == "launcher" else echo_seconds())
                    for _ in range(TRIPS)
                )

    return workload


def read_files(latency: float):
    def workload(site, name):
        workloads.write_small_files(site.folder / "data", workloads.SMALL_FILES)
        with start(site, name, latency) as kernel:
            while True:
                yield workloads.read_small_files(kernel, "data")

    return workload
