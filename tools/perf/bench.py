"""Times cellgate beside other kernels, and prints medians, ratios and targets."""

import argparse
import contextlib
import statistics
import sys

import cached_work
import data_work
import report
from rows import ROWS
from sites import scratch_site
from workloads import LostOutput

MOST_ROUNDS = {"data": 3, "variables": 3, "cache": 1, "jobs": 3}


def measure(row, sites, repeats):
    """
    Contenders take turns, in an order that rotates, after one round that is not counted. Rounds
    on real data or whole notebooks are slow and start afresh, so there are fewer, and all count.
    """
    uncounted = int(row.group not in MOST_ROUNDS)
    repeats = repeats if uncounted else min(repeats, MOST_ROUNDS[row.group])
    samples = {name: [] for name in row.contenders}
    with contextlib.ExitStack() as cleanup:
        running = {
            name: cleanup.enter_context(contextlib.closing(row.workload(sites(name), name)))
            for name in row.contenders
        }
        for round_number in range(repeats + uncounted):
            first = round_number % len(row.contenders)
            for name in row.contenders[first:] + row.contenders[:first]:
                try:
                    if samples[name] is not None:
                        samples[name].append(next(running[name]))
                except LostOutput as loss:
                    print(f"{row.title}: {name} lost output: {loss}", file=sys.stderr)
                    samples[name] = None
    counted = {name: taken and taken[uncounted:] for name, taken in samples.items()}
    ours = counted[row.contenders[0]]
    costs = getattr(statistics.median_low(ours), "costs", None) if ours else None
    return {name: taken and statistics.median(taken) for name, taken in counted.items()}, costs


def run(rows, repeats):
    with contextlib.ExitStack() as cleanup:
        made = {}

        def site_for(name):
            if name not in made:
                made[name] = cleanup.enter_context(scratch_site())
            return made[name]

        for row in rows:
            # A large ledger is slow to make, so the rows that only read one share it.
            if row.group != "ledger":
                cleanup.close()
                made.clear()
            medians, costs = measure(row, site_for, repeats)
            for target in row.targets:
                yield report.Verdict(row, target, medians, costs, data_work.scale if costs else 1)


def main():
    names = list(dict.fromkeys(name for row in ROWS for name in (row.group, row.key)))
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(names)}")
    parser.add_argument("--repeats", type=int, default=9, help="rounds to count (default: 9)")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the sizes of `data`")
    parser.add_argument("--work", type=float, default=60, help="seconds in the notebook of `cache`")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--check", action="store_true", help="exit 1 if a target is missed")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(names):
        parser.error(f"no row is called {', '.join(sorted(unknown))}; --help lists them")
    if options.repeats < 1 or options.scale < 1:
        parser.error("--repeats and --scale must be at least 1")
    if options.write and (options.scale > 1 or options.work != 60):
        parser.error("--write takes rows at their own size; leave out --scale and --work")
    data_work.scale, cached_work.seconds = options.scale, options.work

    chosen = [row for row in ROWS if not options.rows or {row.key, row.group} & set(options.rows)]
    print(report.conditions(options.repeats), end="\n\n", flush=True)
    verdicts = []
    for verdict in run(chosen, options.repeats):
        print(verdict.line(), flush=True)
        verdicts.append(verdict)
    if options.write:
        report.write_page(verdicts, options.repeats, [row.title for row in ROWS])
        if all(row in chosen for row in ROWS if row.group in report.PEER_GROUPS):
            report.write_plot(verdicts)
    lost = any(v.medians[v.row.contenders[0]] is None for v in verdicts)
    return int(lost or (options.check and any(verdict.missed for verdict in verdicts)))


if __name__ == "__main__":
    sys.exit(main())
