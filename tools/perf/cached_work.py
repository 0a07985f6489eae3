"""A notebook of 30 cells and a minute of work, from the kernel's launch to its exit."""

import functools
import shutil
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
def uncached_seconds(name):
    """A kernel without a cache does the same work for every row, so it is timed once."""
    with scratch_site() as site:
        return run_notebook(site, KERNELS[name])


def notebook(*, is_filled, is_edited=False):
    def workload(site, name):
        while name != "cellgate":
            yield uncached_seconds(name)
        argv = cellgate("cache=true")
        if is_filled:
            run_notebook(site, argv)
        for bins in range(21, 1000):
            if not is_filled:
                shutil.rmtree(site.folder / ".cellgate", ignore_errors=True)
            yield run_notebook(site, argv, bins if is_edited else 20)

    return workload
