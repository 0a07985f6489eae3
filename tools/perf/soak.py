"""Puts long and heavy loads on cellgate, and checks that it holds."""

import argparse
import collections
import json
import random
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from job_work import jobs
from server import serve_many_kernels
from sites import KERNELS, cellgate, scratch_site
from variable_work import variables

MEGABYTE = 1 << 20
GATEWAY_LIMIT = 100 * MEGABYTE
LINE = 1000


def peak_memory(kernel):
    status = Path(f"/proc/{kernel.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def stays_small(kernel):
    peak = peak_memory(kernel)
    return peak < GATEWAY_LIMIT, f"the gateway peaked at {peak / MEGABYTE:.1f} MB"


def ledger_holds(site, count):
    states = collections.Counter(
        json.loads(line)["state"] for line in site.command("log", "--all", "--json").splitlines()
    )
    site.command("check")
    return sum(states.values()) == count, f"the ledger is sound and holds {dict(states)}"


def cells(site, scale):
    """Many cells in one kernel stay as fast as the first, in as much memory."""
    count = max(int(100_000 * scale), 100)
    window = min(1000, count // 10)
    with site.start(KERNELS["cellgate"]) as kernel:
        gateway = psutil.Process(kernel.process.pid)
        times = []
        for i in range(count):
            times.append(kernel.run(f"x = {i}; print(x)").seconds)
            # By now the caches, the replay filter among them, are as large as they get.
            if i == count * 2 // 3:
                memory, descriptors = gateway.memory_info().rss, gateway.num_fds()
        growth = (gateway.memory_info().rss - memory) / MEGABYTE
        yield growth < 2, f"the gateway grew by {growth:.2f} MB over the last third"
        yield (
            gateway.num_fds() <= descriptors,
            f"{descriptors} descriptors, then {gateway.num_fds()}",
        )
        yield stays_small(kernel)
    first, last = (statistics.median(part) * 1e3 for part in (times[:window], times[-window:]))
    yield last < first * 1.15, f"{first:.3f} ms for the first {window}, {last:.3f} ms for the last"
    yield ledger_holds(site, count)


def server(site, scale):
    """Many kernels share one ledger behind a real Jupyter server."""
    kernels, cells_each = max(int(50 * scale), 2), max(int(200 * scale), 10)
    started = time.monotonic()
    faults = serve_many_kernels(site, kernels, cells_each)
    seconds = time.monotonic() - started
    yield (
        not faults,
        f"{kernels} kernels ran {cells_each} cells each in {seconds:.0f} s {faults[:3]}",
    )
    yield ledger_holds(site, kernels * cells_each)


def printing(size):
    return f"line = 'x' * {LINE - 1}\nfor _ in range({size // LINE}): print(line)"


def characters_until_idle(kernel, request, iopub=None):
    streams = (m.content for m in kernel.published(request, iopub) if m.type == "stream")
    return sum(len(stream["text"]) for stream in streams if stream["name"] == "stdout")


def flood(site, scale):
    """One cell prints a gigabyte, with and without a limit on live output."""
    size = int(1e9 * scale) // LINE * LINE
    for limit in (0, 1_000_000):
        with site.start(cellgate(f"live_output_limit={limit}")) as kernel:
            started = time.monotonic()
            arrived = characters_until_idle(kernel, kernel.submit(printing(size)))
            seconds = time.monotonic() - started
            status = kernel.receive(kernel.shell).content["status"]
            right = arrived == size if limit == 0 else arrived < limit * 1.2
            yield (
                right and status == "ok",
                f"limit {limit}: {arrived:,} of {size:,} characters arrived in {seconds:.1f} s",
            )
            yield stays_small(kernel)


def stall(site, scale):
    """A client stops reading: the others go on, and it still gets its idle when it returns."""
    size = int(4e8 * scale) // LINE * LINE
    with site.start(KERNELS["cellgate"]) as kernel:
        stalled = kernel.subscribe(queue=1)
        kernel.receive(stalled)
        started = time.monotonic()
        request = kernel.submit(printing(size))
        arrived = characters_until_idle(kernel, request)
        kernel.receive(kernel.shell)
        seconds = time.monotonic() - started
        yield arrived == size, f"the other client got {arrived:,} of {size:,} in {seconds:.1f} s"
        yield stays_small(kernel)
        late = characters_until_idle(kernel, request, stalled)
        yield late > 0, f"the stalled client then got {late:,} characters and its idle"


def interrupts(site, scale):
    """Interrupts at random moments leave each cell one reply, one idle and its variables."""
    count = max(int(10_000 * scale), 20)
    chance = random.Random(1)
    bodies = [
        "pass",
        "time.sleep(0.002)",
        "for i in range(200): print(i)",
        "sum(range(50_000))",
        "for i in range(5): display(i)",
        "with open('out.txt', 'w') as f: f.write('x')",
        "await asyncio.sleep(0.002)",
    ]
    with site.start(KERNELS["cellgate"]) as kernel:
        kernel.run("import asyncio, time; kept = 'here'")
        replies, idles, requests = collections.Counter(), collections.Counter(), []

        def finish(request):
            while not replies[request]:
                replies[kernel.receive(kernel.shell).parent_id] += 1
            while not idles[request]:
                message = kernel.receive(kernel.iopub)
                idles[message.parent_id] += message.is_idle()

        for _ in range(count):
            requests.append(kernel.submit(chance.choice(bodies)))
            time.sleep(chance.random() ** 2 * 0.003)
            kernel.send("interrupt_request", channel=kernel.control)
            kernel.receive(kernel.control)
            finish(requests[-1])
        finish(kernel.submit("pass"))
        wrong = [request for request in requests if (replies[request], idles[request]) != (1, 1)]
        yield not wrong, f"{count - len(wrong)} of {count} cells had one reply and one idle"
        kept = kernel.run("print(globals().get('kept'))").stdout
        yield kept == "here\n", f"the first cell's variable is {kept.strip()}"
    yield ledger_holds(site, count + 3)


LOADS = {load.__name__: load for load in (cells, variables, server, flood, stall, interrupts, jobs)}


def main():
    parser = argparse.ArgumentParser(prog="tools/soak", description=__doc__)
    parser.add_argument("loads", nargs="*", metavar="LOAD", help=f"of {', '.join(LOADS)}")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full load, as 0.1")
    options = parser.parse_args()
    if unknown := set(options.loads) - set(LOADS):
        parser.error(f"no load is called {', '.join(sorted(unknown))}; --help lists them")
    outcomes = collections.Counter()
    for name in options.loads or LOADS:
        print(f"{name}: {LOADS[name].__doc__}", flush=True)
        with scratch_site() as site:
            try:
                for held, finding in LOADS[name](site, options.scale):
                    print(f"  {'ok    ' if held else 'FAILED'} {finding}", flush=True)
                    outcomes[held] += 1
            except (RuntimeError, subprocess.SubprocessError) as trouble:
                print(f"  FAILED {trouble}", flush=True)
                outcomes[False] += 1
    print(f"{outcomes[True]} passed, {outcomes[False]} failed")
    return int(outcomes[False] > 0)


if __name__ == "__main__":
    sys.exit(main())
