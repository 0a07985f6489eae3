"""The workloads of snapshots. Each starts a new kernel for each measurement."""

import collections
import contextlib
import json
import random
import subprocess
import sys

import psutil

from sites import KERNELS
from workloads import LostOutput, on_new_kernels

IMPORTS = "import numpy as np, pandas as pd\nrng = np.random.default_rng(0)"
MEGABYTE = 1 << 20
SETTLE = "%cellgate variables"

NOTEBOOK = """
import numpy as np, pandas as pd, matplotlib.pyplot as plt
¶ rng = np.random.default_rng(0); n = 400_000
¶ raw = pd.DataFrame(rng.random((n, 6)), columns=list('abcdef'))
¶ raw['shop'] = rng.integers(0, 500, n)
raw['day'] = pd.Timestamp('2026') + pd.to_timedelta(raw.a * 300, 'D')
¶ raw.to_csv('raw.csv', index=False)
¶ df = pd.read_csv('raw.csv', parse_dates=['day'])
¶ df.head()
¶ df.describe()
¶ df = df[df.b > 0.05].copy()
¶ df['month'] = df.day.dt.month
¶ df['label'] = 'shop ' + df.shop.astype(str)
¶ monthly = df.groupby(['label', 'month']).c.agg(['mean', 'std'])
¶ monthly.tail()
¶ df = df.merge(monthly.reset_index(), on=['label', 'month'])
¶ df['z'] = (df.c - df['mean']) / df['std']
¶ sample = df.sample(5000)
¶ fig, ax = plt.subplots(); ax.scatter(sample.a, sample.z, s=1); fig.savefig('z.png')
¶ X = np.column_stack([df[c] ** p for c in 'abdef' for p in (1, 2)]); y = df.z.to_numpy()
¶ weights = np.zeros(X.shape[1])
¶ for step in range(200):
    weights -= 0.1 * np.einsum('ij,i', X, np.einsum('ij,j', X, weights) - y) / len(y)
¶ df['error'] = y - np.einsum('ij,j', X, weights)
¶ worst = df.sort_values('error').groupby('label').tail(3)
¶ worst.to_csv('worst.csv')
¶ df.error.hist(bins=50); plt.savefig('error.png')
"""


def array(megabytes):
    return f"rng.random({megabytes * MEGABYTE // 8})"


def table(megabytes, columns=25):
    rows = megabytes * MEGABYTE // 8 // columns
    return f"pd.DataFrame({{f'c{{n}}': rng.random({rows}) for n in range({columns})}})"


def prepare(kernel, *cells):
    for code in (IMPORTS, *cells, SETTLE):
        kernel.run(code)


@on_new_kernels
def realistic_notebook(kernel):
    return sum(kernel.run(cell.strip()).seconds for cell in NOTEBOOK.split("¶"))


@on_new_kernels
def growing_arrays(kernel):
    prepare(kernel, f"big = {array(256)}")
    return sum(kernel.run(f"a{n} = np.sqrt(big[{n} :: 8] + {n})").seconds for n in range(25))


@on_new_kernels
def cell_after_a_gigabyte(kernel):
    """With the wait for the first cell's reply, beyond its own work."""
    prepare(kernel, "import time")
    making = kernel.run(
        f"t = time.perf_counter(); big = {array(1024)}; print(time.perf_counter() - t)"
    )
    return making.seconds - float(making.stdout) + kernel.run("x = 1").seconds


@on_new_kernels
def undo_beside_two_gigabytes(kernel):
    prepare(kernel, f"big = {array(2048)}", f"small = {table(10)}; total = small.c0.sum()")
    kernel.run("small['c0'] = 0")
    seconds = kernel.run("%cellgate undo").seconds
    kernel.run("assert small.c0.sum() == total")
    return seconds


def proportional_memory(kernel):
    """Pages that the runner shares with its copy count once."""
    total = 0
    for process in kernel.tree():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


@on_new_kernels
def memory_while_saving(kernel):
    prepare(kernel)
    kernel.run(f"tables = [{table(256)} for _ in range(4)]")
    request = kernel.submit(SETTLE)
    peak = 0
    while not kernel.shell.poll(20):
        peak = max(peak, proportional_memory(kernel))
    list(kernel.published(request))
    kernel.receive(kernel.shell)
    return peak - proportional_memory(kernel)


def recover_a_gigabyte(site, name):
    """Both start from a new interpreter, and read from the page cache."""
    with site.start(KERNELS["cellgate"]) as kernel:
        prepare(kernel, f"tables = [{table(256)} for _ in range(4)]")
        kernel.run(
            "import pickle\nwith open('../all.pickle', 'wb') as file: pickle.dump(tables, file, 5)"
        )
        kernel.run(SETTLE)
    plain = (
        "import time; began = time.perf_counter()\nimport pickle, numpy, pandas\n"
        "tables = pickle.load(open('all.pickle', 'rb')); print(time.perf_counter() - began)"
    )
    while name != "cellgate":
        yield float(subprocess.check_output([sys.executable, "-c", plain], cwd=site.folder.parent))
    while True:
        with site.start(KERNELS["cellgate"]) as kernel:
            kernel.run("1")
            outcome = kernel.run("%cellgate recover --json")
            if not all(each["loaded"] for each in json.loads(outcome.stdout)["names"]):
                raise LostOutput("a variable was not loaded")
            kernel.run("assert len(tables) == 4")
            kernel.run(SETTLE)
        yield outcome.seconds


def store_growth(site, name):
    """Past the table itself, for twenty columns of 20 MB."""
    store = site.folder / ".cellgate"
    with site.start(KERNELS["cellgate"]) as kernel:
        prepare(kernel, f"df = {table(500)}")
        for n in range(20):
            change = f"df['c{n}'] = df.c{n} / 3" if n % 2 else f"df.loc[:, 'c{n}'] /= 3"
            kernel.run(change)
            kernel.run(SETTLE)
    size = sum(path.stat().st_blocks * 512 for path in store.rglob("*"))
    while True:
        yield size - 500 * MEGABYTE


SESSION = """
import hashlib, os, numpy as np, pandas as pd
arrays = {n: np.full(1 << 17, float(n)) for n in range(8)}
df = pd.DataFrame({f'c{n}': np.arange(100_000.0) + n for n in range(8)})
notes = []; alias = notes; count = 0
"""
CHANGES = [
    "arrays[{n}] += {i}",
    "arrays[{n}] = np.sqrt(arrays[{n}] + {i})",
    "df['c{n}'] = df.c{n} / 2 + {i}",
    "df.loc[{i} % 1000, 'c{n}'] = {i}",
    "alias.append({i})",
    "count += {i}",
]
DIGEST = (
    "hashlib.sha256(np.concatenate([*arrays.values(), df.to_numpy().ravel(), notes, [count]]))"
    ".hexdigest(), alias is notes"
)


def variables(site, scale):
    """Variables stay right through undos, crashes and restarts, beside a plain interpreter's."""
    chance = random.Random(1)
    rounds = max(int(300 * scale), 6)
    plain = {}
    exec(SESSION, plain)

    def change():
        return chance.choice(CHANGES).format(n=chance.randrange(8), i=chance.randrange(1, 10**6))

    kernel = site.start(KERNELS["cellgate"])
    right = collections.Counter()
    try:
        kernel.run(SESSION)
        for turn in range(rounds):
            for _ in range(10):
                kernel.run(code := change())
                exec(code, plain)
            trouble = "restart" if turn % 30 == 5 else "crash" if turn % 3 == 2 else "undo"
            if trouble == "undo":
                kernel.run(change())
            elif trouble == "crash":
                list(kernel.published(kernel.submit("os.kill(os.getpid(), 9)")))
                kernel.receive(kernel.shell)
            else:
                kernel.close()
                kernel = site.start(KERNELS["cellgate"])
            kernel.run("%cellgate undo" if trouble == "undo" else "%cellgate recover")
            found = kernel.run(f"print(({DIGEST}))").stdout
            right[trouble, found == f"{eval(DIGEST, plain)}\n"] += 1
        held = psutil.Process(kernel.process.pid).memory_info().rss / MEGABYTE
    finally:
        kernel.close()
    for trouble in ("undo", "crash", "restart"):
        good, bad = right[trouble, True], right[trouble, False]
        yield not bad, f"all variables were right after {good} of {good + bad} times: {trouble}"
    yield held < 100, f"the last gateway held {held:.1f} MB"
    site.await_stillness()
    site.command("check")
