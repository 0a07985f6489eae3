"""A notebook of 30 cells and a minute of work, from the kernel's launch to its exit."""

import functools
import time

from sites import KERNELS, cellgate, scratch_site

# Of all the cells together. The work is counted in CPU time, so it is the same on any machine.
seconds = 60.0

STEPS = 8
START = [
    "import numpy as np, pandas as pd, matplotlib.pyplot as plt",
    """def work(seconds):
    from resource import RUSAGE_THREAD, getrusage
    end = getrusage(RUSAGE_THREAD).ru_utime + seconds
    while getrusage(RUSAGE_THREAD).ru_utime < end:
        sum(range(20_000))""",
    "np.random.seed(0)",
    "work({share})\ndata = pd.DataFrame(np.random.rand(200_000, 5), columns=list('abcde'))",
    "plt.plot(data.a[:50]);",
]
STEP = [
    "work({share})\nt{n} = data[data.a > {n} / 10].assign(z=lambda t: t.b * t.c)",
    "work({share})\ns{n} = t{n}.describe()\ns{n}.to_csv('s{n}.csv')",
    "s{n}.loc['mean']",
]
PLOT = "plt.hist(t0.z, bins={bins});"


def run_notebook(site, argv, bins=20):
    share = seconds / (1 + 2 * STEPS)
    cells = [code.format(share=share) for code in START]
    cells += [code.format(share=share, n=n) for n in range(STEPS) for code in STEP]
    started = time.perf_counter()
    with site.start(argv) as kernel:
        for code in [*cells, PLOT.format(bins=bins)]:
            kernel.run(code)
    return time.perf_counter() - started


@functools.cache
def seconds_of_runs(name):
    """Filling the cache, unchanged, and with the plot edited. Without a cache they are alike."""
    with scratch_site() as site:
        if name != "cellgate":
            return [run_notebook(site, KERNELS[name])] * 3
        return [run_notebook(site, cellgate("cache=true"), bins) for bins in (20, 20, 21)]


def notebook(run):
    def workload(site, name):
        while True:
            yield seconds_of_runs(name)[run]

    return workload
