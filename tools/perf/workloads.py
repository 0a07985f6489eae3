"""
The work that the benchmark times. A workload is a generator function of a site and a contender's
name: it sets up, then yields one measurement each time that it is asked.
"""

import json
import os
import statistics
import time
from pathlib import Path

from sites import KERNELS

MEGABYTE = 1 << 20
TRIPS = 200
IDLE_SECONDS = 2
SMALL_FILES = 10_000


class LostOutput(Exception):
    pass


def expect(arrived, wanted):
    if arrived != wanted:
        raise LostOutput(f"{len(arrived)} of {len(wanted)} arrived, or they differ")


def first_result(kernel):
    outcome = kernel.run("6 * 7")
    seconds = time.perf_counter() - kernel.launched
    if not any(b"42" in m.body for m in outcome.published if m.type != "execute_input"):
        raise LostOutput("no result arrived")
    return seconds


def on_new_kernels(measure):
    def workload(site, name):
        while True:
            with site.start(KERNELS[name]) as kernel:
                value = measure(kernel)
            site.await_stillness()
            yield value

    return workload


def on_one_kernel(measure):
    def workload(site, name):
        with site.start(KERNELS[name]) as kernel:
            while True:
                yield measure(kernel)

    return workload


def time_to_info(kernel):
    return kernel.seconds_to_info


def round_trip(kernel):
    return statistics.median(kernel.run("x = 1").seconds for _ in range(TRIPS))


def trip_after_attach(site, name):
    if name == "attached":
        with site.start(KERNELS["linger"]) as lost:
            lost.run("x = 0")
            lost.process.kill()
            lost.process.wait()
    with site.start(KERNELS["cellgate"]) as kernel:
        if name == "attached":
            kernel.run("%cellgate attach")
            kernel.run("x")
        while True:
            yield round_trip(kernel)


def lines(code, count):
    wanted = "".join(f"{i}\n" for i in range(count))

    def measure(kernel):
        outcome = kernel.run(code.format(count=count))
        expect(outcome.stdout, wanted)
        return outcome.seconds

    return on_one_kernel(measure)


def small_displays(kernel):
    outcome = kernel.run("for i in range(2000): display(i)")
    shown = [content["data"]["text/plain"] for content in outcome.contents("display_data")]
    expect(shown, [str(i) for i in range(2000)])
    return outcome.seconds


def large_display(kernel):
    # New bytes each time, so that a store that keeps one copy of each content gains nothing.
    kernel.run("import base64, os; text = base64.b64encode(os.urandom(15_000_000)).decode()")
    outcome = kernel.run("display({'text/html': text}, raw=True)")
    shown = "".join(content["data"]["text/html"] for content in outcome.contents("display_data"))
    if len(shown) != 20_000_000:
        raise LostOutput(f"{len(shown)} characters arrived")
    return outcome.seconds


def resident_memory(kernel):
    round_trip(kernel)
    time.sleep(1)
    return sum(process.memory_info().rss for process in kernel.tree())


def idle_cpu(kernel):
    """CPU seconds for each idle second, by the scheduler's own count for every thread."""

    def used():
        threads = [t for p in kernel.tree() for t in Path(f"/proc/{p.pid}/task").iterdir()]
        return {t: int((t / "schedstat").read_text().split()[0]) for t in threads}

    first_result(kernel)
    time.sleep(IDLE_SECONDS)
    before = used()
    time.sleep(IDLE_SECONDS)
    return sum(now - before.get(thread, 0) for thread, now in used().items()) / 1e9 / IDLE_SECONDS


def write_small_files(folder, count):
    for i in range(count):
        path = folder / str(i // 1000) / f"{i}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(500).hex().encode())
    # Writing them back must not fall into someone's turn.
    os.sync()


def crowded_round_trip(site, name):
    if name == "100,000 files":
        write_small_files(site.folder, 100_000)
    yield from on_one_kernel(round_trip)(site, "cellgate")


def import_pandas(kernel):
    first_result(kernel)
    return kernel.run("import pandas").seconds


def read_large_file(site, name):
    with (site.folder / "large.bin").open("wb") as file:
        file.writelines([os.urandom(MEGABYTE)] * 1024)
        os.fsync(file.fileno())
    code = (
        "with open('large.bin', 'rb') as f: print(sum(map(len, iter(lambda: f.read(2**20), b''))))"
    )

    def measure(kernel):
        outcome = kernel.run(code)
        expect(outcome.stdout, f"{1024 * MEGABYTE}\n")
        return outcome.seconds

    yield from on_one_kernel(measure)(site, name)


def read_small_files(kernel, folder):
    outcome = kernel.run(
        f"total = 0\nfor i in range({SMALL_FILES}):\n"
        f"    with open(f'{folder}/{{i // 1000}}/{{i}}.txt') as f: total += len(f.read())\n"
        "print(total)"
    )
    expect(outcome.stdout, f"{SMALL_FILES * 1000}\n")
    return outcome.seconds


def reread_small_files(site, name):
    write_small_files(site.folder / "data", SMALL_FILES)
    yield from on_one_kernel(lambda kernel: read_small_files(kernel, "data"))(site, name)


def walk(for_each_file):
    """`for_each_file` is an expression of `folder` and `name`, and gives 1."""

    def measure(kernel):
        outcome = kernel.run(
            f"import os\nprint(sum({for_each_file}\n"
            "    for folder, _, names in os.walk('data') for name in names))"
        )
        expect(outcome.stdout, "100000\n")
        return outcome.seconds

    def workload(site, name):
        write_small_files(site.folder / "data", 100_000)
        yield from on_one_kernel(measure)(site, name)

    return workload


def fill_ledger(site, cells):
    """The first cell reads what the last one writes out; one in 100 between them writes a file."""
    (site.folder / "input.csv").write_text("a,b\n1,2\n")
    with site.start(KERNELS["cellgate"]) as kernel:
        kernel.run("with open('input.csv') as source: table = source.read()")
        for i in range(cells - 2):
            writes = f"with open('note{i}.txt', 'w') as note: note.write(str(v1))"
            kernel.run(writes if i % 100 == 99 else f"v{i % 50} = {i}")
        kernel.run("with open('result.csv', 'w') as result: result.write(table)")
    answer = json.loads(site.command("why", "result.csv", "--json"))
    expect([file["path"] for file in answer["inputs"]], ["input.csv"])


def on_ledger(*arguments):
    def workload(site, name):
        if not (site.folder / "result.csv").exists():
            fill_ledger(site, int(name.split()[0].replace(",", "")))

        def once():
            started = time.perf_counter()
            site.command(*arguments)
            return time.perf_counter() - started

        while True:
            yield statistics.median(once() for _ in range(10))

    return workload


def stale_fan(*arguments):
    """A command, after one cell has made a file from each of many, which have since been moved."""

    def workload(site, name):
        count = int(name.split()[0].replace(",", ""))
        if not (site.folder / "made").exists():
            (site.folder / "raw").mkdir()
            for i in range(count):
                (site.folder / f"raw/{i}").write_text(str(i))
            with site.start(KERNELS["cellgate"]) as kernel:
                kernel.run(
                    "from pathlib import Path\nPath('made').mkdir()\n"
                    "for p in Path('raw').iterdir():"
                    "\n    Path('made', p.name).write_text(p.read_text() * 2)"
                )
            expect(site.command("status", "--json"), "")
            (site.folder / "raw").rename(site.folder / "moved")
            expect(site.command("status", "--json").count("\n"), count)
        while True:
            started = time.perf_counter()
            site.command(*arguments)
            yield time.perf_counter() - started

    return workload
